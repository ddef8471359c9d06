package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store"
)

// A value over chunkBytes is kept in chunks, under its key and a number, so no
// key may be the start of another. The key itself holds the value's length.
// Chunks that outlast their value stay until their prefix is cleared.
const chunkBytes = 256 << 10

// The kinds of entry, in Badger's user byte.
const (
	whole byte = iota
	chunked
	chunk
)

func chunkKey(key []byte, offset int) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(key), uint32(offset/chunkBytes))
}

// Entry is a key with its value. Both belong to the caller.
type Entry struct {
	Key, Value []byte
	// Expires is the Unix time at which the entry goes, or 0.
	Expires uint64
	kind    byte
	size    int64
}

// View is the database as one commit left it.
type View struct {
	db      *DB
	version uint64
	txn     *badger.Txn
}

// View returns the latest synced state, which stays until it is released.
func (db *DB) View() *View {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.pinned[db.visible]++
	return db.viewAt(db.visible)
}

func (db *DB) viewAt(version uint64) *View {
	return &View{db: db, version: version, txn: db.badger.NewTransactionAt(version, false)}
}

// Release lets compaction drop what only this view could see.
func (v *View) Release() {
	v.db.mu.Lock()
	defer v.db.mu.Unlock()
	if v.db.pinned[v.version]--; v.db.pinned[v.version] == 0 {
		delete(v.db.pinned, v.version)
	}
}

// enter holds off Close, which unmaps the files, until reads.Done.
func (db *DB) enter() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return store.ErrClosed
	}
	db.reads.Add(1)
	return nil
}

// Get returns the value of key, or store.ErrNotFound.
func (v *View) Get(key []byte) ([]byte, error) {
	entry, err := v.entry(key)
	if err != nil {
		return nil, err
	}
	return v.value(entry)
}

func (v *View) entry(key []byte) (Entry, error) {
	if err := v.db.enter(); err != nil {
		return Entry{}, err
	}
	defer v.db.reads.Done()
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return Entry{}, store.ErrNotFound
	}
	if err != nil {
		return Entry{}, err
	}
	value, err := item.ValueCopy(nil)
	return Entry{Key: key, Value: value, Expires: item.ExpiresAt(), kind: item.UserMeta()}, err
}

func (v *View) value(entry Entry) ([]byte, error) {
	if entry.kind != chunked {
		return entry.Value, nil
	}
	value := make([]byte, binary.BigEndian.Uint32(entry.Value))
	for offset := 0; offset < len(value); offset += chunkBytes {
		part, err := v.entry(chunkKey(entry.Key, offset))
		if err != nil {
			return nil, fmt.Errorf("reading a large value: %w", err)
		}
		copy(value[offset:], part.Value)
	}
	return value, nil
}

// Scan yields the entries under prefix in order, from the key prefix+from on.
// The loop's body may use the database, and take its time.
func (v *View) Scan(prefix, from []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for entry, err := range v.pages(badger.IteratorOptions{Prefix: prefix}, from, true) {
			if entry.kind == chunk {
				continue
			}
			if err == nil {
				entry.Value, err = v.value(entry)
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// Keys yields everything that must be deleted to clear prefix, without values.
func (v *View) Keys(prefix []byte) iter.Seq2[Entry, error] {
	return v.pages(badger.IteratorOptions{Prefix: prefix}, nil, false)
}

// Size is about how much disk the entry takes.
func (e Entry) Size() int64 { return e.size }

// pages reads ahead a little at first and more as the loop goes on, and holds
// nothing of Badger's while the loop's body runs.
func (v *View) pages(options badger.IteratorOptions, from []byte, values bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		next := slices.Concat(options.Prefix, from)
		for limit := 32; ; limit = min(2*limit, 1024) {
			page, more, err := v.page(options, next, limit, values)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if next = more; next == nil {
				return
			}
		}
	}
}

func (v *View) page(options badger.IteratorOptions, from []byte, limit int, values bool) (page []Entry, next []byte, err error) {
	if err := v.db.enter(); err != nil {
		return nil, nil, err
	}
	defer v.db.reads.Done()
	it := v.txn.NewIterator(options)
	defer it.Close()
	size := 0
	for it.Seek(from); it.Valid(); it.Next() {
		item := it.Item()
		if len(page) >= limit || size >= chunkBytes {
			return page, bytes.Clone(item.Key()), nil
		}
		entry := Entry{Key: item.KeyCopy(nil), Expires: item.ExpiresAt(), kind: item.UserMeta(), size: item.EstimatedSize()}
		if values && entry.kind != chunk {
			if entry.Value, err = item.ValueCopy(nil); err != nil {
				return nil, nil, err
			}
		}
		size += len(entry.Value)
		page = append(page, entry)
	}
	return page, nil, nil
}
