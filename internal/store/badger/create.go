package badger

import (
	"cmp"
	"context"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// Create implements [store.Log].
func (s *Store) Create(ctx context.Context, c store.Creation) error {
	if err := c.Check(); err != nil {
		return err
	}
	return s.await(ctx, &write{tenant: c.Key.Tenant, size: c.Size(), apply: func(tx *kv.Tx) error { return s.create(tx, &c) }})
}

func (s *Store) create(tx *kv.Tx, c *store.Creation) error {
	for _, receipt := range c.Receipts {
		if err := vacant(tx, receiptKey(receipt.Key), store.ErrRepeated); err != nil {
			return err
		}
	}
	staged, err := resumeStaging(tx, c.Key, c.After)
	if err != nil {
		return err
	}
	if c.After > 0 {
		tx.Delete(forkKey(c.Key))
	}
	ordinal, err := ordinals.add(tx, 1)
	if err != nil {
		return err
	}
	created := store.Truncate(c.CreatedAt)
	h := &head{rootID: c.RootID, externalID: c.ExternalID, Head: store.Head{
		Key: c.Key, ParentID: c.ParentID, UserID: c.UserID,
		CreatedAt: created, UpdatedAt: created, Ordinal: uint64(ordinal), Bytes: staged,
	}}
	if err := enrol(tx, h); err != nil {
		return err
	}
	if err := joinTree(tx, h, int64(c.MaxChildren)); err != nil {
		return err
	}
	_, err = s.advance(tx, &head{}, h, &c.Commit)
	return err
}

// joinTree checks that a root's user exists, and gives a child its root's.
func joinTree(tx *kv.Tx, h *head, maxChildren int64) error {
	if h.ParentID == "" && h.UserID == store.NoUser {
		return nil
	}
	if h.ParentID == "" {
		_, err := tx.Get(userNameKey(h.Key.Tenant, h.UserID))
		return err
	}
	if _, err := tx.Get(headKey(h.Key.Sibling(h.ParentID))); err != nil {
		return err
	}
	root, err := h.root(tx)
	if err != nil {
		return err
	}
	if root.descendants >= maxChildren {
		return store.ErrTreeFull
	}
	h.UserID = root.UserID
	root.descendants++
	root.put(tx)
	return nil
}

// Stage implements [store.Log].
func (s *Store) Stage(ctx context.Context, key messages.Key, after uint64, events []messages.Record, citations []store.Citation) error {
	c := store.Staging(key, after, events, citations)
	if err := c.Check(); err != nil {
		return err
	}
	size := c.Size()
	// An empty chunk only discards, which must work for a fork that has filled the disk.
	if len(events)+len(citations) == 0 {
		size = upkeep
	}
	return s.await(ctx, &write{tenant: key.Tenant, size: size, apply: func(tx *kv.Tx) error {
		staged, err := resumeStaging(tx, key, after)
		if err != nil {
			return err
		}
		grown, err := putContents(tx, &c)
		tx.Set(forkKey(key), codec.Writer{}.Uint(c.Last()).Int(staged+grown))
		return err
	}})
}

// resumeStaging checks that key is free, and that what is staged there ends at
// after. It returns the bytes of that.
func resumeStaging(tx *kv.Tx, key messages.Key, after uint64) (staged int64, _ error) {
	if err := vacant(tx, headKey(key), store.ErrExists); err != nil {
		return 0, err
	}
	if err := vacant(tx, deletedKey(key), store.ErrNotFound); err != nil {
		return 0, err
	}
	if after == 0 {
		return 0, discardStaged(tx, key)
	}
	value, err := tx.Get(forkKey(key))
	r := codec.Read(value)
	last, staged := r.Uint(), r.Int()
	if missing(err) || err == nil && last != after {
		return 0, store.ErrFenced
	}
	return staged, cmp.Or(err, r.Err())
}

// discardStaged works at once, where a deletion takes its time, because the key
// may be staged again in the same commit.
func discardStaged(tx *kv.Tx, key messages.Key) error {
	if _, err := tx.Get(forkKey(key)); missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	tx.Delete(forkKey(key))
	var dead int64
	for entry, err := range tx.Keys(contents(key)) {
		if err == nil {
			dead += entry.Size()
			err = erase(tx, entry.Key, time.Now())
		}
		if err != nil {
			return err
		}
	}
	if _, err := deadBytes.add(tx, dead); err != nil {
		return err
	}
	return eraseLater(tx, contents(key))
}

func discardAllStaged(tx *kv.Tx) error {
	for entry, err := range tx.Scan(table(forkTable), nil) {
		if err == nil {
			err = discardStaged(tx, fields(entry.Key).Key())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
