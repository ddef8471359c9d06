package badger

import (
	"context"
	"time"

	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

// purge erases the contents of the sessions that have been deleted.
func (s *Store) purge(ctx context.Context) error {
	s.purging.Lock()
	defer s.purging.Unlock()
	for {
		page, err := s.page(ctx, purgeTable, codec.Writer{}.Fixed(s.purged+1))
		if err != nil || len(page) == 0 {
			return err
		}
		b := &batch{store: s}
		for _, entry := range page {
			if err := s.purgeSession(ctx, b, entry); err != nil {
				return err
			}
		}
		if err := b.flush(ctx); err != nil {
			return err
		}
		s.purged = fields(page[len(page)-1].Key).Fixed()
	}
}

// purgeSession finds a deleted session's keys, which no longer change, off the commit loop.
func (s *Store) purgeSession(ctx context.Context, b *batch, queued kv.Entry) error {
	r := codec.Read(queued.Value)
	key, at := r.Key(), time.Unix(0, r.Int())
	if r.Err() != nil {
		return r.Err()
	}
	view := s.db.View()
	defer view.Release()
	var dead int64
	// A very large summary leaves chunks under the head's key.
	for _, prefix := range [][]byte{contents(key), headKey(key)} {
		for entry, err := range view.Keys(prefix) {
			if err == nil {
				dead += entry.Size()
				err = b.add(ctx, upkeep, func(tx *kv.Tx) error { return erase(tx, entry.Key, at) })
			}
			if err != nil {
				return err
			}
		}
	}
	return b.add(ctx, upkeep, func(tx *kv.Tx) error {
		tx.Delete(queued.Key)
		_, err := deadBytes.add(tx, dead)
		return err
	})
}
