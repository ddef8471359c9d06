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
	if user.Name == "" {
		tx.Set(forgottenKey(user.Tenant, user.ID), nil)
		return
	}
	tx.Set(userKey(user.Tenant, user.Name), number(int64(user.ID)))
	tx.Set(userNameKey(user.Tenant, user.ID), []byte(user.Name))
}

// decodeUser reads an entry of userNameTable or forgottenTable.
func decodeUser(entry kv.Entry) (store.User, error) {
	key := fields(entry.Key)
	return store.User{Tenant: key.Text(), ID: store.UserID(key.Fixed()), Name: string(entry.Value)}, key.Err()
}

// ForgetUser implements [store.Users].
func (s *Store) ForgetUser(ctx context.Context, tenant, name string) (id store.UserID, err error) {
	err = s.write(ctx, upkeep, func(tx *kv.Tx) (err error) {
		id, err = getUser(tx, tenant, name)
		if err != nil {
			return err
		}
		tx.Delete(userKey(tenant, name))
		tx.Delete(userNameKey(tenant, id))
		putUser(tx, store.User{Tenant: tenant, ID: id})
		return eraseLater(tx, userKey(tenant, name), userNameKey(tenant, id))
	})
	return id, err
}

// ForgottenUsers implements [store.Users].
func (s *Store) ForgottenUsers(ctx context.Context) (users []store.User, _ error) {
	for entry, err := range s.walk(ctx, forgottenTable) {
		if err != nil {
			return nil, err
		}
		user, err := decodeUser(entry)
		if err != nil {
			return nil, err
		}
		users = append(users, user)
	}
	return users, nil
}

// DropUser implements [store.Users].
func (s *Store) DropUser(ctx context.Context, tenant string, id store.UserID) error {
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		tx.Delete(forgottenKey(tenant, id))
		return nil
	})
}
