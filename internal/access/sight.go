package access

import (
	"slices"

	"troupe/messages"
	"troupe/registry"
)

// Sight decides which messages and blocks of one session its user sees. Its methods
// change nothing that they are given, and their results have been through [Show].
type Sight struct {
	// Tools are the visibleTools of the session's agent.
	Tools []string
}

// Tool reports whether the user sees a tool's calls and results.
func (s Sight) Tool(name string) bool {
	return slices.ContainsFunc(s.Tools, func(pattern string) bool { return registry.MatchTool(pattern, name) })
}

// Source reports whether a user sees the messages from a source. What children, timers,
// goals, commands and the host say is meant for the model.
func Source(source messages.Source) bool { return source == messages.FromUser }

// MayAnswer reports whether a question is for the user. They see no other.
func MayAnswer(question messages.Question) bool {
	return question.Kind == messages.AskInput || question.UserMayAnswer
}

func (s Sight) hides(block messages.Block) bool {
	switch block.Type {
	case messages.BlockText, messages.BlockImage, messages.BlockFile:
		return false
	case messages.BlockToolCall:
		return !s.Tool(block.Name)
	case messages.BlockReasoning:
	}
	return true
}

// Message returns a message as the user sees it, and whether they do. A reply of which
// nothing is left is kept only if it says how its turn ended.
func (s Sight) Message(message messages.Message) (messages.Message, bool) {
	if message.Role != messages.RoleAssistant && !Source(message.Source) {
		return messages.Message{}, false
	}
	message = Show(message)
	message.Content = slices.DeleteFunc(message.Content, func(block messages.MessageBlock) bool { return s.hides(block.Block) })
	return message, len(message.Content) > 0 || message.End != nil
}

// questions returns those that are for the user. Each names its call even if
// the tool is not visible, since nobody can approve or run a call without knowing what it is.
func questions(list []messages.Question) []messages.Question {
	return seen(list, func(question messages.Question) (messages.Question, bool) { return Show(question), MayAnswer(question) })
}

// Messages is [Sight.Message] for a list.
func (s Sight) Messages(list []messages.Message) []messages.Message { return seen(list, s.Message) }

// Progress returns how a conversation has moved on, as the user sees it.
func (s Sight) Progress(progress messages.Progress) messages.Progress {
	shown := Show(progress)
	shown.Messages, shown.Questions = s.Messages(progress.Messages), questions(progress.Questions)
	shown.Draft = slices.DeleteFunc(shown.Draft, s.hides)
	return shown
}

// Session returns a session as its user sees it.
func Session(session messages.Session) messages.Session {
	session.Inbox, session.Questions = Inbox(session.Inbox), questions(session.Questions)
	session.InboxSize = len(session.Inbox)
	return Show(session)
}

// Answer returns what became of a message, as the user sees it.
func (s Sight) Answer(answer messages.Answer) messages.Answer {
	answer.Questions = questions(answer.Questions)
	answer = Show(answer)
	answer.Content = slices.DeleteFunc(answer.Content, s.hides)
	return answer
}

// Inbox returns the waiting messages that a user sees.
func Inbox(items []messages.InboxItem) []messages.InboxItem {
	return seen(items, func(item messages.InboxItem) (messages.InboxItem, bool) { return Show(item), Source(item.Source) })
}

func seen[T any](items []T, see func(T) (T, bool)) []T {
	kept := []T{}
	for _, item := range items {
		if item, visible := see(item); visible {
			kept = append(kept, item)
		}
	}
	return kept
}
