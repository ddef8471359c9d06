package badger

import (
	"context"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/messages"
)

// Create implements [store.Log].
func (s *Store) Create(ctx context.Context, c store.Creation) error {
	if err := c.Check(); err != nil {
		return err
	}
	return s.write(ctx, c.Size(), func(tx *kv.Tx) error { return s.create(tx, &c) })
}

func (s *Store) create(tx *kv.Tx, c *store.Creation) error {
	for _, receipt := range c.Receipts {
		if err := vacant(tx, receiptKey(receipt.Key), store.ErrRepeated); err != nil {
			return err
		}
	}
	if err := resumeStaging(tx, c.Key, c.After); err != nil {
		return err
	}
	if c.After > 0 {
		tx.Delete(forkKey(c.Key))
	}
	ordinal, err := ordinals.add(tx, 1)
	if err != nil {
		return err
	}
	h := &head{
		Head:   store.Head{Key: c.Key, ParentID: c.ParentID},
		rootID: c.RootID, externalID: c.ExternalID, createdAt: c.CreatedAt.UnixMicro(), ordinal: uint64(ordinal),
	}
	if err := enrol(tx, h); err != nil {
		return err
	}
	if err := joinTree(tx, h, int64(c.MaxChildren)); err != nil {
		return err
	}
	_, err = s.advance(tx, h, &c.Commit)
	return err
}

// enrol enters a session in the indexes.
func enrol(tx *kv.Tx, h *head) error {
	tx.Set(rankKey(h), []byte(h.Key.ID))
	if h.externalID == "" {
		return nil
	}
	key := externalKey(h.Key.Tenant, h.externalID)
	err := vacant(tx, key, store.ErrExternalID)
	tx.Set(key, []byte(h.Key.ID))
	return err
}

func joinTree(tx *kv.Tx, h *head, maxChildren int64) error {
	if h.ParentID == "" {
		return nil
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
	return s.write(ctx, c.Size(), func(tx *kv.Tx) error {
		if err := resumeStaging(tx, key, after); err != nil {
			return err
		}
		tx.Set(forkKey(key), number(int64(c.Last())))
		return putContents(tx, &c)
	})
}

// resumeStaging checks that key is free, and that what is staged there ends at after.
func resumeStaging(tx *kv.Tx, key messages.Key, after uint64) error {
	if err := vacant(tx, headKey(key), store.ErrExists); err != nil {
		return err
	}
	if err := vacant(tx, deletedKey(key), store.ErrNotFound); err != nil {
		return err
	}
	if after == 0 {
		return discardStaged(tx, key)
	}
	last, err := getNumber(tx, forkKey(key))
	if err == nil && uint64(last) != after {
		return store.ErrFenced
	}
	return err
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
	for entry, err := range tx.Keys(contents(key)) {
		if err == nil {
			err = erase(tx, entry.Key, time.Now())
		}
		if err != nil {
			return err
		}
	}
	return nil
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
