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

// ForgetUser implements [store.Users].
func (s *Store) ForgetUser(ctx context.Context, tenant, user string) error {
	return s.write(ctx, once, nil, `select troupe.forget_user($1, $2)`, name(tenant), name(user))
}
