package history

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
)

// deletedAtOnce is how many of a user's sessions share a sync.
const deletedAtOnce = 64

type userKey struct{ tenant, name string }

// createWithUser is create for a caller's session, which may have a user. The store takes a
// session only while its user's id exists, so none can outlast [Catalog.DeleteUser].
func (c *Catalog) createWithUser(ctx context.Context, plan blueprint) (messages.Session, error) {
	name, byName := plan.settings.User, plan.user == store.NoUser
	if name == "" {
		return c.create(ctx, plan)
	}
	for {
		// A deletion could never finish while sessions are made as fast as it removes them.
		err := c.awaitDeletion(ctx, userKey{plan.tenant, name})
		if err == nil && byName {
			plan.user, err = c.Store.AddUser(ctx, plan.tenant, name)
		}
		if err != nil {
			return messages.Session{}, err
		}
		view, err := c.create(ctx, plan)
		switch {
		case !errors.Is(err, store.ErrNotFound) || plan.settings.ForkedFrom != "":
			return view, err
		case !byName:
			return view, refusal.UserGone
		}
		// The user was deleted just now, so this is the first session of a new user of that name.
	}
}

func (c *Catalog) awaitDeletion(ctx context.Context, user userKey) error {
	over, deleting := c.deletions.Load(user)
	if !deleting {
		return nil
	}
	select {
	case <-over.(chan struct{}):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// DeleteUser has remove delete each of a user's top-level sessions, and then forgets the user.
// The name goes last, so a deletion that a crash cut short is finished by calling it again.
func (c *Catalog) DeleteUser(ctx context.Context, tenant, name string, remove func(messages.Key) error) error {
	user, over := userKey{tenant, name}, make(chan struct{})
	defer close(over)
	if _, already := c.deletions.LoadOrStore(user, over); !already {
		defer c.deletions.Delete(user)
	}
	err := store.ErrUserHasSessions
	for errors.Is(err, store.ErrUserHasSessions) {
		err = c.deleteSome(ctx, user, remove)
		if err == nil {
			err = c.Store.ForgetUser(ctx, tenant, name)
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

func (c *Catalog) deleteSome(ctx context.Context, user userKey, remove func(messages.Key) error) error {
	id, err := c.Store.User(ctx, user.tenant, user.name)
	if err != nil {
		return err
	}
	heads, _, err := c.Store.List(ctx, store.Query{Tenant: user.tenant, UserID: id, Limit: deletedAtOnce})
	if err != nil {
		return err
	}
	var deleting errgroup.Group
	for _, head := range heads {
		deleting.Go(func() error {
			if err := remove(head.Key); !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return deleting.Wait()
}
