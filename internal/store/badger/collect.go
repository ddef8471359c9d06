package badger

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/badger/kv"
)

// collectBatch bounds how long uploads wait for Collect.
const collectBatch = 64

// Collect implements [store.Objects].
func (s *Store) Collect(ctx context.Context, cutoff time.Time, keep func(id string) bool) (removed int, err error) {
	if err := s.purge(ctx); err != nil {
		return 0, err
	}
	var batch []string
	flush := func() error {
		n, err := s.remove(ctx, batch, cutoff)
		removed, batch = removed+n, nil
		return err
	}
	for entry, err := range s.walk(ctx, uncitedTable) {
		if err != nil {
			return removed, err
		}
		id := fields(entry.Key).Text()
		o, err := read(ctx, s, func(view *kv.View) (object, error) { return getObject(view, id) })
		if err == nil && o.collectable(cutoff) && (keep == nil || !keep(id)) {
			if batch = append(batch, id); len(batch) == collectBatch {
				err = flush()
			}
		}
		if err != nil && !missing(err) {
			return removed, err
		}
	}
	if err := flush(); err != nil {
		return removed, err
	}
	return removed, s.measure()
}

func (o object) collectable(cutoff time.Time) bool {
	return o.citers == 0 && time.Unix(0, o.used).Before(cutoff)
}

// remove takes three steps, each of which the next Collect can finish after a
// kill: no commit may cite the objects, their files go, their records go.
func (s *Store) remove(ctx context.Context, ids []string, cutoff time.Time) (removed int, err error) {
	if len(ids) == 0 {
		return 0, nil
	}
	s.files.Lock()
	defer s.files.Unlock()
	var doomed []object
	err = s.write(ctx, upkeep, func(tx *kv.Tx) (err error) {
		doomed, err = s.condemn(tx, ids, cutoff)
		return err
	})
	if err != nil {
		return 0, err
	}
	for _, o := range doomed {
		if o.stored && store.SourceOf(o.id) == "" {
			removed++
		}
	}
	if err := s.removeFiles(doomed); err != nil {
		return removed, err
	}
	return removed, s.write(ctx, upkeep, func(tx *kv.Tx) error {
		for _, o := range doomed {
			tx.Delete(objectKey(o.id))
			tx.Delete(o.listedAt())
		}
		return nil
	})
}

func (s *Store) condemn(tx *kv.Tx, ids []string, cutoff time.Time) (doomed []object, err error) {
	for _, id := range ids {
		o, err := getObject(tx, id)
		if err == nil && o.collectable(cutoff) && !s.exporting(id) {
			var derived []object
			derived, err = derivedFrom(tx, id)
			doomed = append(append(doomed, o), derived...)
		}
		if err != nil && !missing(err) {
			return nil, err
		}
	}
	for _, o := range doomed {
		if err := setStored(tx, o, false, 0); err != nil {
			return nil, err
		}
	}
	return doomed, nil
}

// exporting reports whether a backup that is under way may still want an object.
func (s *Store) exporting(id string) bool {
	for view := range s.exports {
		if o, err := getObject(view, id); o.citers > 0 || (err != nil && !missing(err)) {
			return true
		}
	}
	return false
}

func (s *Store) removeFiles(objects []object) error {
	dirs := map[string]bool{}
	for _, o := range objects {
		path := s.folder.imagePath(o.id)
		if err := os.Remove(path); err != nil && !absent(err) {
			return err
		}
		dirs[filepath.Dir(path)] = true
	}
	for dir := range dirs {
		if err := disk.SyncDir(dir); err != nil && !absent(err) {
			return err
		}
	}
	return nil
}
