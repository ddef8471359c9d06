package badger

import (
	"context"
	"iter"
	"os"
	"slices"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// Export implements [store.Backups].
func (s *Store) Export(ctx context.Context) iter.Seq2[store.Item, error] {
	return store.Exporting(func(emit func(store.Item) error) error {
		e := &export{store: s, view: s.beginExport()}
		defer s.endExport(e.view)
		if err := e.each(ctx, e.count, objectTable, headTable); err != nil {
			return err
		}
		if err := emit(e.totals); err != nil {
			return err
		}
		if err := e.each(ctx, func(entry kv.Entry) error { return e.emitObjects(entry, emit) }, objectTable); err != nil {
			return err
		}
		return e.each(ctx, func(entry kv.Entry) error {
			item, err := e.item(entry)
			if err != nil || item == nil {
				return err
			}
			return emit(item)
		}, headTable, contentTable, deletedTable, userNameTable, forgottenTable, agentTable, usageTable)
	})
}

// beginExport returns a view whose images Collect leaves alone.
func (s *Store) beginExport() *kv.View {
	s.files.Lock()
	defer s.files.Unlock()
	view := s.db.View()
	s.exports[view] = struct{}{}
	return view
}

func (s *Store) endExport(view *kv.View) {
	s.files.Lock()
	defer s.files.Unlock()
	delete(s.exports, view)
	view.Release()
}

type export struct {
	store  *Store
	view   *kv.View
	totals store.Totals
	// published is the latest session that was found to have a head.
	published *messages.Key
}

func (e *export) each(ctx context.Context, visit func(kv.Entry) error, tables ...byte) error {
	for _, name := range tables {
		for entry, err := range e.view.Scan(table(name), nil) {
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				err = visit(entry)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *export) count(entry kv.Entry) error {
	if entry.Key[0] == objectTable {
		objects, err := e.objects(entry)
		e.totals.Objects += uint64(len(objects))
		return err
	}
	h, err := decodeHead(messages.Key{}, entry.Value)
	e.totals.Sessions++
	e.totals.Events += h.Seq
	return err
}

// item returns nil for an entry that is no part of an export.
func (e *export) item(entry kv.Entry) (store.Item, error) {
	switch entry.Key[0] {
	case headTable:
		h, err := decodeHead(fields(entry.Key).Key(), entry.Value)
		return store.Session{Head: h.Head, RootID: h.rootID, ExternalID: h.externalID, Spent: h.spent, Descendants: h.descendants}, err
	case userNameTable, forgottenTable:
		return decodeUser(entry)
	case agentTable:
		return decodeAgent(entry)
	case usageTable:
		return decodeCharged(entry)
	case deletedTable:
		return store.Deleted{Key: fields(entry.Key).Key(), Expires: expiry(entry)}, nil
	}
	return e.content(entry)
}

// objects returns an object and those derived from it, or none unless it is cited.
func (e *export) objects(entry kv.Entry) ([]object, error) {
	o, err := decodeObject(fields(entry.Key).Text(), entry.Value)
	if err != nil || o.citers == 0 {
		return nil, err
	}
	derived, err := derivedFrom(e.view, o.id)
	derived = slices.DeleteFunc(derived, func(o object) bool { return !o.stored })
	return append([]object{o}, derived...), err
}

func (e *export) emitObjects(entry kv.Entry, emit func(store.Item) error) error {
	objects, err := e.objects(entry)
	if err != nil {
		return err
	}
	for _, o := range objects {
		item, err := e.object(o)
		if err == nil {
			err = emit(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *export) object(o object) (store.Item, error) {
	data, err := os.ReadFile(e.store.folder.imagePath(o.id))
	if absent(err) && e.store.db.Err() == nil {
		// One lost image must not stand in the way of every backup.
		e.store.log.Warn().Str("attachment", o.id).Msg("an image's file is missing, so the backup has it empty")
		err = nil
	}
	return store.Object{ID: o.id, Data: data}, err
}

func (e *export) content(entry kv.Entry) (store.Item, error) {
	key, name, rest := splitContent(entry.Key)
	if wanted, err := e.wants(key); !wanted {
		return nil, err
	}
	switch name {
	case eventPart:
		r := codec.Read(entry.Value)
		return store.Events{Key: key, Records: r.Events()}, r.Err()
	case snapshotPart:
		data, err := codec.Expand(entry.Value)
		return store.Snapshot{Key: key, Data: data}, err
	case citationPart:
		citation, err := decodeCitation(entry.Value)
		return store.Cited{Key: key, Citation: citation}, err
	case receiptPart:
		receipt, err := decodeReceipt(store.ReceiptKey{Session: key, Route: rest.Text(), RPCID: rest.Text()}, entry.Value)
		return store.Answered{Receipt: receipt, Expires: expiry(entry)}, err
	}
	return nil, codec.ErrDamaged
}

// wants leaves out what is staged, or waits to be purged. The receipts of
// creations belong to no session.
func (e *export) wants(key messages.Key) (bool, error) {
	if key.ID == "" || (e.published != nil && *e.published == key) {
		return true, nil
	}
	_, err := e.view.Get(headKey(key))
	if missing(err) {
		return false, nil
	}
	e.published = &key
	return err == nil, err
}

func expiry(entry kv.Entry) time.Time { return time.Unix(int64(entry.Expires), 0) }
