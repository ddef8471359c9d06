package badger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/group"
	"troupe/messages"
	"troupe/metrics"
)

// Inspection is a folder as [store.Remains].
type Inspection struct {
	*Store
	// damage is what is wrong outside the database.
	damage []*store.Damage
}

// Inspect reads all of the database in cfg.Dir, however damaged, and changes no
// byte of the folder. No host can start there until Close.
func Inspect(ctx context.Context, cfg Config) (*Inspection, error) {
	folder, err := lockToRead(cfg.Dir)
	if err != nil {
		return nil, err
	}
	i := &Inspection{Store: &Store{log: cfg.Log, metrics: metrics.New(), folder: folder, exports: map[*kv.View]struct{}{}}}
	err = folder.checkFormat()
	if damage, ok := errors.AsType[*store.Damage](err); ok {
		i.damage, err = append(i.damage, damage), nil
	}
	if err == nil {
		i.db, err = kv.Inspect(ctx, folder.path(logDir), cfg.Log)
	}
	if err != nil {
		return nil, errors.Join(err, folder.close())
	}
	// A closed queue refuses every write.
	i.queue = group.Start(i.commit)
	i.queue.Close()
	i.closeOnce = sync.OnceValue(func() error { return errors.Join(i.db.Close(), folder.close()) })
	if _, err := i.db.Begin(0).Get(table(importTable)); err == nil {
		return nil, errors.Join(errors.New("a restore into "+folder.dir+" did not finish; run it again"), i.Close())
	}
	return i, nil
}

// Holds reports whether dir has anything of a store in it.
func Holds(dir string) bool {
	return slices.ContainsFunc([]string{formatFile, logDir}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return !absent(err)
	})
}

// CheckFiles implements [store.Files].
func (s *Store) CheckFiles(ctx context.Context) ([]*store.Damage, error) { return s.db.Check(ctx) }

// CheckFiles implements [store.Files].
func (i *Inspection) CheckFiles(ctx context.Context) ([]*store.Damage, error) {
	found, err := i.db.Check(ctx)
	all := slices.Concat(i.damage, found)
	return slices.CompactFunc(all, func(a, b *store.Damage) bool { return a.File == b.File }), err
}

// Object returns an object's file, even if the database has lost its record.
func (i *Inspection) Object(_ context.Context, id string) ([]byte, error) {
	data, err := os.ReadFile(i.folder.imagePath(id))
	if absent(err) {
		return nil, store.ErrNotFound
	}
	return data, err
}

// MayBeStale implements [store.Remains]. Every commit writes its session's head.
func (i *Inspection) MayBeStale(ctx context.Context, key messages.Key) (bool, error) {
	return read(ctx, i.Store, func(view *kv.View) (bool, error) { return view.MayBeStale(headKey(key)) })
}

// Headless implements [store.Remains].
func (i *Inspection) Headless(ctx context.Context) ([]messages.Key, error) {
	return read(ctx, i.Store, func(view *kv.View) (headless []messages.Key, err error) {
		seen := map[messages.Key]bool{}
		for _, name := range []byte{listTable, childTable, contentTable} {
			for entry, err := range view.Scan(table(name), nil) {
				if err != nil {
					return nil, err
				}
				key := sessionOf(entry)
				if key.ID == "" || seen[key] {
					continue
				}
				seen[key] = true
				known, err := anyExists(view, headKey(key), deletedKey(key), forkKey(key))
				if err != nil {
					return nil, err
				}
				if !known {
					headless = append(headless, key)
				}
			}
		}
		return headless, nil
	})
}

// sessionOf takes an entry of the content table, or of an index whose keys start with a tenant.
func sessionOf(entry kv.Entry) messages.Key {
	if entry.Key[0] == contentTable {
		return fields(entry.Key).Key()
	}
	return messages.Key{Tenant: fields(entry.Key).Text(), ID: string(entry.Value)}
}

func anyExists(from source, keys ...[]byte) (bool, error) {
	for _, key := range keys {
		if _, err := from.Get(key); !missing(err) {
			return err == nil, err
		}
	}
	return false, nil
}
