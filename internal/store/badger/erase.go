package badger

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
)

// A deleted key stays in Badger's files until a compaction happens to pass it, which
// may be never. So each deletion queues the prefixes of its keys, and the upkeep
// rewrites the tables that hold them.
//
// The queue is in batches, each named by the time of its first deletion. A batch is
// sealed once it is half of EraseWithin old, or sooner to free space. Its prefixes
// are then erased in key order, so that those in one table share one rewrite.

// DefaultEraseWithin is the default of [Config.EraseWithin].
const DefaultEraseWithin = time.Hour

const (
	// minDead is the least that is worth an early rewrite, unless the disk is full.
	minDead = 4 << 20
	// A step holds up all other work. It rewrites about stepBytes of tables, and
	// compares each of their keys with up to stepPrefixes.
	stepBytes    = 24 << 20
	stepPrefixes = 256
)

// eraseLater queues the keys under a prefix, which tx or the purge deletes.
func eraseLater(tx *kv.Tx, prefixes ...[]byte) error {
	batch, err := openBatch.get(tx)
	if err != nil {
		return err
	}
	if batch == 0 {
		batch = time.Now().UnixNano()
		tx.Set(openBatch.key(), number(batch))
	}
	for _, prefix := range prefixes {
		tx.Set(batchPrefix(batch).Bytes(prefix), nil)
	}
	return nil
}

func batchPrefix(batch int64) codec.Writer { return table(eraseTable).Fixed(uint64(batch)) }

// erasure is a sealed batch that is being erased. After a restart it begins again,
// and passes quickly over what is gone.
type erasure struct {
	batch int64
	// next is the place in the batch from which prefixes are left.
	next []byte
	// dead is what deadBytes was when the batch was sealed.
	dead int64
	// backups holds the views of those that began before then, and so may copy its sessions.
	backups []*kv.View
	warned  bool
}

// erase takes one step each tick on a busy host, and goes on while the host is
// quiet, room is short or the deadline is near.
func (s *Store) erase(ctx context.Context, quiet bool) (err error) {
	// Damage is in the log already, and its tables must not be rewritten.
	if !s.db.Scrubbed() || len(s.db.Damage()) > 0 {
		return nil
	}
	if s.erasure == nil {
		s.erasure, err = s.sealIfDue(ctx, quiet)
	}
	for err == nil && s.erasure != nil && !s.waitsForBackup(s.erasure) {
		late, dead := s.erasure.age() > s.eraseWithin*5/8, s.erasure.dead
		err = s.eraseStep(ctx, s.erasure)
		if (!quiet || s.busy.Load()) && !late && !s.shortOfRoom(dead) {
			break
		}
	}
	return err
}

// shortOfRoom does not wait for a full disk. Dead bytes count towards no tenant's
// storage, so one that writes and deletes by turns could otherwise fill it for everyone.
func (s *Store) shortOfRoom(dead int64) bool {
	return s.reserve.Full() || dead >= max(minDead, s.reserve.Left()/4)
}

func (e *erasure) age() time.Duration { return time.Since(time.Unix(0, e.batch)) }

// sealIfDue returns the oldest batch, or nil if there is none or it can wait.
func (s *Store) sealIfDue(ctx context.Context, quiet bool) (*erasure, error) {
	e, err := read(ctx, s, oldestBatch)
	if e == nil || err != nil {
		return nil, err
	}
	worthIt := quiet && e.dead >= max(minDead, s.logBytes.Load()/8)
	// A batch from the future is what a clock that was set back leaves.
	if e.age().Abs() < s.eraseWithin/2 && !worthIt && !s.shortOfRoom(e.dead) {
		return nil, nil
	}
	err = s.write(ctx, upkeep, func(tx *kv.Tx) error {
		open, err := openBatch.get(tx)
		if open == e.batch {
			tx.Set(openBatch.key(), number(0))
		}
		return err
	})
	// The purge reads the citations that the erasure would take from it.
	if err == nil {
		err = s.purge(ctx)
	}
	if err == nil {
		e.dead, err = read(ctx, s, func(view *kv.View) (int64, error) { return deadBytes.get(view) })
	}
	if err != nil {
		return nil, err
	}
	s.files.RLock()
	defer s.files.RUnlock()
	e.backups = slices.Collect(maps.Keys(s.exports))
	return e, nil
}

