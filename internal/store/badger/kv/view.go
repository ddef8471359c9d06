package kv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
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
	// placeholder is no entry at all to readers. See [DB.Drop].
	placeholder
)

var errChunkMissing = fmt.Errorf("%w: a part of a large value is missing", store.ErrDamaged)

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
	version uint64
}

// View is the database as one commit left it.
type View struct {
	db      *DB
	version uint64
}

// View returns the latest synced state, which stays until it is released.
func (db *DB) View() *View {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.pinned[db.visible]++
	return db.viewAt(db.visible)
}

func (db *DB) viewAt(version uint64) *View {
	return &View{db: db, version: version}
}

// Release lets compaction drop what only this view could see.
func (v *View) Release() {
	v.db.mu.Lock()
	defer v.db.mu.Unlock()
	if v.db.pinned[v.version]--; v.db.pinned[v.version] == 0 {
		delete(v.db.pinned, v.version)
	}
}

// Get returns the value of key, or store.ErrNotFound.
func (v *View) Get(key []byte) ([]byte, error) {
	entry, err := v.entry(key)
	if err != nil {
		return nil, err
	}
	return v.value(entry)
}

func (v *View) entry(key []byte) (entry Entry, err error) {
	asked := &question{span: files.Span{From: key, Through: key}, single: true}
	err = v.db.read(v.version, asked, func(txn *badger.Txn) error {
		item, err := txn.Get(key)
		if errors.Is(err, badger.ErrKeyNotFound) || (err == nil && item.UserMeta() == placeholder) {
			return store.ErrNotFound
		}
		if err != nil {
			return err
		}
		asked.after, asked.found = item.Version(), true
		entry = Entry{Key: key, Expires: item.ExpiresAt(), kind: item.UserMeta(), version: item.Version()}
		entry.Value, err = item.ValueCopy(nil)
		return err
	})
	return entry, err
}

func (v *View) value(entry Entry) ([]byte, error) {
	if entry.kind != chunked {
		return entry.Value, nil
	}
	value := make([]byte, binary.BigEndian.Uint32(entry.Value))
	for offset := 0; offset < len(value); offset += chunkBytes {
		part, err := v.entry(chunkKey(entry.Key, offset))
		if errors.Is(err, store.ErrNotFound) {
			return nil, errChunkMissing
		}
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
	return v.scan(scan{prefix: prefix, values: true, guarded: true}, from)
}

// Seek is Scan for a caller that expects to stop at the first entry. It reads no others ahead of that.
func (v *View) Seek(prefix, from []byte) iter.Seq2[Entry, error] {
	return v.scan(scan{prefix: prefix, values: true, guarded: true, firstPage: 1}, from)
}

// ScanNumbered is Scan for entries that never change, where the caller can tell if
// one is missing. It passes over damage, which may well have hit only other keys.
func (v *View) ScanNumbered(prefix, from []byte) iter.Seq2[Entry, error] {
	return v.scan(scan{prefix: prefix, values: true}, from)
}

type scan struct {
	prefix          []byte
	values, guarded bool
	// firstPage is how many entries to read at first, or 0 for the usual number.
	firstPage int
}

func (v *View) scan(s scan, from []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for entry, err := range v.pages(s, from) {
			if entry.kind == chunk {
				continue
			}
			if err == nil {
				entry.Value, err = v.value(entry)
			}
			if errors.Is(err, errChunkMissing) && v.db.remains != nil {
				continue
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// Keys yields everything that must be deleted to clear prefix, without values.
func (v *View) Keys(prefix []byte) iter.Seq2[Entry, error] {
	return v.pages(scan{prefix: prefix, guarded: true}, nil)
}

// Size is about how much disk the entry takes.
func (e Entry) Size() int64 { return e.size }

// pages reads ahead a little at first and more as the loop goes on, and holds
// nothing of Badger's while the loop's body runs.
func (v *View) pages(s scan, from []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		next := slices.Concat(s.prefix, from)
		for limit := cmp.Or(s.firstPage, 32); ; limit = min(2*limit, 1024) {
			page, more, err := v.page(s, next, limit)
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

func (v *View) page(s scan, from []byte, limit int) (page []Entry, next []byte, err error) {
	var asked *question
	if s.guarded {
		asked = &question{span: files.Span{From: from, Through: under(s.prefix).Through}}
	}
	err = v.db.read(v.version, asked, func(txn *badger.Txn) (err error) {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: s.prefix})
		defer it.Close()
		it.Seek(from)
		page, next, err = fill(it, limit, s.values)
		if s.guarded && next != nil {
			asked.span.Through = next
		}
		return err
	})
	return page, next, err
}

func fill(it *badger.Iterator, limit int, values bool) (page []Entry, next []byte, err error) {
	for size := 0; it.Valid(); it.Next() {
		item := it.Item()
		if len(page) >= limit || size >= chunkBytes {
			return page, bytes.Clone(item.Key()), nil
		}
		if item.UserMeta() == placeholder {
			continue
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
