package badger

import (
	"context"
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

// indexedHead returns the session that an entry of an index names.
func indexedHead(view *kv.View, tenant string, entry kv.Entry) (store.Head, error) {
	return publicHead(view, messages.Key{Tenant: tenant, ID: string(entry.Value)})
}

// List implements [store.Index].
func (s *Store) List(ctx context.Context, q store.Query) ([]store.Head, string, error) {
	from, err := q.From()
	if err != nil {
		return nil, "", err
	}
	heads, err := read(ctx, s, func(view *kv.View) (heads []store.Head, err error) {
		for entry, err := range view.Scan(listPrefix(q), reversed(nil, from)) {
			if err != nil || len(heads) > q.Limit {
				return heads, err
			}
			h, err := indexedHead(view, q.Tenant, entry)
			if err != nil {
				return nil, err
			}
			heads = append(heads, h)
		}
		return heads, nil
	})
	heads, next := q.Page(heads)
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

// Active implements [store.Index].
func (s *Store) Active(ctx context.Context, tenant string) iter.Seq2[store.Head, error] {
	wanted := func(activity store.Activity) bool { return activity != store.Resting }
	return s.byActivity(ctx, wanted, table(activeTable).Text(tenant), table(parkedTable).Text(tenant))
}

// Unfinished implements [store.Index].
func (s *Store) Unfinished(ctx context.Context) iter.Seq2[store.Head, error] {
	return s.byActivity(ctx, func(activity store.Activity) bool { return activity == store.Unfinished }, table(activeTable))
}

// byActivity takes all the keys under the prefixes at once, since a session that
// changes its place meanwhile would otherwise come twice. It passes over a session
// whose head is damaged, which must not keep the others from their work.
func (s *Store) byActivity(ctx context.Context, wanted func(store.Activity) bool, prefixes ...[]byte) iter.Seq2[store.Head, error] {
	return func(yield func(store.Head, error) bool) {
		keys, err := read(ctx, s, func(view *kv.View) ([]messages.Key, error) { return indexedKeys(view, prefixes) })
		if err != nil {
			yield(store.Head{}, err)
			return
		}
		for _, key := range keys {
			h, err := s.Head(ctx, key)
			if missing(err) || isDamage(err) || (err == nil && !wanted(h.Activity)) {
				continue
			}
			if !yield(h, err) || err != nil {
				return
			}
		}
	}
}

func indexedKeys(view *kv.View, prefixes [][]byte) (keys []messages.Key, err error) {
	for _, prefix := range prefixes {
		for entry, err := range view.Scan(prefix, nil) {
			if err != nil {
				return nil, err
			}
			keys = append(keys, messages.Key{Tenant: fields(entry.Key).Text(), ID: string(entry.Value)})
		}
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
	return store.Paged(func(from *[]byte) ([]kv.Entry, bool, error) {
		page, err := s.page(ctx, name, *from)
		if len(page) > 0 {
			*from = successor(page[len(page)-1].Key, 1)
		}
		return page, len(page) > 0, err
	})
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
