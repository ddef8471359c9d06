package badger

import (
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// getCitation returns a citation with its whole count in Delta.
func getCitation(from source, key []byte) (store.Citation, error) {
	value, err := from.Get(key)
	if err != nil {
		return store.Citation{}, err
	}
	return decodeCitation(value)
}

// cite changes how often a session cites an attachment, and returns what that adds
// to the session's bytes. The first reference stays.
func cite(tx *kv.Tx, session messages.Key, change store.Citation, now time.Time) (grown int64, _ error) {
	id := change.Ref.AttachmentID
	key := citationKey(session, id)
	citation, err := getCitation(tx, key)
	switch {
	case missing(err) && change.Delta <= 0:
		return 0, nil
	case missing(err):
		citation.Ref, grown, err = change.Ref, store.AttachmentBytes(change.Ref), hold(tx, id)
	}
	if err != nil {
		return 0, err
	}
	count := citation.Delta + change.Delta
	if count <= 0 {
		tx.Delete(key)
		return -store.AttachmentBytes(citation.Ref), release(tx, id, now)
	}
	tx.Set(key, codec.Writer{}.Int(int64(count)).Ref(citation.Ref))
	return grown, nil
}

// hold counts one more session that cites an object.
func hold(tx *kv.Tx, id string) error {
	o, err := getObject(tx, id)
	if err != nil && !missing(err) {
		return err
	}
	if !o.stored {
		return store.ErrObjectGone
	}
	if o.citers++; o.citers == 1 {
		tx.Delete(uncitedKey(id))
	}
	o.put(tx)
	return nil
}

// release counts one session fewer, which stopped citing the object at a time.
func release(tx *kv.Tx, id string, at time.Time) error {
	o, err := getObject(tx, id)
	if err != nil {
		return err
	}
	o.citers--
	o.used = max(o.used, at.UnixNano())
	o.put(tx)
	return nil
}

// erase deletes a key of a session that ended at a time, and releases what it cited.
func erase(tx *kv.Tx, key []byte, at time.Time) error {
	tx.Delete(key)
	if _, name, rest := splitContent(key); name == citationPart {
		return release(tx, rest.Text(), at)
	}
	return nil
}

// splitContent takes apart a key of the content table. For any other, name is 0.
func splitContent(key []byte) (session messages.Key, name byte, rest *codec.Reader) {
	if key[0] != contentTable {
		return session, 0, nil
	}
	rest = fields(key)
	return rest.Key(), byte(rest.Uint()), rest
}
