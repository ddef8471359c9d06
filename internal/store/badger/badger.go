// Package badger is the embedded store: sessions in Badger, and images in files
// beside it, in a folder that one process holds.
//
// One goroutine makes every change to the database, so a decision and its write
// need no other lock. The writes that wait share one sync, and each succeeds or
// fails by itself. Package kv deals with Badger; this one says what the keys mean.
package badger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/group"
	"troupe/metrics"
)

// Config says where a store lives and whom it tells.
type Config struct {
	// Dir is made if it is missing.
	Dir string
	Log zerolog.Logger
	// Metrics may be nil.
	Metrics *metrics.Metrics
	// EraseWithin bounds how long the records of a deleted session stay in the files.
	EraseWithin time.Duration
}

// Store is an open folder.
type Store struct {
	log     zerolog.Logger
	metrics *metrics.Metrics
	folder  *folder
	reserve *disk.Reserve
	db      *kv.DB
	queue   *group.Queue[*write]
	// slots and touched belong to the queue's goroutine. touched has the queues of
	// sessions that changed since their floors were raised, if anyTouched is set.
	slots      slots
	touched    map[queue]int64
	anyTouched atomic.Bool
	stored     storedBytes
	costs      userCosts

	// files is shared by those who add image files, and exclusive to Collect.
	files sync.RWMutex
	// exports holds the views that backups are reading. It is guarded by files.
	exports map[*kv.View]struct{}

	// purging guards purged, the place in the purge queue up to which all is done.
	purging     sync.Mutex
	purged      uint64
	eraseWithin time.Duration
	// erasure is the one under way, or nil. Only the upkeep uses it.
	erasure *erasure
	// deleted wakes the upkeep.
	deleted chan struct{}
	// busy is set by each ordinary write, and cleared by the upkeep's tick.
	busy atomic.Bool
	// logBytes and otherBytes are the disk use of the database, and of the files
	// that are neither in it nor images.
	logBytes, otherBytes atomic.Int64
	// quietTicks counts the upkeep's ticks since the last ordinary write. Only the upkeep uses it.
	quietTicks int

	stop      context.CancelFunc
	upkeep    sync.WaitGroup
	closeOnce func() error
}

var _ store.Store = (*Store)(nil)

// Open opens or creates the store in cfg.Dir, and migrates one that an earlier version
// wrote. It refuses a folder that another process holds, or that a newer version wrote.
func Open(cfg Config) (*Store, error) {
	if cfg.Metrics == nil {
		cfg.Metrics = metrics.New()
	}
	folder, err := openFolder(cfg.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		log: cfg.Log, metrics: cfg.Metrics, folder: folder, eraseWithin: cmp.Or(cfg.EraseWithin, DefaultEraseWithin),
		reserve: disk.NewReserve(folder.dir, disk.Used(folder.path(logDir))),
		exports: map[*kv.View]struct{}{}, deleted: make(chan struct{}, 1), touched: map[queue]int64{},
	}
	if err := s.openDB(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the data folder %s: %w", folder.dir, err), folder.close())
	}
	s.queue = group.Start(s.commit)
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.closeOnce = stop, sync.OnceValue(s.close)
	if err := s.upgrade(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the data folder %s: %w", folder.dir, err), s.Close())
	}
	s.upkeep.Go(func() { s.keepUp(ctx) })
	return s, nil
}

func (s *Store) openDB() (err error) {
	if err := s.roomForUpkeep(); err != nil {
		return err
	}
	if err := s.folder.prepare(); err != nil {
		return err
	}
	if s.db, err = kv.Open(s.folder.path(logDir), s.log); err != nil {
		return err
	}
	if err = s.folder.markMade(); err == nil {
		err = s.recover()
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// recover clears away what the last process left unfinished.
func (s *Store) recover() (err error) {
	if err := s.undoImport(); err != nil {
		return err
	}
	tx := s.db.Begin(0)
	if err := discardAllStaged(tx); err != nil {
		return err
	}
	if s.slots, err = loadSlots(tx); err != nil {
		return err
	}
	if err := s.stored.load(tx); err != nil {
		return err
	}
	if err := s.db.Commit(tx); err != nil {
		return err
	}
	return s.measure()
}

func (s *Store) roomForUpkeep() error {
	room, err := s.reserve.Measure()
	if err != nil {
		return err
	}
	return room.ForUpkeep(0)
}

// Writable implements [store.Store].
func (s *Store) Writable() error {
	if err := s.db.Err(); err != nil {
		return err
	}
	if s.reserve.Full() {
		return store.ErrFull
	}
	return nil
}

// Free implements [store.Store].
func (s *Store) Free() int64 { return s.reserve.Left() }

// Close implements [store.Store].
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) close() error {
	s.stop()
	s.upkeep.Wait()
	s.queue.Close()
	// No image file may change once the folder is another process's.
	s.files.Lock()
	defer s.files.Unlock()
	if errors.Is(s.roomForUpkeep(), store.ErrFull) {
		return errors.Join(s.db.Abandon(), s.folder.close())
	}
	return errors.Join(s.db.Close(), s.folder.close())
}

// read runs query on the latest synced state.
func read[T any](ctx context.Context, s *Store, query func(*kv.View) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	view := s.db.View()
	defer view.Release()
	return query(view)
}
