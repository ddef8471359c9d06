package runner

import (
	"context"
	"sync"

	"troupe/messages"
	"troupe/registry"
)

// Tab is what one model call has run up so far. Whoever takes it must count it, so a call
// counts once however it ends: with a result, a cancel, a deletion or a shutdown.
type Tab struct {
	mu    sync.Mutex
	taken bool
	// billed says that the call is under way, or got far enough to be paid for.
	billed bool
	reply  messages.ModelReply
	// streamed counts the bytes of a reply that has not ended well.
	streamed int
}

// Take returns what has arrived of the call, and false if there is nothing to count or it
// was taken before. A call that has not yet been sent never will be.
func (t *Tab) Take() (_ messages.ModelReply, billed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	billed, t.taken = t.billed && !t.taken, true
	return t.soFar(), billed
}

func (t *Tab) peek() (_ messages.ModelReply, billed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.soFar(), t.billed
}

// openingTokens is the most output that a service reports as a stream begins, before it has written any.
const openingTokens = 10

func (t *Tab) soFar() messages.ModelReply {
	reply := t.reply
	if reply.Usage.OutputTokens <= openingTokens && (len(reply.Content) == 0 || reply.Usage.OutputTokens > 0) {
		// The provider has not said what arrived, and it is paid for all the same.
		reply.Usage.OutputTokens = max(reply.Usage.OutputTokens, int64(t.streamed+3)/4)
	}
	return reply
}

// run makes the call, unless the tab has been taken.
func (t *Tab) run(ctx context.Context, call registry.NextModel, onDelta func(messages.Delta)) (_ messages.ModelReply, sent bool, _ error) {
	t.mu.Lock()
	sent = !t.taken
	t.billed = sent
	t.mu.Unlock()
	if !sent {
		return messages.ModelReply{}, false, nil
	}
	reply, err := call(registry.WithUsageReporter(ctx, t.report), func(delta messages.Delta) {
		t.mu.Lock()
		t.streamed += len(delta.Text) + len(delta.Reasoning) + len(delta.Call.Arguments)
		t.mu.Unlock()
		onDelta(delta)
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.reply, t.streamed = reply, 0
		return reply, true, nil
	}
	t.reply = reply
	reply = t.soFar()
	t.billed = reply.Begun() || ctx.Err() != nil
	return reply, true, err
}

func (t *Tab) report(usage messages.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reply.Usage = usage
}
