package kv

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/dgraph-io/badger/v4"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
)

// tornKey exists while a commit is partly written, and holds the version before it.
var tornKey = []byte("\x00torn")

// A transaction of Badger's may fill 15% of a memtable, counting about 100 bytes
// for each entry. This stays below that, with room for one more chunk.
const (
	txnBytes   = memtableBytes*15/100 - chunkBytes - 64<<10
	entryBytes = 128
)

// output writes one commit as however many transactions it needs. The first of
// several sets tornKey and the last deletes it, so the next Open can tell a
// commit that was cut short, and take it back.
type output struct {
	db     *DB
	before uint64
	txn    *badger.Txn
	size   int
	torn   bool
	err    error
}

func (db *DB) newOutput(before uint64) *output {
	return &output{db: db, before: before, txn: db.badger.NewTransactionAt(db.written, true)}
}

func (o *output) add(w write) {
	if o.size >= txnBytes {
		if !o.torn {
			o.torn = true
			o.put(write{Entry: Entry{Key: tornKey, Value: binary.BigEndian.AppendUint64(nil, o.before)}})
		}
		o.flush()
		o.txn, o.size = o.db.badger.NewTransactionAt(o.db.written, true), 0
	}
	o.put(w)
}

func (o *output) put(w write) {
	if o.err == nil {
		o.err = w.apply(o.txn)
		o.size += entryBytes + len(w.Key) + len(w.Value)
	}
}

func (o *output) flush() {
	o.put(write{Entry: Entry{Key: []byte(files.VersionKey), kind: placeholder}})
	if o.err != nil {
		return
	}
	o.db.written++
	if o.err = o.txn.CommitAt(o.db.written, nil); o.err == nil {
		o.err = o.db.wal.sync()
	}
}

func (o *output) finish() error {
	if o.torn {
		o.put(write{Entry: Entry{Key: tornKey}, deleted: true})
	}
	o.flush()
	return o.err
}

// undoTorn gives each key that a cut-short commit wrote its earlier value again.
// Those values are still there, since compaction keeps all from the last whole
// commit on. It may itself be cut short, and repeated.
func (db *DB) undoTorn() error {
	now := db.viewAt(db.written)
	mark, err := now.Get(tornKey)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	before := db.viewAt(binary.BigEndian.Uint64(mark))
	keys, err := now.writtenSince(before.version)
	if err != nil {
		return err
	}
	// Nothing else uses the database yet, so the reads inside this change can't wait for it.
	return db.change(func() error {
		out := db.newOutput(before.version)
		out.torn = true
		for _, key := range keys {
			old, err := before.entry(key)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			old.Key = key
			out.add(write{Entry: old, deleted: err != nil})
		}
		return out.finish()
	})
}

func (v *View) writtenSince(version uint64) (keys [][]byte, err error) {
	err = v.db.read(v.version, &question{after: version}, func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{AllVersions: true, SinceTs: version})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			key := it.Item().Key()
			if !bytes.Equal(key, tornKey) && (keys == nil || !bytes.Equal(key, keys[len(keys)-1])) {
				keys = append(keys, bytes.Clone(key))
			}
		}
		return nil
	})
	return keys, err
}
