package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// maxFinished is how many finished children of a tree don't count towards its limit.
// A parent's state has an entry for each child, so there must be some bound.
const maxFinished = 10_000

// CreateChild makes the child that a start mail is for, unless it exists.
//
// The store bounds all the descendants of a root, atomically. When that bound is
// met, it is raised by the number that have finished, so that only the rest count.
func (c *Catalog) CreateChild(ctx context.Context, tenant string, start *messages.Mail) error {
	settings := *start.Child
	if start.ForkSeq > 0 {
		settings.ForkedFrom = start.From
	}
	if start.Agent.Name != "" {
		agent, refused := session.ResolveAgent(start.Agent, c.AgentsOf(ctx, tenant))
		if refused != nil {
			// An earlier delivery may have made the child before its agent was deleted.
			if _, err := c.Store.Head(ctx, messages.Key{Tenant: tenant, ID: start.To}); !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return refused
		}
		settings.Agent = agent
	}
	plan := blueprint{tenant: tenant, settings: &settings, through: start.ForkSeq, treeSize: c.MaxChildren}
	_, err := c.create(ctx, plan)
	// The first count may be a shared one that began before this start was sent. The second can't be.
	for counts := 0; counts < 2 && errors.Is(err, store.ErrTreeFull); counts++ {
		finished, countErr := c.countFinished(ctx, messages.Key{Tenant: tenant, ID: settings.Ancestors[0]})
		if countErr != nil {
			return countErr
		}
		if size := c.MaxChildren + min(finished, maxFinished); size > plan.treeSize {
			plan.treeSize = size
			_, err = c.create(ctx, plan)
		}
	}
	switch {
	case errors.Is(err, store.ErrExists):
		return nil
	case !errors.Is(err, store.ErrTreeFull):
		return err
	case plan.treeSize == c.MaxChildren+maxFinished:
		return messages.Errorf(messages.SubagentLimit,
			"this tree holds %d subagents, which is all that it can; send the task to one that has finished", plan.treeSize)
	default:
		return messages.Errorf(messages.SubagentLimit,
			"this tree already has %d subagents at work; start another when one has finished", c.MaxChildren)
	}
}

// countFinished counts the descendants that are idle, apart from those that still wait for their first message.
func (c *Catalog) countFinished(ctx context.Context, root messages.Key) (int, error) {
	count, err, _ := c.counts.Do(root.ID, func() (any, error) {
		// Other starts may share the count, so it outlives this one.
		ctx := context.WithoutCancel(ctx)
		top, err := c.Store.Head(ctx, root)
		if err != nil {
			return 0, err
		}
		finished := 0
		for member, err := range Tree(ctx, c.Store, top) {
			if err != nil {
				return 0, err
			}
			if s := member.Summary; s.ParentID != "" && s.Status == messages.Idle && !s.UpdatedAt.Equal(s.CreatedAt) {
				finished++
			}
		}
		return finished, nil
	})
	return count.(int), err
}

// Summaries returns sessions as their heads describe them.
func Summaries(ctx context.Context, db store.Store, tenant string, ids []string) ([]messages.Session, error) {
	summaries := make([]messages.Session, len(ids))
	for i, id := range ids {
		head, err := db.Head(ctx, messages.Key{Tenant: tenant, ID: id})
		if err == nil {
			summaries[i], err = Summary(head)
		}
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}

// Rests reports whether a session with such a head does nothing until it gets a request.
func Rests(activity store.Activity, wakeAt time.Time) bool {
	return activity == store.Resting && wakeAt.IsZero()
}

// AtRest reports whether there was a moment during the call at which a child and all
// below it were at rest. Work can pass from a head that is not yet read to one
// that is, so several heads count only if a second reading finds them unchanged.
func AtRest(ctx context.Context, db store.Store, child messages.Key) (bool, error) {
	first, err := restingSeqs(ctx, db, child)
	if len(first) <= 1 {
		return len(first) == 1, err
	}
	second, err := restingSeqs(ctx, db, child)
	return slices.Equal(first, second), err
}

// restingSeqs returns the seq of each head from a child down, or nil unless all are at rest.
func restingSeqs(ctx context.Context, db store.Store, child messages.Key) (seqs []uint64, _ error) {
	top, err := db.Head(ctx, child)
	if err != nil {
		return nil, err
	}
	for member, err := range Tree(ctx, db, top) {
		// A head of format 1 does not say whether its session follows its parent. Those
		// below it go by the model that it shows, so it must be kept up to date.
		undescribed := member.Summary.Children > 0 && member.Summary.FollowsParent == nil
		if err != nil || !Rests(member.Head.Activity, member.Head.WakeAt) || undescribed {
			return nil, err
		}
		seqs = append(seqs, member.Head.Seq)
	}
	return seqs, nil
}
