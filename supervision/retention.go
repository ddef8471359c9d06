package supervision

import (
	"cmp"
	"context"
	"errors"
	"time"

	"troupe/internal/history"
	"troupe/internal/store"
)

// retain deletes the trees that have been idle for period, until ctx ends.
func (t *Tree) retain(ctx context.Context, period time.Duration) {
	for tick := time.Tick(min(max(period/10, time.Second), time.Hour)); ; {
		if err := t.Expire(ctx, time.Now().Add(-period)); err != nil && ctx.Err() == nil {
			t.config.Log.Warn().Err(err).Msg("retention left some sessions for its next round")
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// Expire deletes this node's trees whose sessions have all been idle since before
// cutoff. It goes on past one that fails, and returns the last such error.
func (t *Tree) Expire(ctx context.Context, cutoff time.Time) (failure error) {
	for head, err := range t.config.Store.All(ctx) {
		if err != nil {
			return err
		}
		if head.ParentID == "" && idleSince(head, cutoff) && t.Node.Router.Owns(head.Key) {
			failure = cmp.Or(t.expireTree(ctx, head, cutoff), failure)
		}
	}
	return failure
}

// idleSince reports whether nothing but a caller would move a session, and none has since
// cutoff. An open question counts as idle, and so does waiting for a child that has one.
func idleSince(head store.Head, cutoff time.Time) bool {
	return head.Activity != store.Unfinished && head.WakeAt.IsZero() && head.WaitsFor == "" && head.UpdatedAt.Before(cutoff)
}

// expireTree deletes a tree only as it was seen, because any node may accept a prompt meanwhile.
func (t *Tree) expireTree(ctx context.Context, root store.Head, cutoff time.Time) error {
	var heads []store.Head
	for member, err := range history.Tree(ctx, t.config.Store, root) {
		if err != nil || !idleSince(member.Head, cutoff) {
			return err
		}
		heads = append(heads, member.Head)
	}
	switch err := t.Delete(ctx, root.Key, heads...); {
	case errors.Is(err, store.ErrFenced):
		return nil
	case err != nil:
		return err
	}
	t.config.Metrics.Expired.Inc()
	t.config.Log.Info().Str("tenant", root.Key.Tenant).Str("session", root.Key.ID).Msg("retention deleted a session")
	return nil
}
