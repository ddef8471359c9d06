package troupe

import (
	"context"
	"errors"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

// view completes a head. It wakes the session only for what heads leave out: an inbox, or large questions.
func (t *Tenant) view(ctx context.Context, head store.Head) (messages.Session, error) {
	view, err := history.Summary(head)
	if err == nil && incomplete(&view) {
		view, err = t.fullView(ctx, head.Key)
	}
	if err != nil {
		return view, err
	}
	view.Error = t.host.tree.SetAsideReason(head.Key)
	view.LastRun, err = history.WholeRun(ctx, t.host.store, head.Key, view.LastRun)
	if errors.Is(err, store.ErrDamaged) {
		// One damaged log must not keep a whole page of sessions from being listed.
		view.Error, err = "the log is damaged, so lastRun lacks its text and output", nil
	}
	return view, err
}

// fullView asks the session's actor, and folds the stored log if that can't answer.
func (t *Tenant) fullView(ctx context.Context, key messages.Key) (messages.Session, error) {
	if view, err := routing.Inspect(ctx, t.host.node.Router, key); err == nil {
		return view, nil
	}
	loaded, _, err := history.Load(ctx, t.host.store, key)
	if err != nil {
		return messages.Session{}, err
	}
	return loaded.State.View(), nil
}

func incomplete(summary *messages.Session) bool {
	return summary.InboxSize > 0 || history.LacksQuestions(summary)
}

// views completes heads until the next would take them past maxPageBytes, and returns the rest.
func (t *Tenant) views(ctx context.Context, heads []store.Head) (_ []messages.Session, rest []store.Head, _ error) {
	if err := expectViews(ctx, heads...); err != nil {
		return nil, nil, err
	}
	views, size := make([]messages.Session, 0, len(heads)), byteCount(0)
	for i, head := range heads {
		view, err := t.view(ctx, head)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err == nil {
			err = messages.MarshalTo(&size, &view)
		}
		if err != nil {
			return nil, nil, err
		}
		if size > maxPageBytes && len(views) > 0 {
			return views, heads[i:], nil
		}
		views = append(views, view)
		if size > maxPageBytes {
			return views, heads[i+1:], nil
		}
	}
	return views, nil, nil
}

// byteCount is a writer that only counts.
type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

// expectViews waits for the memory to complete some heads. What a head leaves out is in
// its session's log, and so no larger than that.
func expectViews(ctx context.Context, heads ...store.Head) error {
	// usualRunText allows for the text of a last run, which a model's output bounds.
	const usualRunText = 32 << 10
	var most int64
	for _, head := range heads {
		omitted := min(head.Bytes, usualRunText)
		if head.Activity != store.Resting && head.Bytes > omitted {
			if summary, err := history.Summary(head); err == nil && incomplete(&summary) {
				omitted = head.Bytes
			}
		}
		most += int64(len(head.Summary)) + omitted
	}
	return fair.Expect(ctx, min(most, history.FullInboxBytes))
}

// expectInbox comes before a request whose answer may hold the session's inbox.
func (t *Tenant) expectInbox(ctx context.Context, id string) error {
	head, err := t.resolve(ctx, id, withHead)
	if err != nil {
		return err
	}
	return expectViews(ctx, head)
}
