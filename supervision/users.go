package supervision

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/internal/history"
	"troupe/internal/store"
)

const (
	// deletedAtOnce is how many of a user's sessions share a sync.
	deletedAtOnce = 64
	// finishDeletionsEvery is how soon a deletion that failed, or whose node died, is taken up again.
	finishDeletionsEvery = time.Minute
)

// DeleteUser forgets a user, which voids their tokens and can't be undone, and then deletes their sessions.
func (t *Tree) DeleteUser(ctx context.Context, tenant, name string) error {
	id, err := t.config.Store.ForgetUser(ctx, tenant, name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		// This may repeat a request that was cut short, and nothing says any more which user that was for.
		return t.finishDeletions(ctx, func(user store.User) bool { return user.Tenant != tenant })
	case err != nil:
		return err
	}
	return t.deleteSessionsOf(ctx, tenant, id)
}

// keepFinishingDeletions sees that no forgotten user's sessions stay, though nobody asks again.
func (t *Tree) keepFinishingDeletions(ctx context.Context) {
	for ctx.Err() == nil {
		if err := t.finishDeletions(ctx, func(store.User) bool { return false }); err != nil && ctx.Err() == nil {
			t.config.Log.Warn().Err(err).Msg("deleting the sessions of deleted users failed, and will be tried again")
		}
		select {
		case <-ctx.Done():
		case <-time.After(finishDeletionsEvery):
		}
	}
}

func (t *Tree) finishDeletions(ctx context.Context, skip func(store.User) bool) error {
	users, err := t.config.Store.ForgottenUsers(ctx)
	for _, user := range slices.DeleteFunc(users, skip) {
		err = errors.Join(err, t.deleteSessionsOf(ctx, user.Tenant, user.ID))
	}
	return err
}

func (t *Tree) deleteSessionsOf(ctx context.Context, tenant string, user store.UserID) error {
	var deleting errgroup.Group
	deleting.SetLimit(deletedAtOnce)
	for head, err := range history.SessionsOf(ctx, t.config.Store, tenant, user) {
		if err != nil {
			return errors.Join(err, deleting.Wait())
		}
		deleting.Go(func() error {
			if err := t.Delete(ctx, head.Key); !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	if err := deleting.Wait(); err != nil {
		return err
	}
	return t.config.Store.DropUser(ctx, tenant, user)
}
