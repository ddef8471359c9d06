package kv

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store"
)

// ErrCommitFirst is for a scan that would miss the writes of earlier members.
// Commit those, and try again.
var ErrCommitFirst = errors.New("a scan needs the earlier writes committed")

// Tx gathers the writes of one commit, for several members in turn. It keeps the
// slices that it is given.
type Tx struct {
	view   *View
	writes []write
	// latest is the place in writes of each key's last write.
	latest map[string]int
	// kept is how many writes belong to earlier members.
	kept int
}

type write struct {
	Entry
	deleted bool
	hot     bool
	// replaces is the place of the key's previous write, or -1.
	replaces int
	replaced bool
}

// Begin starts a commit of about so many writes, on the latest state.
func (db *DB) Begin(writes int) *Tx {
	return &Tx{view: db.viewAt(db.written), writes: make([]write, 0, writes), latest: make(map[string]int, writes)}
}

// Get returns the value of key, with the writes so far, or store.ErrNotFound.
// The caller must not change it.
func (tx *Tx) Get(key []byte) ([]byte, error) {
	at, written := tx.latest[string(key)]
	if !written {
		if value, found := tx.view.db.recent.get(key); found {
			return value, nil
		}
		return tx.view.Get(key)
	}
	if tx.writes[at].deleted {
		return nil, store.ErrNotFound
	}
	return tx.writes[at].Value, nil
}

// Scan is [View.Scan] on the state before this member's writes.
func (tx *Tx) Scan(prefix, from []byte) iter.Seq2[Entry, error] {
	return tx.committed(tx.view.Scan(prefix, from))
}

// Keys is [View.Keys] on the state before this member's writes.
func (tx *Tx) Keys(prefix []byte) iter.Seq2[Entry, error] { return tx.committed(tx.view.Keys(prefix)) }

func (tx *Tx) committed(scan iter.Seq2[Entry, error]) iter.Seq2[Entry, error] {
	if tx.kept > 0 {
		return func(yield func(Entry, error) bool) { yield(Entry{}, ErrCommitFirst) }
	}
	return scan
}

// Set gives key a value.
func (tx *Tx) Set(key, value []byte) { tx.Put(Entry{Key: key, Value: value}) }

// SetHot is Set for a key that a commit will soon read again.
func (tx *Tx) SetHot(key, value []byte) {
	tx.add(write{Entry: Entry{Key: key, Value: value}, hot: true})
}

// Put writes an entry.
func (tx *Tx) Put(entry Entry) {
	entry.kind = whole
	tx.add(write{Entry: entry})
}

// Delete removes key.
func (tx *Tx) Delete(key []byte) { tx.add(write{Entry: Entry{Key: key}, deleted: true}) }

func (tx *Tx) add(w write) {
	w.replaces = -1
	if at, written := tx.latest[string(w.Key)]; written {
		w.replaces, tx.writes[at].replaced = at, true
	}
	tx.latest[string(w.Key)] = len(tx.writes)
	tx.writes = append(tx.writes, w)
}

// Member runs apply, and takes back its writes if it fails.
func (tx *Tx) Member(apply func(*Tx) error) error {
	err := apply(tx)
	if err == nil {
		tx.kept = len(tx.writes)
		return nil
	}
	for _, w := range slices.Backward(tx.writes[tx.kept:]) {
		if w.replaces < 0 {
			delete(tx.latest, string(w.Key))
		} else {
			tx.latest[string(w.Key)], tx.writes[w.replaces].replaced = w.replaces, false
		}
	}
	tx.writes = tx.writes[:tx.kept]
	return err
}

// Commit writes tx and syncs it.
func (db *DB) Commit(tx *Tx) error {
	if len(tx.writes) == 0 {
		return db.Err()
	}
	return db.change(func() error {
		out := db.newOutput(db.written)
		for _, w := range tx.writes {
			if !w.replaced {
				db.recent.note(w)
				out.addChunked(w)
			}
		}
		return out.finish()
	})
}

func (o *output) addChunked(w write) {
	if value := w.Value; len(value) > chunkBytes {
		for offset := 0; offset < len(value); offset += chunkBytes {
			part := value[offset:min(offset+chunkBytes, len(value))]
			o.add(write{Entry: Entry{Key: chunkKey(w.Key, offset), Value: part, Expires: w.Expires, kind: chunk}})
		}
		w.Value, w.kind = binary.BigEndian.AppendUint32(nil, uint32(len(value))), chunked
	}
	o.add(w)
}

func (w write) apply(txn *badger.Txn) error {
	if w.deleted {
		return txn.Delete(w.Key)
	}
	return txn.SetEntry(&badger.Entry{Key: w.Key, Value: w.Value, ExpiresAt: w.Expires, UserMeta: w.kind})
}
