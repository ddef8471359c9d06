package badger

import (
	"errors"
	"iter"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// source is a view, or a transaction with its own writes.
type source interface {
	Get(key []byte) ([]byte, error)
	Scan(prefix, from []byte) iter.Seq2[kv.Entry, error]
}

func missing(err error) bool { return errors.Is(err, store.ErrNotFound) }

// vacant returns taken if key has a value.
func vacant(from source, key []byte, taken error) error {
	_, err := from.Get(key)
	switch {
	case err == nil:
		return taken
	case missing(err):
		return nil
	}
	return err
}

// head is a published session. A root's also holds its tree's counts, so that a
// commit to a session without a parent reads and replaces one record.
type head struct {
	store.Head
	rootID     string
	externalID string
	// createdAt is in microseconds.
	createdAt int64
	ordinal   uint64
	// slot is the session's place in the active table, or 0.
	slot        uint64
	spent       int64
	descendants int64
}

func getHead(from source, key messages.Key) (*head, error) {
	value, err := from.Get(headKey(key))
	if err != nil {
		return nil, err
	}
	return decodeHead(key, value)
}

func decodeHead(key messages.Key, value []byte) (*head, error) {
	r := codec.Read(value)
	return &head{
		Head: store.Head{
			Key: key, ParentID: r.Text(), Epoch: r.Uint(), Seq: r.Uint(),
			Activity: store.Activity(r.Uint()), Summary: r.Bytes(),
		},
		rootID: r.Text(), externalID: r.Text(), createdAt: r.Int(), ordinal: r.Uint(),
		slot: r.Uint(), spent: r.Int(), descendants: r.Int(),
	}, r.Err()
}

func (h *head) put(tx *kv.Tx) {
	w := make(codec.Writer, 0, len(h.Summary)+len(h.ParentID)+len(h.rootID)+len(h.externalID)+48)
	w = w.Text(h.ParentID).Uint(h.Epoch).Uint(h.Seq).Uint(uint64(h.Activity)).Bytes(h.Summary)
	w = w.Text(h.rootID).Text(h.externalID).Int(h.createdAt).Uint(h.ordinal)
	tx.SetHot(headKey(h.Key), w.Uint(h.slot).Int(h.spent).Int(h.descendants))
}

// root returns the head that holds the counts of h's tree, which may be h.
func (h *head) root(from source) (*head, error) {
	if h.rootID == "" {
		return h, nil
	}
	return getHead(from, h.Key.Sibling(h.rootID))
}

// object is what the database knows of an image file. The record comes before
// the file and goes after it, so no kill leaves a file that nothing knows of.
type object struct {
	id string
	// stored says that the file is whole, and may be cited.
	stored bool
	size   int64
	// citers counts the sessions that cite it.
	citers int64
	// used is when it was last put or let go of, in nanoseconds.
	used int64
}

func getObject(from source, id string) (object, error) {
	value, err := from.Get(objectKey(id))
	if err != nil {
		return object{id: id}, err
	}
	return decodeObject(id, value)
}

func decodeObject(id string, value []byte) (object, error) {
	r := codec.Read(value)
	return object{id: id, stored: r.Uint() == 1, size: r.Int(), citers: r.Int(), used: r.Int()}, r.Err()
}

func (o object) put(tx *kv.Tx) {
	var stored uint64
	if o.stored {
		stored = 1
	}
	tx.Set(objectKey(o.id), codec.Writer{}.Uint(stored).Int(o.size).Int(o.citers).Int(o.used))
	if o.citers == 0 {
		tx.Set(uncitedKey(o.id), nil)
	}
}

func decodeCitation(value []byte) (store.Citation, error) {
	r := codec.Read(value)
	return store.Citation{Delta: int(r.Int()), Ref: r.Ref()}, r.Err()
}

func decodeReceipt(key store.ReceiptKey, value []byte) (store.Receipt, error) {
	r := codec.Read(value)
	return store.Receipt{Key: key, Digest: r.Bytes(), Answer: r.Bytes()}, r.Err()
}

func putReceipt(tx *kv.Tx, r store.Receipt, expires time.Time) {
	value := make(codec.Writer, 0, len(r.Digest)+len(r.Answer)+8).Bytes(r.Digest).Bytes(r.Answer)
	tx.Put(kv.Entry{Key: receiptKey(r.Key), Value: value, Expires: uint64(expires.Unix())})
}

// counter is a number that the store keeps about itself.
type counter byte

const (
	// ordinals numbers creations and deletions.
	ordinals counter = iota
	objectCount
	objectBytes
	// deadBytes is what purges have deleted and compaction may not have freed.
	deadBytes
)

func (c counter) key() []byte { return []byte{counterTable, byte(c)} }

func (c counter) get(from source) (int64, error) { return getNumber(from, c.key()) }

func (c counter) add(tx *kv.Tx, delta int64) (int64, error) {
	n, err := c.get(tx)
	tx.Set(c.key(), number(n+delta))
	return n + delta, err
}

func number(n int64) []byte { return codec.Writer{}.Int(n) }

// getNumber returns 0 for a key that has no value.
func getNumber(from source, key []byte) (int64, error) {
	value, err := from.Get(key)
	if missing(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	r := codec.Read(value)
	return r.Int(), r.Err()
}
