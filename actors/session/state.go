package session

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"troupe/messages"
)

// SnapshotVersion changes whenever the same events would fold to another
// encoding of [State]. A snapshot of any other version is ignored.
const SnapshotVersion = 1

// State is the fold of a session's events. Its JSON is the session's snapshot.
type State struct {
	Seq       uint64
	CreatedAt time.Time
	UpdatedAt time.Time
	Settings  messages.SessionCreated
	Usage     messages.Usage

	Inbox      Inbox
	Turn       *Turn `json:",omitzero"`
	Last       LastTurn
	Transcript Transcript
	Compaction *messages.CompactionStarted `json:",omitzero"`
	Questions  []messages.Question         `json:",omitempty"`
	// Commands are the ids of those that are open.
	Commands []string `json:",omitempty"`
	Goal     Goal
	Plan     messages.Plan
	Family   Family
}

// Apply folds the next event into the state.
func (s *State) Apply(event messages.Event) {
	s.Seq, s.UpdatedAt = event.Seq, event.Time
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork keeps its source's conversation, but not its family or its costs.
		s.Settings, s.CreatedAt = *data, event.Time
		s.Inbox, s.Family, s.Usage = Inbox{}, Family{}, messages.Usage{}
	case *messages.SessionUpdated:
		applyUpdate(&s.Settings, data)
	case *messages.UserMessage:
		s.entitle(data.Content)
	case *messages.AssistantMessage:
		s.Usage = s.Usage.Plus(data.Usage)
	case *messages.CompactionStarted:
		s.Compaction = data
	case *messages.CompactionEnded:
		s.Compaction, s.Usage = nil, s.Usage.Plus(data.Usage)
	case *messages.QuestionAsked:
		s.Questions = append(s.Questions, messages.Question(*data))
	case *messages.CommandRun:
		s.Commands = append(s.Commands, data.CommandID)
	case *messages.CommandDone:
		s.Commands = slices.DeleteFunc(s.Commands, func(id string) bool { return id == data.CommandID })
	case *messages.GoalChanged:
		s.applyGoal(data.Goal)
	case *messages.PlanChanged:
		s.Plan = messages.Plan(*data)
	}
	s.Inbox.apply(event)
	s.Transcript.apply(event)
	s.Family.apply(event)
	s.applyToTurn(event)
}

// ID returns the session's id.
func (s *State) ID() string { return s.Settings.SessionID }

// Lineage returns a child's parent and root, or "" twice.
func Lineage(settings *messages.SessionCreated) (parent, root string) {
	if len(settings.Ancestors) == 0 {
		return "", ""
	}
	return settings.Ancestors[len(settings.Ancestors)-1], settings.Ancestors[0]
}

func (s *State) parent() string {
	parent, _ := Lineage(&s.Settings)
	return parent
}

// Status says what the session is doing.
func (s *State) Status() messages.Status {
	switch {
	case len(s.Questions) > 0:
		return messages.Waiting
	case s.Turn != nil || s.Compaction != nil:
		return messages.Running
	default:
		return messages.Idle
	}
}

// Unfinished reports whether the session has work that nothing else would wake it for.
func (s *State) Unfinished() bool {
	return s.Turn != nil && !s.Turn.parked() || s.Compaction != nil || len(s.Commands)+len(s.Family.Outbox) > 0
}

// Summary is the session as callers see it, without its inbox. It shares nothing
// that a later event changes.
func (s *State) Summary() messages.Session {
	view := messages.Session{
		ID:         s.ID(),
		Title:      s.Settings.Title,
		Model:      s.Settings.Model,
		Status:     s.Status(),
		Seq:        s.Seq,
		Inbox:      []messages.InboxItem{},
		InboxSize:  s.Inbox.Len(),
		Goal:       s.Goal.Current,
		Plan:       s.Plan,
		Questions:  append([]messages.Question{}, s.Questions...),
		Usage:      s.Usage,
		Children:   len(s.Family.Children),
		ExternalID: s.Settings.ExternalID,
		Metadata:   s.Settings.Metadata,
		CreatedAt:  s.CreatedAt,
		UpdatedAt:  s.UpdatedAt,
	}
	view.ParentID, view.RootID = Lineage(&s.Settings)
	if len(view.Metadata) == 0 {
		view.Metadata = noMetadata
	}
	return view
}

var noMetadata = json.RawMessage("{}")

// View is the session as callers see it, with its inbox.
func (s *State) View() messages.Session {
	view := s.Summary()
	view.Inbox = append(view.Inbox, s.Inbox.items()...)
	return view
}

// entitle gives a session without a title the start of its first message.
func (s *State) entitle(content []messages.Block) {
	if s.Settings.Title != "" {
		return
	}
	s.Settings.Title = headline(messages.TextOf(content))
	if images := messages.ImagesOf(content); s.Settings.Title == "" && len(images) > 0 {
		s.Settings.Title = cmp.Or(headline(images[0].Name), "Image")
	}
}

// Cited says how an event changes what the log cites: each image in content is
// cited delta more times. Every message passes through the inbox, so it is
// counted there and not again when it is claimed.
func Cited(data messages.Payload) (content []messages.Block, delta int) {
	switch data := data.(type) {
	case *messages.InboxAdded:
		return data.Content, 1
	case *messages.InboxRemoved:
		return data.Content, -1
	case *messages.ToolResult:
		return data.Content, 1
	case *messages.MailSent:
		return data.Content, 1
	default:
		return nil, 0
	}
}

// Spent says how an event changes the token budget of the session's tree. A
// caller's message refills it when it is claimed, so that it is always answered.
func Spent(data messages.Payload) (refill bool, tokens int64) {
	switch data := data.(type) {
	case *messages.UserMessage:
		return data.Source.Person(), 0
	case *messages.CommandRun:
		return true, 0
	case *messages.AssistantMessage:
		return false, data.Usage.Uncached()
	case *messages.CompactionEnded:
		return false, data.Usage.Uncached()
	default:
		return false, 0
	}
}
