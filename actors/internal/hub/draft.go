package hub

import (
	"slices"
	"strings"

	"troupe/messages"
)

// Draft is a reply as it streams. Deltas go from the driver straight to the
// subscribers: they decide nothing, so they need not pass through the mailbox.
// A nil Draft discards them.
type Draft struct {
	hub   *Hub
	key   messages.Key
	topic *topic
	place messages.AssistantDelta
	// The topic's lock guards the parts, which only grow.
	text, reasoning part
	calls           []*part
	closed          bool
}

// part is a draft's text, its reasoning, or the arguments of one call.
type part struct {
	strings.Builder
	// call has no Arguments, and a Name only if the part is a call.
	call messages.CallDelta
}

// OpenDraft begins a reply that follows the event seq.
func (h *Hub) OpenDraft(key messages.Key, seq uint64, place messages.AssistantDelta) *Draft {
	t := h.acquire(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draft, t.seq = &Draft{hub: h, key: key, topic: t, place: place}, max(t.seq, seq)
	return t.draft
}

// Write sends a piece of the reply to the subscribers.
func (d *Draft) Write(delta messages.Delta) {
	if d == nil {
		return
	}
	d.topic.mu.Lock()
	defer d.topic.mu.Unlock()
	if !d.closed {
		d.grow(&d.reasoning, delta.Reasoning)
		d.grow(&d.text, delta.Text)
		if delta.Call.Name != "" {
			d.grow(d.partOf(delta.Call), delta.Call.Arguments)
		}
	}
}

func (d *Draft) partOf(call messages.CallDelta) *part {
	for _, known := range slices.Backward(d.calls) {
		if known.call.Index == call.Index {
			return known
		}
	}
	call.Arguments = ""
	d.calls = append(d.calls, &part{call: call})
	return d.calls[len(d.calls)-1]
}

func (d *Draft) grow(part *part, text string) {
	offset := part.Len()
	part.WriteString(text)
	for _, s := range d.topic.subscribers {
		s.pushText(d, part, offset)
	}
}

// Close ends the stream. Only the session's actor calls it.
func (d *Draft) Close() {
	if d == nil || d.closed {
		return
	}
	d.topic.mu.Lock()
	d.closed = true
	if d.topic.draft == d {
		d.topic.draft = nil
	}
	d.topic.mu.Unlock()
	d.hub.release(d.key, d.topic)
}

// Take ends the stream and returns all the text and reasoning that subscribers were sent.
func (d *Draft) Take() []messages.Block {
	if d == nil {
		return nil
	}
	d.Close()
	var content []messages.Block
	if d.reasoning.Len() > 0 {
		content = append(content, messages.Block{Type: messages.BlockReasoning, Text: d.reasoning.String()})
	}
	if d.text.Len() > 0 {
		content = append(content, messages.Text(d.text.String()))
	}
	return content
}
