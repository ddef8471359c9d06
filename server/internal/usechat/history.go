package usechat

import (
	"fmt"
	"slices"

	"troupe/messages"
)

// ChatHistory is the end of a chat. If there is more, Before asks for it.
type ChatHistory struct {
	Messages []ChatMessage `json:"messages"`
	Before   string        `json:"before,omitempty"`
	Resume   bool          `json:"resume" doc:"useChat's option of that name. It says whether the last reply's stream has more than this answer."`
}

// history ends with the messages that wait for a turn. Each user's message is followed by
// its reply, even an empty one, so that a stream which fills it finds its place.
func (c chat) history(before string, limit int) (history ChatHistory, err error) {
	var view messages.Session
	if before == "" {
		// The inbox is read first, so that a message which leaves it meanwhile is not missed.
		view, err = c.Caller.Get(c.Context(), c.sessionID)
		if err != nil {
			return history, err
		}
	}
	page, more, err := c.readBack(before, limit)
	if err != nil {
		return history, err
	}
	if more {
		history.Before = page[0].ID
	}
	history.Messages, history.Resume = []ChatMessage{}, before == "" && needsReplay(&view, page)
	replies := split(c.sessionID, page)
	for i, r := range replies {
		var questions []messages.Question
		if i == len(replies)-1 {
			questions = view.Questions
		}
		history.Messages = append(history.Messages, r.messages(questions)...)
	}
	for _, item := range view.Inbox {
		claimed := slices.ContainsFunc(page, func(message messages.Message) bool { return message.ID == item.MessageID })
		if item.Source.Person() && item.Placement != messages.PlacedSteering && !claimed {
			waiting := messages.Message{ID: item.MessageID, RPCID: item.RPCID, ClientData: item.ClientData}
			for _, block := range item.Content {
				waiting.Content = append(waiting.Content, messages.MessageBlock{Block: block})
			}
			history.Messages = append(history.Messages, (&reply{sessionID: c.sessionID, opener: &waiting}).messages(nil)...)
		}
	}
	return history, nil
}

// needsReplay reports whether the last reply goes on, has failed, or has a call for the client's onToolCall. Any other
// replay would add nothing, and would drop an approval that the user gave meanwhile. page was read after view.
func needsReplay(view *messages.Session, page []messages.Message) bool {
	switch {
	case len(page) > 0 && page[len(page)-1].Seq > view.Seq:
		return true
	case len(view.Questions) > 0:
		return slices.ContainsFunc(view.Questions, func(question messages.Question) bool { return !takesApproval(question) })
	default:
		return view.Run != nil || len(view.Inbox) > 0 || view.LastRun != nil && view.LastRun.Error != nil
	}
}

// messages returns the reply as a UI message, after the user's that opens it.
func (r *reply) messages(questions []messages.Question) []ChatMessage {
	own := ChatMessage{Role: messages.RoleAssistant, Metadata: metadata(r.sessionID, r.last().end), Parts: []ChatPart{}}
	for _, step := range r.steps(nil, questions) {
		own.Parts = append(append(own.Parts, ChatPart{Type: stepStart}), step...)
	}
	if r.opener == nil {
		own.ID = fmt.Sprint(replyPrefix, r.entries[0].seq)
		return []ChatMessage{own}
	}
	own.ID = replyPrefix + r.opener.ID
	id, _ := clientID(r.opener.ID, r.opener.RPCID)
	return []ChatMessage{{ID: id, Role: messages.RoleUser, Metadata: r.opener.ClientData, Parts: contentParts(r.sessionID, r.opener.Blocks())}, own}
}

// readBack returns about limit messages that precede before, or the end. The first of them opens a
// reply, unless there are no more, so it reads on for as long as one reply lasts.
func (c chat) readBack(before string, limit int) (list []messages.Message, more bool, _ error) {
	for {
		page, err := c.Caller.Messages(c.Context(), c.sessionID, messages.ConversationRequest{Before: before, Limit: limit})
		if err != nil || !page.More {
			return append(page.Messages, list...), false, err
		}
		list, before, limit = append(page.Messages, list...), page.Messages[0].ID, max(limit, 100)
		// Until a message has been shown, the turn of the one before is not known.
		turn := 0
		for i, message := range list {
			if turn != 0 && opens(message, turn) {
				return list[i:], true, nil
			}
			if isShown(message) {
				turn = message.Turn
			}
		}
	}
}

// find returns the user's message that a client knows by an id, or nil.
func (c chat) find(id string) (*messages.Message, error) {
	for request, more := (messages.ConversationRequest{Limit: 8}), true; more; {
		page, err := c.Caller.Messages(c.Context(), c.sessionID, request)
		if err != nil {
			return nil, err
		}
		for _, message := range slices.Backward(page.Messages) {
			if known, _ := clientID(message.ID, message.RPCID); known == id && message.Source.Person() {
				return &message, nil
			}
			request = messages.ConversationRequest{Before: message.ID, Limit: 100}
		}
		more = page.More
	}
	return nil, nil
}
