// Package kv is Badger with its traps guarded.
//
// A commit of any size is atomic, and is synced, with the name of its file,
// before any view sees it. Values of any size stay out of the value log, whose
// sync errors Badger only logs and whose space comes back late. After a failed
// commit nobody knows what the disk holds, so every later one fails too, while
// views go on showing the last good state.
//
// Views are safe for concurrent use. Begin, Commit and Drop belong to one
// goroutine. The caller holds the folder's lock, and watches its free space.
package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/rs/zerolog"

	"troupe/internal/store"
)

const memtableBytes = 8 << 20

// DB is an open database.
type DB struct {
	badger *badger.DB
	wal    *wal
	// written is the version of the latest transaction, synced or not.
	written uint64
	recent  recent

	mu sync.Mutex
	// visible is the version of the latest whole and synced commit.
	visible uint64
	// pinned counts the open views of each version.
	pinned map[uint64]int
	broken error
	closed bool
	reads  sync.WaitGroup
}

// Open opens the database in dir, however its last process ended.
func Open(dir string, log zerolog.Logger) (*DB, error) {
	if err := removeEmptyLogs(dir); err != nil {
		return nil, err
	}
	opened, err := badger.OpenManaged(tuned(dir, log))
	if err != nil {
		return nil, err
	}
	db := &DB{badger: opened, wal: newWAL(dir, opened), written: opened.MaxVersion(), pinned: map[uint64]int{}}
	db.visible = db.written
	if err = db.wal.find(); err == nil {
		err = db.undoTorn()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// tuned trades Badger's defaults, which take 85 MB of heap, for the page cache.
// Large blocks keep small the indexes, all of which Open reads.
// It leaves syncing to wal: Badger would sync the unused value log each time too.
func tuned(dir string, log zerolog.Logger) badger.Options {
	return badger.DefaultOptions(dir).
		WithLogger(logger{log}).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithMemTableSize(memtableBytes).
		WithNumMemtables(2).
		WithNumLevelZeroTables(3).
		WithNumLevelZeroTablesStall(10).
		WithNumCompactors(2).
		WithCompression(options.None).
		WithBlockSize(16 << 10).
		WithBlockCacheSize(0).
		WithValueThreshold(2 * chunkBytes).
		WithValueLogFileSize(1 << 20)
}

// removeEmptyLogs removes the files that Badger refuses to open. It creates a
// log before sizing it and empties it before removing it, so a kill leaves them.
func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext != walExt && ext != ".vlog" {
			continue
		}
		info, err := entry.Info()
		if err == nil && info.Size() == 0 {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Err returns why commits fail, or nil if they don't.
func (db *DB) Err() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return store.ErrClosed
	}
	return db.broken
}

// change runs a step that alters the files, and then publishes what it wrote.
func (db *DB) change(step func() error) error {
	if err := db.Err(); err != nil {
		return err
	}
	err := step()
	db.mu.Lock()
	defer db.mu.Unlock()
	if err != nil {
		db.broken = fmt.Errorf("a write to the disk failed; check the disk and restart: %w", err)
		return db.broken
	}
	db.visible = db.written
	oldest := db.visible
	for version := range db.pinned {
		oldest = min(oldest, version)
	}
	db.badger.SetDiscardTs(oldest)
	return nil
}

// Drop rewrites the tables that hold keys under the prefixes, and so frees their
// space at once. Open views lose those keys too, and reads wait meanwhile.
func (db *DB) Drop(prefixes [][]byte) error {
	// Badger passes over a prefix whose keys are all deleted.
	tx := db.Begin(len(prefixes))
	for _, prefix := range prefixes {
		tx.Set(prefix, nil)
	}
	if err := db.Commit(tx); err != nil {
		return err
	}
	db.recent = recent{}
	return db.change(func() error {
		return errors.Join(db.badger.DropPrefix(prefixes...), db.wal.find())
	})
}

// Abandon ends all reads and writes and leaves the files as a kill would. It is
// for a disk that has no room for what Close writes.
func (db *DB) Abandon() error {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.reads.Wait()
	return db.wal.close()
}

// Close waits for the reads that are under way, and closes the database.
func (db *DB) Close() error { return errors.Join(db.Abandon(), db.badger.Close()) }
