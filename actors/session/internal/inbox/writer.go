package inbox

import (
	"cmp"
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/limits"
	"troupe/messages"
)

// maxText keeps the commit that claims a whole inbox within what the store takes.
const maxText = 32 << 20

// Log is the session whose inbox it is.
type Log interface {
	// Emit logs an event and folds it into the inbox.
	Emit(messages.Payload)
	// NextID names the item that the next event introduces.
	NextID(kind string) string
	// Issued reports whether id can be one that NextID gave out.
	Issued(id, kind string) bool
	Status() messages.Status
	TurnNumber() int
}

// Writer changes an inbox during one decision.
type Writer struct {
	*Inbox
	Log    Log
	Limits *limits.Limits
	Now    time.Time
	// Trace is the span of whoever sends the messages that are added.
	Trace messages.TraceContext
}

// Full is the refusal of a message that so many others are ahead of.
func Full(waiting int) *messages.Error {
	return messages.Errorf(messages.InboxFull, "%d messages are already waiting; try again when some have been answered", waiting)
}

// CheckRoom refuses content that the inbox can't take now.
func (w *Writer) CheckRoom(content []messages.Block) *messages.Error {
	if w.Len() >= w.Limits.MaxInbox {
		return Full(w.Len())
	}
	return w.checkGrowth(blocks.HeldBytes(content))
}

func (w *Writer) checkGrowth(size int) *messages.Error {
	if w.WaitingBytes()+size > maxText {
		return messages.Errorf(messages.InboxFull, "the messages that wait would hold over %d MiB of text; try again when some have been answered", maxText>>20)
	}
	return nil
}

// CheckContent refuses content that is blank or too long for any message.
func (w *Writer) CheckContent(content []messages.Block) *messages.Error {
	if len(blocks.Without(content, blocks.IsBlankText)) == 0 {
		return messages.Invalid("a message needs an image or some text that is not blank")
	}
	return w.Limits.CheckText(blocks.TextBytes(content))
}

func placement(mode messages.Mode) messages.Placement {
	if mode == messages.Steer {
		return messages.PlacedSteering
	}
	return messages.PlacedQueued
}

func (w *Writer) stamp(mode messages.Mode, item messages.InboxItem) messages.InboxItem {
	item.MessageID, item.Placement, item.AcceptedAt = w.Log.NextID(messages.MessageItem), placement(mode), w.Now
	item.Trace = w.Trace
	return item
}

// Add accepts a message that has been checked.
func (w *Writer) Add(mode messages.Mode, item messages.InboxItem) messages.InboxItem {
	item = w.stamp(mode, item)
	if w.Log.Status() == messages.Idle && w.Len() == 0 {
		item.Placement = messages.PlacedTranscript
	}
	w.Log.Emit((*messages.InboxAdded)(&item))
	return item
}

// AddOrHold accepts an agent's message, and holds it back while the inbox is full.
func (w *Writer) AddOrHold(mode messages.Mode, item messages.InboxItem) {
	if len(w.Held) == 0 && w.CheckRoom(item.Content) == nil {
		w.Add(mode, item)
		return
	}
	w.Log.Emit(new(messages.InboxHeld(w.stamp(mode, item))))
}

// ReleaseHeld adds the held messages that there is now room for.
func (w *Writer) ReleaseHeld() {
	for len(w.Held) > 0 && w.CheckRoom(w.Held[0].Content) == nil {
		w.Log.Emit(new(messages.InboxAdded(w.Held[0])))
	}
}

// Claim moves a message from the inbox to the transcript.
func (w *Writer) Claim(item messages.InboxItem) {
	w.Log.Emit(&messages.UserMessage{
		Turn: w.Log.TurnNumber(), MessageID: item.MessageID, RPCID: item.RPCID,
		Source: item.Source, Sender: item.Sender, Content: item.Content, OutputSchema: item.OutputSchema, ClientData: item.ClientData,
	})
}

// ClaimForStep claims the steers in order and then, for a turn's first step, one follow-up.
// claimed is the size of what the step has already. It stops at a message that would take
// the sum past room, unless that is the step's first.
func (w *Writer) ClaimForStep(first bool, claimed, room int, size func([]messages.Block) int) {
	candidates := slices.Clone(w.Steers)
	if first && len(w.FollowUps) > 0 {
		candidates = append(candidates, w.FollowUps[0])
	}
	for _, item := range candidates {
		more := size(item.Content)
		if claimed > 0 && claimed+more > room {
			return
		}
		claimed += more
		w.Claim(item)
	}
}

// Clear removes every message, held ones too, and returns them.
func (w *Writer) Clear() (removed []messages.InboxItem) {
	for {
		for _, item := range w.Items() {
			w.Log.Emit((*messages.InboxRemoved)(&item))
			removed = append(removed, item)
		}
		w.ReleaseHeld()
		if w.Len() == 0 {
			return removed
		}
	}
}

func (w *Writer) find(id string) (messages.InboxItem, *messages.Error) {
	items := w.Items()
	if i := indexOf(items, id); i >= 0 {
		return items[i], nil
	}
	if w.Log.Issued(id, messages.MessageItem) {
		return messages.InboxItem{}, messages.Errorf(messages.RequestConflict, "the message %s is no longer waiting", id)
	}
	return messages.InboxItem{}, messages.Errorf(messages.MessageNotFound, "this session has no message %.80q", id)
}

// Remove takes a waiting message back.
func (w *Writer) Remove(id string) *messages.Error {
	item, refusal := w.find(id)
	if refusal == nil {
		w.Log.Emit((*messages.InboxRemoved)(&item))
	}
	return refusal
}

// Edit changes the text or the list of a waiting message.
func (w *Writer) Edit(request *messages.Edit) (messages.InboxItem, *messages.Error) {
	item, refusal := w.find(request.MessageID)
	if refusal != nil {
		return item, refusal
	}
	if request.Text != nil {
		growth := len(*request.Text) - blocks.TextBytes(item.Content)
		item.Content = withText(item.Content, *request.Text)
		if refusal := cmp.Or(w.CheckContent(item.Content), w.checkGrowth(growth)); refusal != nil {
			return item, refusal
		}
	}
	if request.Mode != "" {
		item.Placement = placement(request.Mode)
	}
	w.Log.Emit((*messages.InboxEdited)(&item))
	return item, nil
}

// withText puts text where the first text of content was, and keeps its attachments.
func withText(content []messages.Block, text string) []messages.Block {
	isText := func(block messages.Block) bool { return block.Type == messages.BlockText }
	attachments := slices.DeleteFunc(slices.Clone(content), isText)
	if messages.Blank(text) {
		return attachments
	}
	at := slices.IndexFunc(content, isText)
	if at < 0 {
		at = len(attachments)
	}
	return slices.Insert(attachments, at, messages.Text(text))
}
