package usechat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

// replyPrefix and the id of the message that opens a reply make the reply's id.
const replyPrefix = "re_"

// The ways in which a client sends a message.
const (
	followUp = "chat"
	steer    = "steer"
)

// rpcID keeps the id that a client gave a message in the log, and makes the message safe to repeat.
// An edit has the id of the message that it replaces, so that message's seq tells the two apart.
func rpcID(sentAs string, replaces uint64, id string) string {
	return fmt.Sprintf("%s/%d/%s", sentAs, replaces, id)
}

// clientID returns the id by which a client knows a user's message, and how it was sent, if through this protocol.
func clientID(messageID, rpcID string) (id, sentAs string) {
	if fields := strings.SplitN(rpcID, "/", 3); len(fields) == 3 && (fields[0] == followUp || fields[0] == steer) {
		return fields[2], fields[0]
	}
	return messageID, ""
}

// isShown is false for what children, timers, goals and the host say to the model.
func isShown(message messages.Message) bool {
	return message.Role == messages.RoleAssistant || message.Source.Person()
}

// opens reports whether a message is a UI message of its own, which a new reply follows, and no
// steering part. turn is that of the last message shown before it.
func opens(message messages.Message, turn int) bool {
	_, sentAs := clientID(message.ID, message.RPCID)
	return message.Source.Person() && (sentAs == followUp || message.Turn != turn)
}

// reply gathers the messages that make one UI message of the assistant's.
type reply struct {
	sessionID string
	// opener is nil in a reply that no user's message precedes, such as one to a timer.
	opener  *messages.Message
	entries []entry
}

// entry is a message in a reply.
type entry struct {
	seq    uint64
	turn   int
	steers bool
	parts  []ChatPart
	end    *messages.TurnEnded
}

// split groups messages into replies. The first must open one, or be the first of its conversation.
func split(sessionID string, list []messages.Message) (replies []*reply) {
	for _, message := range list {
		if len(replies) == 0 || !replies[len(replies)-1].add(message) {
			next := &reply{sessionID: sessionID}
			replies = append(replies, next)
			if message.Source.Person() {
				next.opener = &message
			} else {
				next.add(message)
			}
		}
	}
	return replies
}

// add takes the next message, and reports false if that opens another reply.
func (r *reply) add(message messages.Message) bool {
	added := entry{seq: message.Seq, turn: r.last().turn, end: message.End}
	switch {
	case opens(message, added.turn):
		return false
	case message.Role == messages.RoleAssistant:
		added.turn, added.parts = message.Turn, stepParts(r.sessionID, message)
	case isShown(message):
		id, _ := clientID(message.ID, message.RPCID)
		added.steers, added.parts = true, []ChatPart{{Type: steeringPart, ID: id, Parts: contentParts(r.sessionID, message.Blocks())}}
	}
	r.entries = append(r.entries, added)
	return true
}

func (r *reply) last() entry {
	switch {
	case len(r.entries) > 0:
		return r.entries[len(r.entries)-1]
	case r.opener != nil:
		return entry{turn: r.opener.Turn, end: r.opener.End}
	default:
		return entry{}
	}
}

// dropFrom forgets the messages from a seq on.
func (r *reply) dropFrom(seq uint64) {
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return e.seq >= seq })
	if r.opener != nil && r.opener.Seq >= seq {
		r.opener = nil
	}
}

// steps returns the parts of each step that has any. A steering message is part of the step that
// reads it, so that only the last step ever changes: a client can be told to drop no other.
func (r *reply) steps(draft []messages.Block, questions []messages.Question) (steps [][]ChatPart) {
	var next []ChatPart
	for _, e := range r.entries {
		if len(next) == 0 {
			next = slices.Clip(e.parts)
		} else {
			next = append(next, e.parts...)
		}
		if !e.steers && len(e.parts) > 0 {
			steps, next = append(steps, next), nil
		}
	}
	next = appendDraft(next, draft)
	if len(next) > 0 || len(steps) == 0 && len(questions) > 0 {
		steps = append(steps, next)
	}
	if len(questions) > 0 {
		steps[len(steps)-1] = withQuestions(r.sessionID, steps[len(steps)-1], questions)
	}
	return steps
}

func metadata(sessionID string, end *messages.TurnEnded) json.RawMessage {
	if end == nil {
		return encode(replyMetadata{SessionID: sessionID})
	}
	return encode(replyMetadata{SessionID: sessionID, Reason: end.Reason, Error: end.Error, Output: end.Output})
}
