package kv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
)

const (
	// scrubAtOpenBytes is the most that Open reads through before it returns. A
	// larger database is read in the background, and not compacted meanwhile.
	scrubAtOpenBytes = 32 << 20
	scrubEvery       = 24 * time.Hour
)

// scrubber keeps what is known about the tables' soundness. A compaction would
// drop all that follows a damaged block in its table, so there is none until
// every table has been read through, and none once damage has been found.
type scrubber struct {
	scrubbed atomic.Bool
	// news wakes the watcher.
	news    chan struct{}
	cancel  context.CancelFunc
	watcher sync.WaitGroup

	mu     sync.Mutex
	damage map[string]*store.Damage
}

func newScrubber() scrubber {
	return scrubber{news: make(chan struct{}, 1), cancel: func() {}, damage: map[string]*store.Damage{}}
}

func (s *scrubber) stop() {
	s.cancel()
	s.watcher.Wait()
}

// Scrubbed reports whether every table has been read through since Open.
func (db *DB) Scrubbed() bool { return db.scrubber.scrubbed.Load() }

func (db *DB) sound() bool { return db.Scrubbed() && len(db.Damage()) == 0 }

// Damage returns the damaged files that have been found since Open.
func (db *DB) Damage() []*store.Damage {
	db.scrubber.mu.Lock()
	defer db.scrubber.mu.Unlock()
	return slices.SortedFunc(maps.Values(db.scrubber.damage), func(a, b *store.Damage) int { return strings.Compare(a.File, b.File) })
}

func (db *DB) report(damage *store.Damage) {
	s := &db.scrubber
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damage[damage.File] != nil {
		return
	}
	s.damage[damage.File] = damage
	db.log.Error().Err(damage).Msg("the store serves only what is whole, and neither frees space nor erases deleted sessions")
	notify(s.news)
}

func notify(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// scrub reads tables through, and hands the damage that it finds to report.
func (db *DB) scrub(ctx context.Context, tables []string, report func(*store.Damage)) error {
	for _, path := range tables {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := files.CheckTable(path)
		if damage, ok := errors.AsType[*store.Damage](err); ok {
			report(damage)
		} else if err != nil {
			return err
		}
	}
	db.scrubber.scrubbed.Store(true)
	notify(db.scrubber.news)
	return nil
}

// Check reads every file through while the database serves, and returns all known damage.
func (db *DB) Check(ctx context.Context) ([]*store.Damage, error) {
	if db.remains != nil {
		return db.remains.damage, nil
	}
	db.inUse.Lock()
	folder, err := db.survey()
	db.inUse.Unlock()
	if err == nil {
		err = db.scrub(ctx, folder.Tables(), db.reportIfListed)
	}
	return db.Damage(), err
}

// reportIfListed is report for a table that may have been compacted away meanwhile.
func (db *DB) reportIfListed(damage *store.Damage) {
	_ = db.use(func() error { return db.guard.confirm(damage.File, damage) })
}

// survey ends all writes if the folder could not be opened again, since they would
// be out of reach after a restart. The caller holds inUse, which stops commits.
// Flushes and compactions go on, so only what two surveys of the same manifest
// agree on counts.
func (db *DB) survey() (*files.Folder, error) {
	if err := db.Err(); errors.Is(err, store.ErrClosed) {
		return nil, err
	}
	for last := ""; ; {
		folder, err := files.Survey(db.dir)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil || len(folder.Damage) == 0 {
			return folder, err
		}
		if found := fmt.Sprint(folder.Damage, folder.Tables()); found != last {
			last = found
			continue
		}
		for _, damage := range folder.Damage {
			db.report(damage)
		}
		db.mu.Lock()
		db.broken = folder.Damage[0]
		db.mu.Unlock()
		return folder, nil
	}
}

// watch scrubs, and turns compaction on and off, until the database is closed.
// tables are those that Open found.
func (db *DB) watch(tables []string) {
	ctx, cancel := context.WithCancel(context.Background())
	db.scrubber.cancel = cancel
	db.scrubber.watcher.Go(func() {
		due := time.NewTimer(scrubEvery)
		defer due.Stop()
		var err error
		if !db.Scrubbed() {
			err = db.scrub(ctx, tables, db.reportIfListed)
		}
		for ctx.Err() == nil {
			if err != nil {
				db.log.Error().Err(err).Msg("checking the store's files failed, and will be tried again")
				due.Reset(time.Minute)
			}
			select {
			case <-ctx.Done():
			case <-db.scrubber.news:
				err = db.setCompacting()
			case <-due.C:
				_, err = db.Check(ctx)
				due.Reset(scrubEvery)
			}
		}
	})
}

// setCompacting closes Badger and opens it again, which is the only way that it
// offers to start or stop its compactors. Views are versions, and so outlast it.
func (db *DB) setCompacting() error {
	if db.compacting == db.sound() {
		return nil
	}
	db.inUse.Lock()
	defer db.inUse.Unlock()
	if _, err := db.survey(); err != nil || db.Err() != nil {
		return err
	}
	err := errors.Join(db.wal.close(), db.badger.Close())
	if err == nil {
		err = db.start(db.sound())
	}
	if err != nil {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.closed = fmt.Errorf("%w: its database could not be opened again; check the disk and restart: %w", store.ErrBroken, err)
	}
	return err
}
