// Package kv is Badger with its traps guarded.
//
// A commit of any size is atomic, and is synced, with the name of its file,
// before any view sees it. Values of any size stay out of the value log, whose
// sync errors Badger only logs and whose space comes back late. After a failed
// commit nobody knows what the disk holds, so every later one fails too, while
// views go on showing the last good state.
//
// Damage is never served, and never made worse. [Open] refuses a folder in which
// Badger would lose something (package files). Each read checks the blocks on
// which its answer depends (guard.go). Badger compacts only while every table is
// known to be sound (scrub.go).
//
// Views are safe for concurrent use. Begin, Commit, Drop, Erase and Flatten belong
// to one goroutine. The caller holds the folder's lock, and watches its free space.
package kv

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
)

const (
	memtableBytes = files.LogBytes / 2
	// lastLevel holds nearly all of a large database.
	lastLevel = 6
)

// DB is an open database.
type DB struct {
	dir string
	log zerolog.Logger

	// inUse is shared by all who use badger, and exclusive to whoever closes it.
	inUse  sync.RWMutex
	badger *badger.DB
	// compacting says whether badger was opened with its compactors. After Open, only the watcher uses it.
	compacting bool
	wal        *wal
	guard      *guard
	scrubber   scrubber
	// remains is set in a database that [Inspect] opened.
	remains *remains

	mark     files.Mark
	markFile *os.File
	// written is the version of the latest transaction, synced or not.
	written uint64
	recent  recent

	mu sync.Mutex
	// visible is the version of the latest whole and synced commit.
	visible uint64
	// pinned counts the open views of each version.
	pinned map[uint64]int
	// broken is why writes fail, and closed is why reads do too.
	broken, closed error
}

func newDB(dir string, log zerolog.Logger) *DB {
	db := &DB{dir: dir, log: log, pinned: map[uint64]int{}, scrubber: newScrubber()}
	db.guard = &guard{db: db}
	return db
}

// Open opens the database in dir, however its last process ended. If it fails with
// a [store.Damage] that the files showed, it has changed nothing.
func Open(dir string, log zerolog.Logger) (*DB, error) {
	folder, err := files.Survey(dir)
	if err != nil {
		return nil, err
	}
	if len(folder.Damage) > 0 {
		return nil, folder.Damage[0]
	}
	if folder.MayLackLog {
		log.Warn().Str("folder", dir).Msg("an earlier version was not stopped cleanly, and left no write-ahead log (*" + walExt +
			"); a kill can do that and loses nothing, but if this folder is a copy that left the file out, its latest commits are missing")
	}
	db := newDB(dir, log)
	if folder.TableBytes <= scrubAtOpenBytes {
		if err := db.scrub(context.Background(), folder.Tables(), db.report); err != nil {
			return nil, err
		}
	}
	if err := folder.Tidy(); err != nil {
		return nil, err
	}
	if err := db.start(db.sound()); err != nil {
		return nil, err
	}
	db.written = db.badger.MaxVersion()
	db.visible = db.written
	if err := db.recover(folder.Mark); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.watch(folder.Tables())
	return db, nil
}

// start opens Badger. The caller has the database to itself.
func (db *DB) start(compacting bool) error {
	opened, err := badger.OpenManaged(tuned(db.dir, db.log, compacting))
	if err != nil {
		return err
	}
	dropBufferPool(opened)
	db.badger, db.compacting, db.wal = opened, compacting, newWAL(db.dir, opened)
	db.guard.forget()
	if err := db.wal.find(); err != nil {
		return errors.Join(err, db.wal.close(), opened.Close())
	}
	return nil
}

// tuned trades Badger's defaults, which take 85 MB of heap, for the page cache.
// Large blocks keep small the indexes, all of which Open reads.
// It leaves syncing to wal: Badger would sync the unused value log each time too.
func tuned(dir string, log zerolog.Logger, compacting bool) badger.Options {
	compactors, stallAt := 2, 10
	if !compacting {
		compactors, stallAt = 0, math.MaxInt32
	}
	return badger.DefaultOptions(dir).
		WithLogger(logger{log}).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithMemTableSize(memtableBytes).
		WithMaxLevels(lastLevel + 1).
		WithNumMemtables(2).
		WithNumLevelZeroTables(3).
		WithNumLevelZeroTablesStall(stallAt).
		WithNumCompactors(compactors).
		WithCompression(options.None).
		WithBlockSize(16 << 10).
		WithBlockCacheSize(0).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithValueThreshold(2 * chunkBytes).
		WithValueLogFileSize(1 << 20)
}

// recover takes back a commit that was cut short, and starts to keep the mark.
func (db *DB) recover(mark files.Mark) error {
	if err := db.undoTorn(); err != nil {
		return err
	}
	if mark.Since == 0 {
		mark.Since = db.written + 1
	}
	// An empty commit writes files.VersionKey, which older folders lack, and syncs all that was replayed.
	if db.written > 0 {
		if err := db.change(func() error { return db.newOutput(db.written).finish() }); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(filepath.Join(db.dir, files.MarkFile), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	db.mark, db.markFile = mark, file
	return errors.Join(db.writeMark(), file.Sync())
}

func (db *DB) writeMark() error {
	if db.markFile == nil {
		return nil
	}
	db.mark.Synced = db.written
	_, err := db.markFile.WriteAt(db.mark.Encode(), 0)
	return err
}

// Err returns why commits fail, or nil if they don't.
func (db *DB) Err() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed != nil {
		return db.closed
	}
	return db.broken
}

// use runs a step while Badger stays open, and so keeps its files mapped.
func (db *DB) use(step func() error) error {
	db.inUse.RLock()
	defer db.inUse.RUnlock()
	db.mu.Lock()
	closed := db.closed
	db.mu.Unlock()
	if closed != nil {
		return closed
	}
	return step()
}

// change runs a step that alters the files, and then publishes what it wrote.
func (db *DB) change(step func() error) error {
	return db.use(func() error {
		if err := db.Err(); err != nil {
			return err
		}
		err := step()
		if err == nil {
			err = db.writeMark()
		}
		db.mu.Lock()
		defer db.mu.Unlock()
		if err != nil {
			db.broken = fmt.Errorf("%w: a write to the disk failed; check the disk and restart: %w", store.ErrBroken, err)
			return db.broken
		}
		db.visible = db.written
		oldest := db.visible
		for version := range db.pinned {
			oldest = min(oldest, version)
		}
		db.badger.SetDiscardTs(oldest)
		return nil
	})
}

// Abandon ends all reads and writes and leaves the files as a kill would. It is
// for a disk that has no room for what Close writes.
func (db *DB) Abandon() error {
	db.scrubber.stop()
	db.inUse.Lock()
	defer db.inUse.Unlock()
	db.mu.Lock()
	db.closed = store.ErrClosed
	db.mu.Unlock()
	db.guard.forget()
	err := db.wal.close()
	if db.markFile != nil {
		err = errors.Join(err, db.markFile.Sync(), db.markFile.Close())
		db.markFile = nil
	}
	return err
}

// Close waits for the reads that are under way, and closes the database.
func (db *DB) Close() error {
	err := errors.Join(db.Abandon(), db.badger.Close())
	if db.remains != nil {
		err = errors.Join(err, os.RemoveAll(db.dir))
	}
	return err
}
