package troupe

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"troupe/actors"
	"troupe/internal/store"
	"troupe/messages"
)

// sealedEpoch fences a session for good, since no writer's epoch can follow it.
//
// A prompt may be accepted, on any node, between a look at a session and its
// deletion. So retention first commits this epoch at the seq that it looked at.
// Either the prompt's commit or the seal is fenced, and only what is sealed is deleted.
const sealedEpoch = math.MaxInt64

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
		switch {
		case err != nil:
			return err
		case !h.tree.Owns(head.Key):
		case head.Epoch == sealedEpoch:
			// An earlier round was cut short.
			err = h.deleteSealed(ctx, head)
		case head.ParentID == "" && idleSince(head, cutoff):
			err = h.expire(ctx, head, cutoff)
		}
		if err != nil {
			failure = err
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

// expire seals a tree from its leaves up. If a session stirs meanwhile, it and
// its ancestors are therefore kept, and only descendants that were sealed by then go.
func (h *Host) expire(ctx context.Context, root store.Head, cutoff time.Time) error {
	levels, err := levelsOf(ctx, h.tree.Store, root)
	tree := slices.Concat(levels...)
	if err != nil || slices.ContainsFunc(tree, func(head store.Head) bool { return !idleSince(head, cutoff) }) {
		return err
	}
	for _, level := range slices.Backward(levels) {
		switch err := h.seal(level); {
		case errors.Is(err, store.ErrFenced), errors.Is(err, store.ErrNotFound):
			return h.abandonExpiry(ctx, tree)
		case err != nil:
			return errors.Join(err, h.abandonExpiry(ctx, tree))
		}
	}
	return h.deleteSealed(ctx, root)
}

// seal shares one sync between the sessions.
func (h *Host) seal(heads []store.Head) (err error) {
	results := make(chan error, len(heads))
	for _, head := range heads {
		commit := store.Commit{Key: head.Key, Epoch: sealedEpoch, After: head.Seq, Summary: head.Summary}
		h.tree.Store.Append(commit, func(_ int64, err error) { results <- err })
	}
	for range heads {
		err = errors.Join(err, <-results)
	}
	return err
}

// abandonExpiry deletes those of a tree's sessions that are sealed, parents first.
func (h *Host) abandonExpiry(ctx context.Context, tree []store.Head) error {
	for _, was := range tree {
		head, err := h.tree.Store.Head(ctx, was.Key)
		if err == nil && head.Epoch == sealedEpoch {
			err = h.deleteSealed(ctx, head)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (h *Host) deleteSealed(ctx context.Context, head store.Head) error {
	if head.ParentID != "" {
		if parent, err := h.tree.Store.Head(ctx, head.Key.Sibling(head.ParentID)); err == nil && parent.Epoch == sealedEpoch {
			// It goes with its parent.
			return nil
		}
		// The parent must hear of it. Its mail is not waited for: that may be behind
		// another piece, which a sealed child would never take.
		_, err := ask[messages.Posted](ctx, h.As(head.Key.Tenant), call{id: head.ParentID}, &messages.DeleteChild{ChildID: head.Key.ID})
		if err != nil {
			return err
		}
	}
	err := h.tree.Delete(ctx, head.Key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil && head.ParentID == "" {
		h.Metrics().Expired.Inc()
		h.tree.Log.Info().Str("tenant", head.Key.Tenant).Str("session", head.Key.ID).Msg("retention deleted a session")
	}
	return err
}
