package badger

import (
	"context"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// Delete implements [store.Log].
func (s *Store) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) (ids []string, err error) {
	err = s.write(ctx, upkeep, func(tx *kv.Tx) (err error) {
		for _, was := range unchanged {
			switch h, err := getHead(tx, was.Key); {
			case missing(err) || err == nil && h.Seq != was.Seq:
				return store.ErrFenced
			case err != nil:
				return err
			}
		}
		ids, err = s.delete(tx, key, time.Now())
		return err
	})
	if err != nil {
		return nil, err
	}
	if ids == nil {
		return nil, store.ErrNotFound
	}
	select {
	case s.deleted <- struct{}{}:
	default:
	}
	return ids, nil
}

func (s *Store) delete(tx *kv.Tx, key messages.Key, now time.Time) (ids []string, err error) {
	top, err := getHead(tx, key)
	if missing(err) {
		return nil, discardStaged(tx, key)
	}
	if err != nil {
		return nil, err
	}
	doomed, err := subtree(tx, top)
	if err != nil {
		return nil, err
	}
	if err := eraseLater(tx, contentPrefixes(doomed)...); err != nil {
		return nil, err
	}
	root, err := top.root(tx)
	if err != nil {
		return nil, err
	}
	if root != top {
		root.descendants -= int64(len(doomed))
		root.put(tx)
	}
	last, err := ordinals.add(tx, int64(len(doomed)))
	if err != nil {
		return nil, err
	}
	for _, h := range doomed {
		if err := s.reindex(tx, h, &head{}); err != nil {
			return nil, err
		}
	}
	for i, h := range doomed {
		s.unpublish(tx, h)
		putDeleted(tx, h.Key, now.Add(store.ReceiptLife))
		tx.Set(table(purgeTable).Fixed(uint64(last)-uint64(i)), codec.Writer{}.Key(h.Key).Int(now.UnixNano()))
		ids = append(ids, h.Key.ID)
	}
	return ids, nil
}

// contentPrefixes covers every key of some sessions that holds more than ids and times.
func contentPrefixes(heads []*head) (prefixes [][]byte) {
	for _, h := range heads {
		prefixes = append(prefixes, contents(h.Key), headKey(h.Key))
		if h.externalID != "" {
			prefixes = append(prefixes, externalKey(h.Key.Tenant, h.externalID))
		}
	}
	return prefixes
}

// subtree returns top and its descendants, parents first and siblings in order.
func subtree(from source, top *head) ([]*head, error) {
	heads := []*head{top}
	if top.rootID == "" && top.descendants == 0 {
		return heads, nil
	}
	for i := 0; i < len(heads); i++ {
		found, err := children(from, heads[i].Key)
		if err != nil {
			return nil, err
		}
		heads = append(heads, found...)
	}
	return heads, nil
}

func (s *Store) unpublish(tx *kv.Tx, h *head) {
	tx.Delete(headKey(h.Key))
	for _, key := range fixedKeys(h) {
		tx.Delete(key)
	}
	h.Activity = store.Resting
	s.slots.update(tx, h)
}

func putDeleted(tx *kv.Tx, key messages.Key, expires time.Time) {
	tx.Put(kv.Entry{Key: deletedKey(key), Expires: uint64(expires.Unix())})
}
