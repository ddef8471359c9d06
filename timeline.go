package troupe

import (
	"context"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/internal/timeline"
	"troupe/messages"
)

// Timeline returns what a session and its descendants did during a run, or have done so far:
// each model call, tool call and wait, with its time and usage. Runs count from 1, and 0
// stands for the latest. It wakes no session.
func (t *Tenant) Timeline(ctx context.Context, id string, run int) (messages.Timeline, error) {
	if run < 0 {
		return messages.Timeline{}, messages.Invalid("runs count from 1")
	}
	head, err := t.resolve(ctx, id, withHead)
	if err == nil {
		err = expectTimeline(ctx, head)
	}
	if err != nil {
		return messages.Timeline{}, err
	}
	view, err := timeline.Read(ctx, t.host.store, head, run)
	return view, t.refuse(id, err)
}

// expectTimeline waits for the memory to make a timeline. The size of the children's logs is not known yet.
func expectTimeline(ctx context.Context, head store.Head) error {
	if summary, err := history.Summary(head); err == nil && summary.Children > 0 {
		return fair.Expect(ctx, maxPageBytes+history.UsualPageBytes)
	}
	return expectPage(ctx, head)
}

// SpanEvents returns the events that tell what happened in a span of a timeline. id is the
// session of the span's lane. For a model call they are the messages and results that were new
// to the model, what was left out of its request, and its reply or failure. If they are too
// large for one page, the oldest are left out and more is true.
func (t *Tenant) SpanEvents(ctx context.Context, id, spanID string) (records []messages.Record, more bool, err error) {
	head, err := t.resolve(ctx, id, withHead)
	if err == nil {
		err = expectPage(ctx, head)
	}
	if err != nil {
		return nil, false, err
	}
	records, more, err = timeline.Events(ctx, t.host.store, head, spanID, maxPageBytes)
	return records, more, t.refuse(id, err)
}
