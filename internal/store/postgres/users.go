package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
)

// User implements [store.Users].
func (s *Store) User(ctx context.Context, tenant, user string) (store.UserID, error) {
	return row(ctx, s, pgx.RowTo[store.UserID], `select id from troupe.users where tenant = $1 and name = $2 and name <> ''`,
		name(tenant), name(user))
}

// AddUser implements [store.Users].
func (s *Store) AddUser(ctx context.Context, tenant, user string) (store.UserID, error) {
	if err := store.CheckUser(tenant, user); err != nil {
		return store.NoUser, err
	}
	id, err := s.User(ctx, tenant, user)
	if errors.Is(err, store.ErrNotFound) {
		err = s.write(ctx, repeatable, &id, `select troupe.add_user($1, $2, $3)`, name(tenant), name(user), store.NewUserID())
	}
	return id, err
}

// ForgetUser implements [store.Users]. It waits for the creations that have locked the user's row.
func (s *Store) ForgetUser(ctx context.Context, tenant, user string) (id store.UserID, err error) {
	err = s.write(ctx, once, &id, `
		with forgotten as (update troupe.users set name = '' where tenant = $1 and name = $2 and name <> '' returning id)
		select coalesce(max(id), 0) from forgotten`, name(tenant), name(user))
	if err == nil && id == store.NoUser {
		err = store.ErrNotFound
	}
	return id, err
}

// ForgottenUsers implements [store.Users].
func (s *Store) ForgottenUsers(ctx context.Context) ([]store.User, error) {
	scan := func(row pgx.CollectableRow) (user store.User, err error) {
		err = row.Scan((*name)(&user.Tenant), &user.ID)
		return user, err
	}
	return rows(ctx, s, scan, `select tenant, id from troupe.users where name = ''`)
}

// DropUser implements [store.Users].
func (s *Store) DropUser(ctx context.Context, tenant string, id store.UserID) error {
	return s.write(ctx, repeatable, nil, `
		with dropped as (delete from troupe.users where tenant = $1 and id = $2 and name = '' returning id)
		select count(*) from dropped`, name(tenant), id)
}
