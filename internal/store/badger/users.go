package badger

import (
	"context"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
)

// User implements [store.Users].
func (s *Store) User(ctx context.Context, tenant, name string) (store.UserID, error) {
	return read(ctx, s, func(view *kv.View) (store.UserID, error) { return getUser(view, tenant, name) })
}

func getUser(from source, tenant, name string) (store.UserID, error) {
	id, err := getNumber(from, userKey(tenant, name))
	if err == nil && id == 0 {
		err = store.ErrNotFound
	}
	return store.UserID(id), err
}

// AddUser implements [store.Users].
func (s *Store) AddUser(ctx context.Context, tenant, name string) (store.UserID, error) {
	if err := store.CheckUser(tenant, name); err != nil {
		return store.NoUser, err
	}
	id, err := s.User(ctx, tenant, name)
	if !missing(err) {
		return id, err
	}
	err = s.write(ctx, smallRecord, func(tx *kv.Tx) (err error) {
		id, err = getUser(tx, tenant, name)
		if !missing(err) {
			return err
		}
		id = store.NewUserID()
		putUser(tx, store.User{Tenant: tenant, Name: name, ID: id})
		return nil
	})
	return id, err
}

func putUser(tx *kv.Tx, user store.User) {
	tx.Set(userKey(user.Tenant, user.Name), number(int64(user.ID)))
	tx.Set(userNameKey(user.Tenant, user.ID), []byte(user.Name))
}

// ForgetUser implements [store.Users].
func (s *Store) ForgetUser(ctx context.Context, tenant, name string) error {
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		id, err := getUser(tx, tenant, name)
		if err != nil {
			return err
		}
		for _, err := range tx.Scan(listPrefix(store.Query{Tenant: tenant, UserID: id}), nil) {
			if err != nil {
				return err
			}
			return store.ErrUserHasSessions
		}
		tx.Delete(userKey(tenant, name))
		tx.Delete(userNameKey(tenant, id))
		return eraseLater(tx, userKey(tenant, name), userNameKey(tenant, id))
	})
}
