package badger

import (
	"cmp"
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

func isDamage(err error) bool { return errors.Is(err, store.ErrDamaged) }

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
	r, h := codec.Read(value), &head{}
	h.Key, h.ParentID, h.Epoch, h.Seq = key, r.Text(), r.Uint(), r.Uint()
	h.Activity, h.Summary, h.rootID, h.externalID = store.Activity(r.Uint()), r.Compressed(), r.Text(), r.Text()
	h.CreatedAt, h.Ordinal, h.slot, h.spent, h.descendants = r.Time(), r.Uint(), r.Uint(), r.Int(), r.Int()
	h.ReadFormat2(r)
	return h, r.Err()
}

func (h *head) put(tx *kv.Tx) {
	summary := codec.Compress(h.Summary)
	w := make(codec.Writer, 0, len(summary)+len(h.ParentID)+len(h.rootID)+len(h.externalID)+len(h.WaitsFor)+80)
	w = w.Text(h.ParentID).Uint(h.Epoch).Uint(h.Seq).Uint(uint64(h.Activity)).Bytes(summary)
	w = w.Text(h.rootID).Text(h.externalID).Time(h.CreatedAt).Uint(h.Ordinal)
	tx.SetHot(headKey(h.Key), h.AppendFormat2(w.Uint(h.slot).Int(h.spent).Int(h.descendants)))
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
		tx.Set(o.listedAt(), nil)
	}
}

// listedAt is the key by which Collect finds an object that nothing cites.
func (o object) listedAt() []byte {
	if source := store.SourceOf(o.id); source != "" {
		return derivedPrefix(source).Text(o.id)
	}
	return uncitedKey(o.id)
}

// derivedFrom returns the objects that were made from source.
func derivedFrom(from source, source string) (objects []object, err error) {
	prefix := derivedPrefix(source)
	for entry, err := range from.Scan(prefix, nil) {
		if err != nil {
			return nil, err
		}
		o, err := getObject(from, codec.Read(entry.Key[len(prefix):]).Text())
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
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
	// openBatch is the batch of the erase table that takes new entries, or 0.
	openBatch
)

func (c counter) key() []byte { return []byte{counterTable, byte(c)} }

func (c counter) get(from source) (int64, error) { return getNumber(from, c.key()) }

func (c counter) add(tx *kv.Tx, delta int64) (int64, error) { return addNumber(tx, c.key(), delta) }

func addNumber(tx *kv.Tx, key []byte, delta int64) (int64, error) {
	n, err := getNumber(tx, key)
	tx.SetHot(key, number(n+delta))
	return n + delta, err
}

// numbersByName reads a table whose keys are one name and whose values are one number.
func numbersByName[N int | int64](from source, name byte) (map[string]N, error) {
	numbers := map[string]N{}
	for entry, err := range from.Scan(table(name), nil) {
		r := codec.Read(entry.Value)
		n := r.Int()
		if err != nil || r.Err() != nil {
			return numbers, cmp.Or(err, r.Err())
		}
		numbers[fields(entry.Key).Text()] = N(n)
	}
	return numbers, nil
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
