package badger

import (
	"context"
	"time"

	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

const (
	// minDead is the least that is worth a rewrite, unless the disk is full.
	minDead = 4 << 20
	// rewriteBytes is about how much of the database one drop rewrites.
	rewriteBytes = 24 << 20
	maxDropped   = 256
)

// reclaim frees the space of deleted sessions. Badger does that as new writes
// push tombstones down, which never happens on a quiet host or a full disk.
// Dropping their keys holds up everything else for a moment, so it goes in small
// steps, and gives way to traffic.
func (s *Store) reclaim(ctx context.Context) error {
	dead, err := read(ctx, s, func(view *kv.View) (int64, error) { return deadBytes.get(view) })
	size := max(s.logBytes.Load(), 1)
	if err != nil || dead <= 0 || (!s.reserve.Full() && dead < max(minDead, size/8)) {
		return err
	}
	// The dead lie among the living, which are rewritten with them.
	budget := int64(rewriteBytes * min(float64(dead)/float64(size), 1))
	var batch []kv.Entry
	var batched int64
	for entry, err := range s.walk(ctx, deletedTable) {
		if err != nil {
			return err
		}
		if bytes := codec.Read(entry.Value).Int(); bytes > 0 {
			batch, batched = append(batch, entry), batched+bytes
		}
		if batched > budget || len(batch) == maxDropped {
			if dropped, err := s.drop(ctx, batch); !dropped {
				return err
			}
			batch, batched = nil, 0
		}
	}
	if dropped, err := s.drop(ctx, batch); !dropped {
		return err
	}
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		_, err := deadBytes.add(tx, -dead)
		return err
	})
}

// drop reports false, and does nothing, if it would be in the way of traffic or
// of a backup, whose view still holds the sessions.
func (s *Store) drop(ctx context.Context, deleted []kv.Entry) (dropped bool, err error) {
	s.files.RLock()
	defer s.files.RUnlock()
	if len(s.exports) > 0 || (s.busy.Load() && !s.reserve.Full()) {
		return false, nil
	}
	// Badger compacts its newest tables in the same go.
	size := min(s.logBytes.Load()/2, 2*rewriteBytes)
	if err := s.await(ctx, &write{size: int(size), alone: func() error { return s.dropNow(deleted) }}); err != nil {
		return false, err
	}
	return true, s.measure()
}

func (s *Store) dropNow(deleted []kv.Entry) error {
	var prefixes [][]byte
	for _, entry := range deleted {
		// Once the entry has expired, the id may be a new session's.
		if int64(entry.Expires) > time.Now().Unix() {
			prefixes = append(prefixes, contents(fields(entry.Key).Key()))
		}
	}
	if err := s.db.Drop(prefixes); err != nil {
		return err
	}
	tx := s.db.Begin(len(deleted))
	for _, entry := range deleted {
		entry.Value = number(0)
		tx.Put(entry)
	}
	return s.db.Commit(tx)
}
