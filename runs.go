package troupe

import (
	"context"
	"iter"

	"troupe/internal/conversation"
	"troupe/internal/store"
	"troupe/messages"
)

// Runs yields a session's runs, first or latest first. Unless from is 0, it begins with the run that
// starts at that seq, and yields nothing if there is none. A rewind takes away a run's messages, but not the run. It does not wake the session.
func (t *Tenant) Runs(ctx context.Context, id string, from uint64, latestFirst bool) iter.Seq2[messages.Run, error] {
	return readLog(ctx, t, id, func(head store.Head) iter.Seq2[messages.Run, error] {
		return conversation.Runs(ctx, t.host.store, head, from, latestFirst)
	})
}

// RunMessages yields the messages of one of a session's runs that are still in the conversation, in order, each tool call with its result.
func (t *Tenant) RunMessages(ctx context.Context, id string, run messages.Run) iter.Seq2[messages.Message, error] {
	return readLog(ctx, t, id, func(head store.Head) iter.Seq2[messages.Message, error] {
		return conversation.RunMessages(ctx, t.host.store, head, run)
	})
}

// readLog yields what read finds in a session's log, and ends at the first error.
func readLog[T any](ctx context.Context, t *Tenant, id string, read func(store.Head) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		head, err := t.resolve(ctx, id, withHead)
		if err == nil {
			err = expectPage(ctx, head)
		}
		if err != nil {
			yield(*new(T), err)
			return
		}
		for value, err := range read(head) {
			if !yield(value, t.refuse(id, err)) || err != nil {
				return
			}
		}
	}
}
