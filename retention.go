package troupe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"troupe/actors"
	"troupe/internal/store"
)

// retain deletes the trees that have been idle for period, until ctx ends.
func (h *Host) retain(ctx context.Context, period time.Duration) {
	for tick := time.Tick(min(max(period/10, time.Second), time.Hour)); ; {
		if err := h.expireAll(ctx, time.Now().Add(-period)); err != nil && ctx.Err() == nil {
			h.tree.Log.Warn().Err(err).Msg("retention left some sessions for its next round")
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// expireAll looks at the sessions that this node owns. It goes on past one that
// fails, and returns the last such error.
func (h *Host) expireAll(ctx context.Context, cutoff time.Time) (failure error) {
	for head, err := range h.tree.Store.All(ctx) {
		if err != nil {
			return err
		}
		if head.ParentID == "" && h.tree.Owns(head.Key) && idleSince(head, cutoff) {
			failure = cmp.Or(h.expire(ctx, head, cutoff), failure)
		}
	}
	return failure
}

func idleSince(head store.Head, cutoff time.Time) bool {
	if head.Activity != store.Resting {
		return false
	}
	summary, err := actors.SummaryOf(head)
	return err == nil && summary.UpdatedAt.Before(cutoff)
}

// expire deletes a tree only as it was seen: a prompt may be accepted meanwhile, on any node.
func (h *Host) expire(ctx context.Context, root store.Head, cutoff time.Time) error {
	tree, _, err := treeOf(ctx, h.tree.Store, root)
	if err != nil || slices.ContainsFunc(tree, func(head store.Head) bool { return !idleSince(head, cutoff) }) {
		return err
	}
	switch err := h.tree.Delete(ctx, root.Key, tree...); {
	case errors.Is(err, store.ErrFenced):
		return nil
	case err != nil:
		return err
	}
	h.Metrics().Expired.Inc()
	h.tree.Log.Info().Str("tenant", root.Key.Tenant).Str("session", root.Key.ID).Msg("retention deleted a session")
	return nil
}
