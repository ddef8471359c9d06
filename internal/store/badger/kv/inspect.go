package kv

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
)

// remains is what an inspection knows to be wrong with its folder.
type remains struct {
	damage []*store.Damage
	holes  []files.Hole
}

// Inspect reads every byte in dir, an absolute path, and changes none. It returns
// a database of all the records that are intact, which lives in a temporary folder
// until Close. [DB.Check] says what was damaged, and [View.MayBeStale] which keys
// that may have cost a write. The caller must not write to it.
func Inspect(ctx context.Context, dir string, log zerolog.Logger) (*DB, error) {
	folder, err := files.Survey(dir)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "troupe-inspect-")
	if err != nil {
		return nil, err
	}
	db := newDB(scratch, log)
	rescue, err := folder.Link(ctx, scratch)
	if err == nil {
		err = db.start(false)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	db.remains = &remains{damage: folder.Damage}
	if err := db.load(rescue); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) load(rescue *files.Rescue) error {
	batch := db.badger.NewManagedWriteBatch()
	defer batch.Cancel()
	holes, err := rescue.Rest(func(records []files.Record) error {
		for _, r := range records {
			if err := addRecord(batch, r); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, batch.Flush(), db.wal.find()); err != nil {
		return err
	}
	db.remains.holes = holes
	db.written = db.badger.MaxVersion()
	db.visible = db.written
	// If the end of a large commit was lost, undoing it would undo all that came after.
	if stale, err := db.viewAt(db.written).MayBeStale(tornKey); stale || err != nil {
		return err
	}
	return db.undoTorn()
}

func addRecord(batch *badger.WriteBatch, r files.Record) error {
	if r.Deleted() {
		return batch.DeleteAt(r.Key, r.Version)
	}
	return batch.SetEntryAt(&badger.Entry{Key: r.Key, Value: r.Value, ExpiresAt: r.Expires, UserMeta: r.UserMeta}, r.Version)
}

// MayBeStale reports whether an inspected folder may have lost a later write to key.
func (v *View) MayBeStale(key []byte) (bool, error) {
	if v.db.remains == nil || len(v.db.remains.holes) == 0 {
		return false, nil
	}
	entry, err := v.entry(key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	return slices.ContainsFunc(v.db.remains.holes, func(h files.Hole) bool { return h.Hides(key, entry.version) }), nil
}
