package badger

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
)

// smallRecord is about the size of the records of an object, a user or a row of the ledger.
const smallRecord = 256

// PutObject implements [store.Objects]. The bytes go to a file, on the caller's
// goroutine: removing a file frees its space at once, and a full disk is an error.
func (s *Store) PutObject(ctx context.Context, id string, data []byte) error {
	if err := store.CheckObject(id, data); err != nil {
		return err
	}
	s.files.RLock()
	defer s.files.RUnlock()
	if err := s.renewSource(ctx, id); err != nil {
		return err
	}
	held, err := s.Object(ctx, id)
	if err != nil || !bytes.Equal(held, data) {
		if err := s.writeImage(ctx, id, data); err != nil {
			return err
		}
	}
	err = s.write(ctx, smallRecord, func(tx *kv.Tx) error {
		o, err := getObject(tx, id)
		if err != nil {
			return err
		}
		o.used = max(o.used, time.Now().UnixNano())
		return setStored(tx, o, true, int64(len(data)))
	})
	if err != nil {
		return err
	}
	return s.countObjects()
}

// renewSource begins anew the time for which a derived object's source has been uncited.
func (s *Store) renewSource(ctx context.Context, id string) error {
	source := store.SourceOf(id)
	if source == "" {
		return nil
	}
	return s.write(ctx, smallRecord, func(tx *kv.Tx) error {
		o, err := getObject(tx, source)
		if err != nil && !missing(err) {
			return err
		}
		if !o.stored {
			return store.ErrObjectGone
		}
		o.used = max(o.used, time.Now().UnixNano())
		o.put(tx)
		return nil
	})
}

func (s *Store) writeImage(ctx context.Context, id string, data []byte) error {
	// The size counts the file too, so that the reserve is not spent on images.
	err := s.write(ctx, smallRecord+len(data), func(tx *kv.Tx) error {
		o, err := getObject(tx, id)
		if missing(err) {
			o.put(tx)
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.folder.write(s.folder.imagePath(id), data)
}

// setStored writes o in its new state, and keeps the totals.
func setStored(tx *kv.Tx, o object, stored bool, size int64) error {
	var count int64
	if stored {
		count++
	}
	if o.stored {
		count--
	}
	_, countErr := objectCount.add(tx, count)
	_, bytesErr := objectBytes.add(tx, size-o.size)
	o.stored, o.size = stored, size
	o.put(tx)
	return errors.Join(countErr, bytesErr)
}

// Object implements [store.Objects].
func (s *Store) Object(ctx context.Context, id string) ([]byte, error) {
	o, err := read(ctx, s, func(view *kv.View) (object, error) { return getObject(view, id) })
	if err != nil {
		return nil, err
	}
	if !o.stored {
		return nil, store.ErrNotFound
	}
	data, err := os.ReadFile(s.folder.imagePath(id))
	if absent(err) {
		return nil, store.ErrNotFound
	}
	return data, err
}
