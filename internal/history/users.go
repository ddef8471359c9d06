package history

import (
	"context"
	"errors"
	"iter"

	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
)

// createWithUser is create for a caller's session, which may have a user. The store takes a
// session only while its user is not forgotten, so none can outlast their deletion.
func (c *Catalog) createWithUser(ctx context.Context, plan blueprint) (messages.Session, error) {
	name, byName := plan.settings.User, plan.user == store.NoUser
	if name == "" {
		return c.create(ctx, plan)
	}
	for {
		if byName {
			id, err := c.Store.AddUser(ctx, plan.tenant, name)
			if err != nil {
				return messages.Session{}, err
			}
			plan.user = id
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

// SessionsOf yields the heads of a user's top-level sessions.
func SessionsOf(ctx context.Context, db store.Store, tenant string, user store.UserID) iter.Seq2[store.Head, error] {
	return store.Paged(func(cursor *string) (heads []store.Head, more bool, err error) {
		heads, *cursor, err = db.List(ctx, store.Query{Tenant: tenant, UserID: user, Cursor: *cursor, Limit: chunk})
		return heads, *cursor != "", err
	})
}

// CheckUserStorage refuses a user who would hold as much as their tenant has room left for, so that
// none can take more than half of what the others leave. It reads nothing until the tenant is half full.
func (c *Catalog) CheckUserStorage(ctx context.Context, tenant string, user store.UserID, bytes int64) *messages.Error {
	stored, free := c.Store.Stored(tenant), c.Store.Free()
	room := min(c.Registry.Offer(tenant).MaxStorage(free)-stored, free)
	// Where there is no room at all, the tenant's limit or the store refuses everyone.
	if user == store.NoUser || room <= 0 || stored+bytes < room {
		return nil
	}
	held, err := c.heldBy(ctx, tenant, user)
	if err != nil {
		return refusal.For(err, "", &c.Log)
	}
	if held+bytes >= room {
		return refusal.UserStorageFull
	}
	return nil
}

func (c *Catalog) heldBy(ctx context.Context, tenant string, user store.UserID) (bytes int64, _ error) {
	for top, err := range SessionsOf(ctx, c.Store, tenant, user) {
		if err != nil {
			return 0, err
		}
		for member, err := range Tree(ctx, c.Store, top) {
			if err != nil {
				return 0, err
			}
			bytes += member.Head.Bytes
		}
	}
	return bytes, nil
}
