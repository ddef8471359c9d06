package badger

import (
	"bytes"
	"errors"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/format1"
)

// movingIndexes give a session's key in each index that a commit can move it in, or
// nil if it is not in that index. The value is always the session's id.
var movingIndexes = []func(*head) []byte{updatedKey, userUpdatedKey, parkedKey, wakeKey, waitKey}

// reindex brings the indexes and counts from one state of a head to the next. A
// session that is not published has the zero head.
func (s *Store) reindex(tx *kv.Tx, was, now *head) error {
	for _, keyOf := range movingIndexes {
		old, key := was.keyIn(keyOf), now.keyIn(keyOf)
		if bytes.Equal(old, key) {
			continue
		}
		if old != nil {
			tx.Delete(old)
		}
		if key != nil {
			tx.Set(key, []byte(now.Key.ID))
		}
	}
	tenant := max(was.Key.Tenant, now.Key.Tenant) // The zero head's is empty.
	return errors.Join(s.requeue(tx, was, now), s.addStored(tx, tenant, now.Bytes-was.Bytes))
}

// keyIn returns nil for a head that is not published, or not yet migrated.
func (h *head) keyIn(index func(*head) []byte) []byte {
	if h.Key.ID == "" || format1.Pending(&h.Head) {
		return nil
	}
	return index(h)
}

// enrol enters a session in the indexes in which it never moves.
func enrol(tx *kv.Tx, h *head) error {
	for _, key := range fixedKeys(h) {
		if key[0] == externalTable {
			if err := vacant(tx, key, store.ErrExternalID); err != nil {
				return err
			}
		}
		tx.Set(key, []byte(h.Key.ID))
	}
	return nil
}

func fixedKeys(h *head) [][]byte {
	keys := [][]byte{rankKey(h)}
	if h.ParentID == "" && h.UserID != store.NoUser {
		keys = append(keys, listKey(store.Query{UserID: h.UserID}, h))
	}
	if h.externalID != "" {
		keys = append(keys, externalKey(h.Key.Tenant, h.externalID))
	}
	return keys
}
