package kv

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store"
)

// Drop rewrites the tables that hold keys under the prefixes, and so frees their
// space at once. Open views lose those keys too, and reads wait meanwhile.
// It fails, and changes nothing, if any table is damaged.
func (db *DB) Drop(prefixes [][]byte) error {
	if len(prefixes) == 0 {
		return nil
	}
	if err := db.mayCompact(); err != nil {
		return err
	}
	// Badger passes over a prefix whose keys are all deleted.
	tx := db.Begin(len(prefixes))
	for _, prefix := range prefixes {
		tx.add(write{Entry: Entry{Key: prefix, kind: placeholder}})
	}
	if err := db.Commit(tx); err != nil {
		return err
	}
	db.recent = recent{}
	err := db.change(func() error {
		defer db.guard.relist()
		return errors.Join(db.badger.DropPrefix(prefixes...), db.wal.find())
	})
	if err != nil {
		return err
	}
	// Badger only logs a failure to compact its newest tables.
	for _, prefix := range prefixes {
		if left, err := db.hasTrace(prefix); left || err != nil {
			return errors.Join(err, errors.New("dropped keys are still in the tables"))
		}
	}
	return nil
}

func (db *DB) mayCompact() error {
	if !db.Scrubbed() {
		if _, err := db.Check(context.Background()); err != nil {
			return err
		}
	}
	if damage := db.Damage(); len(damage) > 0 {
		return damage[0]
	}
	return nil
}

// Erase removes from the files every trace of the deleted keys under the prefixes.
// It passes over a prefix that is in use again. Otherwise it is as Drop.
func (db *DB) Erase(prefixes [][]byte) error {
	var dead [][]byte
	for _, prefix := range prefixes {
		live, _, err := db.viewAt(db.written).page(scan{prefix: prefix, guarded: true}, prefix, 1)
		if err != nil {
			return err
		}
		left, err := db.hasTrace(prefix)
		if err != nil {
			return err
		}
		if left && len(live) == 0 {
			dead = append(dead, prefix)
		}
	}
	return db.Drop(dead)
}

// hasTrace reports whether any version of any key under prefix is stored.
func (db *DB) hasTrace(prefix []byte) (found bool, err error) {
	err = db.read(math.MaxUint64, nil, func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix, AllVersions: true})
		defer it.Close()
		it.Rewind()
		found = it.Valid()
		return nil
	})
	return found, err
}

// Flatten removes from the files every value that has been deleted or replaced.
// It rewrites the whole database, so it is for a time when nothing else uses it.
func (db *DB) Flatten() error {
	if err := db.touchTables(); err != nil {
		return err
	}
	// A drop moves the write-ahead log and level 0 down, which Badger's Flatten may leave.
	if err := db.Drop([][]byte{[]byte("\x00none")}); err != nil {
		return err
	}
	return db.use(func() error {
		if err := db.badger.Flatten(1); err != nil {
			return fmt.Errorf("compacting the tables: %w", err)
		}
		return nil
	})
}

// touchTables writes the first key of each table again, as it is. Badger rewrites a
// table of the last level only when a newer entry comes down into its range, and one
// that was made during a read, or just after a start, still holds what was deleted.
func (db *DB) touchTables() error {
	footprint, err := db.Footprint()
	if err != nil {
		return err
	}
	for _, t := range footprint.tables {
		entry, err := db.viewAt(db.written).entry(t.span.From)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		entry.Key = t.span.From
		tx := db.Begin(1)
		tx.add(write{Entry: entry, deleted: err != nil})
		if err := db.Commit(tx); err != nil {
			return err
		}
	}
	return nil
}

// Footprint adds up the tables that a drop of some prefixes would rewrite. It leaves
// out level 0, which every drop compacts.
type Footprint struct {
	Bytes  int64
	tables []tableInfo
	taken  map[string]bool
}

// Footprint starts with no prefix. Any goroutine may call it.
func (db *DB) Footprint() (*Footprint, error) {
	f := &Footprint{taken: map[string]bool{}}
	return f, db.use(func() error {
		f.tables = db.guard.relist()
		return nil
	})
}

// Add takes one more prefix, unless it needs further tables and those would bring
// Bytes past limit. It always takes the first.
func (f *Footprint) Add(prefix []byte, limit int64) bool {
	var paths []string
	var size int64
	span := under(prefix)
	for _, t := range f.tables {
		if t.level > 0 && !f.taken[t.path] && t.span.Overlaps(span) {
			paths, size = append(paths, t.path), size+t.size
		}
	}
	if f.Bytes > 0 && size > 0 && f.Bytes+size > limit {
		return false
	}
	for _, path := range paths {
		f.taken[path] = true
	}
	f.Bytes += size
	return true
}
