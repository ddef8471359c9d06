package feature

import (
	"cmp"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/inbox"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/actors/session/limits"
	"troupe/messages"
	"troupe/registry"
)

// Session is a session during one decision. Its pointers are for reading, and
// always show the state after the last event.
type Session struct {
	Kernel
	// Inbox is how a feature gives the model a message.
	Inbox      inbox.Writer
	Settings   *messages.SessionCreated
	Turn       *Turn
	Transcript *transcript.Transcript
	Limits     *limits.Limits
	Offer      *registry.Offer
	Agents     settings.Agents
	Now        time.Time
}

// Kernel is what a feature can have the session do.
type Kernel interface {
	// Emit logs one of the feature's own events.
	Emit(messages.Payload)
	// NextSeq is the seq that the next event will have.
	NextSeq() uint64
	// Ask opens a question for a call, whose [Tool.Answer] then gets the answer.
	Ask(messages.Question)
	// Send puts mail in the outbox, and returns its seq. If the mail names a call,
	// that call's [Tool.Delivered] hears when it has arrived.
	Send(messages.Mail) uint64
	// WaitingCall returns the id of the open call that sent the mail with a seq, or "".
	WaitingCall(mail uint64) string
	// Read has the host answer an open call with a part of an attachment that the session cites.
	Read(callID string, query messages.ReadQuery)
	// Finish gives an open call its result, which is an error if it has a code.
	Finish(callID string, code messages.ToolCode, content []messages.Block)
	// Cancel ends the turn, as a caller's cancel does.
	Cancel(descendants bool)
	// Update logs a change to the settings or to a mode, and tells every feature of it.
	Update(change messages.Payload)
	// WorksElsewhere reports whether [Feature.WorksElsewhere] is true of any feature.
	WorksElsewhere() bool
	// Sleeps reports whether [Feature.Sleeps] is true of any feature.
	Sleeps() bool
}

// Turn is the latest turn, open or not.
type Turn struct {
	Number int
	Open   bool
	// Start is the seq of its turn/start event. End is that of the last turn/end.
	Start  uint64
	End    uint64
	Reason messages.TurnEndReason
}

// Note gives the model a message from the host in its next request. It starts no turn.
func (s *Session) Note(text string) {
	s.Inbox.Claim(s.Inbox.Add(messages.Steer, messages.InboxItem{Source: messages.FromNotice, Content: []messages.Block{messages.Text(text)}}))
}

// Earliest returns the earlier of two wake times. The zero time stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// CheckImages refuses content with images that the session's model can't take.
func (s *Session) CheckImages(content []messages.Block) *messages.Error {
	if !blocks.HasImages(content) {
		return nil
	}
	return settings.CheckTakesImages(s.Settings, s.Offer)
}

// CheckModel refuses a switch to a model that is not on offer, or that would not see the images that wait.
func (s *Session) CheckModel(name string) *messages.Error {
	model, refusal := s.Offer.Model(name)
	if refusal == nil && model.TextOnly() && s.Inbox.Holds(func(item messages.InboxItem) bool { return blocks.HasImages(item.Content) }) {
		return messages.Invalid("%s takes no images, and messages with images are waiting; remove them, or switch when they are answered", name).
			Because(messages.ModelDoesNotSupportImages)
	}
	return refusal
}

// CheckMessage refuses a message that the session can't take whole.
func (s *Session) CheckMessage(content []messages.Block) *messages.Error {
	return cmp.Or(s.Inbox.CheckContent(content), s.CheckImages(content), s.Inbox.CheckRoom(content))
}
