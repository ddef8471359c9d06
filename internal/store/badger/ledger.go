package badger

import (
	"context"
	"iter"
	"maps"
	"sync"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

// Charge implements [store.Ledger].
func (s *Store) Charge(ctx context.Context, tenant string, user store.UserID, usage ...store.Usage) error {
	if err := store.CheckUsage(tenant, usage); err != nil {
		return err
	}
	return s.write(ctx, smallRecord*len(usage), func(tx *kv.Tx) error { return s.charge(tx, tenant, user, usage...) })
}

func (s *Store) charge(tx *kv.Tx, tenant string, user store.UserID, usage ...store.Usage) error {
	for _, u := range usage {
		prefix := usagePrefix(tenant, u.Day, user)
		key := prefix.Text(u.Agent).Text(u.Model)
		sum, err := getAmounts(tx, key)
		if err != nil {
			return err
		}
		tx.SetHot(key, sum.Plus(u.Amounts).Append(make(codec.Writer, 0, 24)))
		if u.Cost == 0 {
			continue
		}
		s.costs.changed = append(s.costs.changed, changedRow{prefix, key})
		if _, err := addNumber(tx, costKey(tenant, u.Day), u.Cost); err != nil {
			return err
		}
	}
	return nil
}

// getAmounts returns zeros for a row that has no value.
func getAmounts(tx *kv.Tx, key []byte) (store.Amounts, error) {
	value, err := tx.Get(key)
	if missing(err) {
		return store.Amounts{}, nil
	}
	if err != nil {
		return store.Amounts{}, err
	}
	r := codec.Read(value)
	return store.ReadAmounts(r), r.Err()
}

func decodeCharged(entry kv.Entry) (store.Charged, error) {
	key, value := fields(entry.Key), codec.Read(entry.Value)
	var c store.Charged
	c.Tenant, c.Day, c.UserID = key.Text(), store.Day(key.Fixed()), store.UserID(key.Fixed())
	c.Agent, c.Model, c.Amounts = key.Text(), key.Text(), store.ReadAmounts(value)
	if key.Err() != nil {
		return c, key.Err()
	}
	return c, value.Err()
}

// Usage implements [store.Ledger].
func (s *Store) Usage(ctx context.Context, tenant string, first, last store.Day) iter.Seq2[store.Entry, error] {
	const pageSize = 224
	prefix := table(usageTable).Text(tenant)
	return store.Paged(func(from *[]byte) ([]store.Entry, bool, error) {
		if *from == nil {
			*from = codec.Writer{}.Fixed(uint64(first))
		}
		page, err := read(ctx, s, func(view *kv.View) (page []store.Entry, err error) {
			for entry, err := range view.Scan(prefix, *from) {
				if err != nil || len(page) == pageSize {
					return page, err
				}
				c, err := decodeCharged(entry)
				if err != nil || c.Day > last {
					return page, err
				}
				name, err := view.Get(userNameKey(tenant, c.UserID))
				if err != nil && !missing(err) {
					return nil, err
				}
				page = append(page, store.Entry{UserID: c.UserID, User: string(name), Usage: c.Usage})
				*from = successor(entry.Key, len(prefix))
			}
			return page, nil
		})
		return page, len(page) == pageSize, err
	})
}

// storedBytes is a copy in memory of the stored table.
type storedBytes struct {
	mu       sync.RWMutex
	byTenant map[string]int64
	// changed has the tenants that the commit under way may change. It belongs to
	// the queue's goroutine.
	changed map[string]int64
}

// Stored implements [store.Ledger].
func (s *Store) Stored(tenant string) int64 {
	s.stored.mu.RLock()
	defer s.stored.mu.RUnlock()
	return s.stored.byTenant[tenant]
}

func (s *Store) addStored(tx *kv.Tx, tenant string, delta int64) error {
	if delta == 0 {
		return nil
	}
	s.stored.changed[tenant] = 0
	_, err := addNumber(tx, storedKey(tenant), delta)
	return err
}

// load replaces the copy. It is for the start, and for a restore that was undone.
func (b *storedBytes) load(from source) error {
	loaded, err := numbersByName[int64](from, storedTable)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byTenant, b.changed = loaded, map[string]int64{}
	return err
}

// publish copies what tx has committed. It reads the sums again, because a member
// that added to one may then have been taken back.
func (b *storedBytes) publish(tx *kv.Tx) {
	for tenant := range b.changed {
		size, err := getNumber(tx, storedKey(tenant))
		if b.changed[tenant] = size; err != nil {
			// Only a member that failed with this error has touched the sum.
			delete(b.changed, tenant)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.Copy(b.byTenant, b.changed)
	clear(b.changed)
}