func oldestBatch(view *kv.View) (*erasure, error) {
	for entry, err := range view.Keys(table(eraseTable)) {
		if err != nil {
			return nil, err
		}
		dead, err := deadBytes.get(view)
		return &erasure{batch: int64(fields(entry.Key).Fixed()), dead: dead}, err
	}
	return nil, nil
}

func (s *Store) waitsForBackup(e *erasure) bool {
	s.files.RLock()
	defer s.files.RUnlock()
	waits := slices.ContainsFunc(e.backups, func(view *kv.View) bool {
		_, running := s.exports[view]
		return running
	})
	if waits && !e.warned && e.age() > s.eraseWithin {
		e.warned = true
		s.log.Warn().Msg("deleted sessions are not yet erased, because a backup that holds them is still running")
	}
	return waits
}

func (s *Store) eraseStep(ctx context.Context, e *erasure) error {
	footprint, err := s.db.Footprint()
	if err != nil {
		return err
	}
	page, err := s.queued(ctx, e)
	if err != nil {
		return err
	}
	var prefixes [][]byte
	next := e.next
	for _, place := range page {
		prefix := codec.Read(place).Bytes()
		if !footprint.Add(prefix, stepBytes) {
			break
		}
		prefixes, next = append(prefixes, prefix), append(bytes.Clone(place), 0)
	}
	step := func() error { return s.db.Erase(prefixes) }
	if len(prefixes) == 0 {
		step = func() error { return s.finishErasure(e) }
	}
	// Badger compacts its newest tables in the same go.
	size := min(s.logBytes.Load()/2, footprint.Bytes+stepBytes)
	if err := s.await(ctx, &write{size: int(size), alone: step}); err != nil {
		return err
	}
	e.next = next
	if len(prefixes) == 0 {
		s.erasure = nil
	}
	return s.measure()
}

// queued returns the places of the batch's next few prefixes.
func (s *Store) queued(ctx context.Context, e *erasure) ([][]byte, error) {
	return read(ctx, s, func(view *kv.View) (places [][]byte, err error) {
		batch := batchPrefix(e.batch)
		for entry, err := range view.Scan(batch, e.next) {
			if err != nil || len(places) == stepPrefixes {
				return places, err
			}
			places = append(places, entry.Key[len(batch):])
		}
		return places, nil
	})
}

// finishErasure drops the batch itself, whose keys quote those that it erased.
func (s *Store) finishErasure(e *erasure) error {
	if err := s.db.Drop([][]byte{batchPrefix(e.batch)}); err != nil {
		return err
	}
	tx := s.db.Begin(1)
	if _, err := deadBytes.add(tx, -e.dead); err != nil {
		return err
	}
	return s.db.Commit(tx)
}

// eraseEverythingDeleted is for a folder of format 1, which kept no list of what it
// had deleted. It rewrites the whole database, while nothing else uses it.
func (s *Store) eraseEverythingDeleted(ctx context.Context) error {
	created, err := read(ctx, s, func(view *kv.View) (int64, error) { return ordinals.get(view) })
	if err != nil || created == 0 {
		return err
	}
	s.log.Info().Msg("compacting the store, to erase what was deleted earlier")
	if err := s.purge(ctx); err != nil {
		return err
	}
	return s.await(ctx, &write{alone: func() error {
		tx := s.db.Begin(1)
		tx.Set(deadBytes.key(), number(0))
		return errors.Join(s.db.Commit(tx), s.db.Flatten())
	}})
}
