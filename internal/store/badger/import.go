package badger

import (
	"context"
	"errors"
	"iter"
	"os"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/format1"
)

// dataTables is every table that says anything of the data. A floor holds for an empty queue too.
var dataTables = []byte{
	activeTable, childTable, deletedTable, externalTable, forkTable, headTable,
	listTable, counterTable, objectTable, purgeTable, contentTable, uncitedTable, eraseTable,
	agentTable, storedTable, costTable, derivedTable, usageTable, userListTable,
	updatedTable, userNameTable, parkedTable, waitTable, waitCountTable, userTable, wakeTable, forgottenTable,
}

// Import implements [store.Backups]. A mark stands in the database from its first
// write to its last, and whoever finds the mark empties the store.
func (s *Store) Import(ctx context.Context, items iter.Seq2[store.Item, error]) error {
	if err := s.write(ctx, 1, beginImport); err != nil {
		return err
	}
	err := s.load(ctx, items)
	if err != nil {
		err = errors.Join(err, s.await(context.WithoutCancel(ctx), &write{alone: s.undoImport}))
	}
	return errors.Join(err, s.measure())
}

func beginImport(tx *kv.Tx) error {
	for _, name := range append([]byte{importTable}, dataTables...) {
		for _, err := range tx.Scan(table(name), nil) {
			if err != nil {
				return err
			}
			return store.ErrNotEmpty
		}
	}
	tx.Set(table(importTable), nil)
	return nil
}

func (s *Store) load(ctx context.Context, items iter.Seq2[store.Item, error]) error {
	b, old := &batch{store: s}, false
	for item, err := range items {
		if session, ok := item.(store.Session); ok {
			old = old || format1.Pending(&session.Head)
		}
		if err == nil {
			err = s.loadItem(ctx, b, item)
		}
		if err != nil {
			return err
		}
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	if old {
		if err := s.migrate(ctx); err != nil {
			return err
		}
	}
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		tx.Delete(table(importTable))
		return nil
	})
}

func (s *Store) loadItem(ctx context.Context, b *batch, item store.Item) error {
	var c store.Commit
	step := func(tx *kv.Tx) error {
		// The session's head has its bytes already.
		_, err := putContents(tx, &c)
		return err
	}
	// Each case fills in as much of c as tells the step's size.
	switch item := item.(type) {
	case store.Object:
		return s.PutObject(ctx, item.ID, item.Data)
	case store.Events:
		c.Key, c.Events = item.Key, item.Records
	case store.Snapshot:
		c.Key, c.Snapshot = item.Key, append([]byte{}, item.Data...)
	case store.Cited:
		c.Key, c.Citations = item.Key, []store.Citation{item.Citation}
	case store.Session:
		c.Summary = item.Summary
		step = func(tx *kv.Tx) error { return s.loadSession(tx, item) }
	case store.Answered:
		c.Receipts = []store.Receipt{item.Receipt}
		step = func(tx *kv.Tx) error { putReceipt(tx, format1.Receipt(item.Receipt), item.Expires); return nil }
	case store.Deleted:
		step = func(tx *kv.Tx) error { putDeleted(tx, item.Key, item.Expires); return nil }
	case store.User:
		step = func(tx *kv.Tx) error { putUser(tx, item); return nil }
	case store.Agent:
		c.Summary = item.Definition
		step = func(tx *kv.Tx) error { return s.putAgent(tx, item) }
	case store.Charged:
		step = func(tx *kv.Tx) error { return s.charge(tx, item.Tenant, item.UserID, item.Usage) }
	}
	return b.add(ctx, c.Size(), step)
}

func (s *Store) loadSession(tx *kv.Tx, item store.Session) error {
	h := &head{Head: item.Head, rootID: item.RootID, externalID: item.ExternalID, spent: item.Spent, descendants: item.Descendants}
	highest, err := ordinals.get(tx)
	if err != nil {
		return err
	}
	tx.Set(ordinals.key(), number(max(highest, int64(h.Ordinal))))
	if err := enrol(tx, h); err != nil {
		return err
	}
	return s.publish(tx, &head{}, h)
}

// undoImport empties the store if an import has begun and not ended.
func (s *Store) undoImport() error {
	if _, err := s.db.Begin(0).Get(table(importTable)); missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	s.log.Warn().Msg("removing what an unfinished restore had written")
	if err := errors.Join(os.RemoveAll(s.folder.path(imagesDir)), s.folder.prepare()); err != nil {
		return err
	}
	var prefixes [][]byte
	for _, name := range dataTables {
		prefixes = append(prefixes, table(name))
	}
	if err := s.db.Drop(prefixes); err != nil {
		return err
	}
	s.slots = slots{}
	tx := s.db.Begin(0)
	tx.Delete(table(importTable))
	s.costs.days.Clear()
	return errors.Join(s.stored.load(tx), s.db.Commit(tx))
}
