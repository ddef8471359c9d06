package badger

import (
	"context"
	"encoding/base64"
	"iter"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/messages"
)

// Head implements [store.Index].
func (s *Store) Head(ctx context.Context, key messages.Key) (store.Head, error) {
	return read(ctx, s, func(view *kv.View) (store.Head, error) { return publicHead(view, key) })
}

func publicHead(view *kv.View, key messages.Key) (store.Head, error) {
	h, err := getHead(view, key)
	if err != nil {
		return store.Head{}, err
	}
	return h.Head, nil
}

// External implements [store.Index].
func (s *Store) External(ctx context.Context, tenant, externalID string) (store.Head, error) {
	return read(ctx, s, func(view *kv.View) (store.Head, error) {
		id, err := view.Get(externalKey(tenant, externalID))
		if err != nil {
			return store.Head{}, err
		}
		return publicHead(view, messages.Key{Tenant: tenant, ID: string(id)})
	})
}

// List implements [store.Index]. A cursor is the rank of the next page's first session.
func (s *Store) List(ctx context.Context, tenant, cursor string, limit int) (heads []store.Head, next string, err error) {
	from, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || (cursor != "" && len(from) != rankBytes) {
		return nil, "", store.ErrCursor
	}
	next, err = read(ctx, s, func(view *kv.View) (string, error) {
		for entry, err := range view.Scan(listPrefix(tenant), from) {
			if err != nil {
				return "", err
			}
			if len(heads) >= limit {
				return base64.RawURLEncoding.EncodeToString(entry.Key[len(entry.Key)-rankBytes:]), nil
			}
			h, err := publicHead(view, messages.Key{Tenant: tenant, ID: string(entry.Value)})
			if err != nil {
				return "", err
			}
			heads = append(heads, h)
		}
		return "", nil
	})
	return heads, next, err
}

// Children implements [store.Index].
func (s *Store) Children(ctx context.Context, key messages.Key) ([]store.Head, error) {
	return read(ctx, s, func(view *kv.View) (heads []store.Head, err error) {
		found, err := children(view, key)
		for _, h := range found {
			heads = append(heads, h.Head)
		}
		return heads, err
	})
}

func children(from source, parent messages.Key) (heads []*head, err error) {
	for entry, err := range from.Scan(childPrefix(parent), nil) {
		if err != nil {
			return nil, err
		}
		h, err := getHead(from, parent.Sibling(string(entry.Value)))
		if err != nil {
			return nil, err
		}
		heads = append(heads, h)
	}
	return heads, nil
}

// Active implements [store.Index]. It takes all the keys at once, since a session
// that changes its slot meanwhile would otherwise come twice.
func (s *Store) Active(ctx context.Context, tenant string) iter.Seq2[store.Head, error] {
	return func(yield func(store.Head, error) bool) {
		keys, err := read(ctx, s, func(view *kv.View) ([]messages.Key, error) { return activeKeys(view, tenant) })
		if err != nil {
			yield(store.Head{}, err)
			return
		}
		for _, key := range keys {
			h, err := s.Head(ctx, key)
			if missing(err) || (err == nil && h.Activity == store.Resting) {
				continue
			}
			if !yield(h, err) || err != nil {
				return
			}
		}
	}
}

func activeKeys(view *kv.View, tenant string) (keys []messages.Key, err error) {
	prefix := table(activeTable)
	if tenant != "" {
		prefix = prefix.Text(tenant)
	}
	for entry, err := range view.Scan(prefix, nil) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, messages.Key{Tenant: fields(entry.Key).Text(), ID: string(entry.Value)})
	}
	return keys, nil
}

// All implements [store.Index].
func (s *Store) All(ctx context.Context) iter.Seq2[store.Head, error] {
	return func(yield func(store.Head, error) bool) {
		for entry, err := range s.walk(ctx, headTable) {
			h := &head{}
			if err == nil {
				h, err = decodeHead(fields(entry.Key).Key(), entry.Value)
			}
			if !yield(h.Head, err) || err != nil {
				return
			}
		}
	}
}

// walk yields a table's entries, each page from the latest state, so that a slow
// loop does not hold back compaction.
func (s *Store) walk(ctx context.Context, name byte) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		for from := []byte(nil); ; {
			page, err := s.page(ctx, name, from)
			if err != nil {
				yield(kv.Entry{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			from = successor(page[len(page)-1].Key)
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// page returns the first few entries of a table, from a place on.
func (s *Store) page(ctx context.Context, name byte, from []byte) ([]kv.Entry, error) {
	const maxEntries, maxBytes = 224, 1 << 20
	return read(ctx, s, func(view *kv.View) (page []kv.Entry, err error) {
		size := 0
		for entry, err := range view.Scan(table(name), from) {
			page, size = append(page, entry), size+len(entry.Value)
			if err != nil || len(page) == maxEntries || size >= maxBytes {
				return page, err
			}
		}
		return page, nil
	})
}

// Citation implements [store.Index].
func (s *Store) Citation(ctx context.Context, key messages.Key, attachmentID string) (messages.Ref, error) {
	return read(ctx, s, func(view *kv.View) (messages.Ref, error) {
		if _, err := view.Get(headKey(key)); err != nil {
			return messages.Ref{}, err
		}
		citation, err := getCitation(view, citationKey(key, attachmentID))
		return citation.Ref, err
	})
}
