package badger

import (
	"context"
	"fmt"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/internal/store/format1"
	"troupe/messages"
)

// upgrade brings a folder of an earlier format up to date. The FORMAT file changes first, so
// that no earlier version opens a folder that is partly migrated, and the database
// says last that the migration is complete. Until then each start carries it on.
func (s *Store) upgrade(ctx context.Context) error {
	format, err := read(ctx, s, func(view *kv.View) (int64, error) { return getNumber(view, table(formatTable)) })
	if err != nil || format == Format {
		return err
	}
	// Format 1 stored no number. What format 2 stored is read as it is.
	if format == 0 {
		err = s.convertFormat1(ctx)
	} else {
		err = s.folder.markFormat(s.reserve.Full())
	}
	if err != nil {
		return err
	}
	return s.write(ctx, upkeep, func(tx *kv.Tx) error {
		tx.Set(table(formatTable), number(Format))
		return nil
	})
}

func (s *Store) convertFormat1(ctx context.Context) error {
	// A damaged folder is left as the earlier version wrote it.
	if damage, err := s.db.Check(ctx); err != nil {
		return err
	} else if len(damage) > 0 {
		return damage[0]
	}
	if err := s.folder.markFormat(s.reserve.Full()); err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("migrating to format %d, which the next start carries on with: %w", Format, err)
	}
	return s.eraseEverythingDeleted(ctx)
}

// migrate reads all contents once, in order. Each session is migrated by one atomic
// write, after which it is no longer pending, so nothing is counted twice.
func (s *Store) migrate(ctx context.Context) error {
	m := &migration{batch: batch{store: s}}
	pending := 0
	for h, err := range s.All(ctx) {
		if err != nil {
			return err
		}
		if format1.Pending(&h) {
			pending++
		}
	}
	if pending > 0 {
		m.progress = format1.Begin(s.log, pending)
	}
	for entry, err := range s.walk(ctx, contentTable) {
		if err == nil {
			err = m.visit(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	if err := m.endSession(ctx); err != nil {
		return err
	}
	if err := m.flush(ctx); err != nil {
		return err
	}
	if pending > 0 {
		m.progress.End()
	}
	return nil
}

type migration struct {
	batch
	progress *format1.Progress
	// key is the session whose contents are being read. Its tally is nil unless it is pending.
	key   messages.Key
	tally *format1.Tally
}

func (m *migration) visit(ctx context.Context, entry kv.Entry) error {
	key, name, rest := splitContent(entry.Key)
	if key != m.key {
		if err := m.beginSession(ctx, key); err != nil {
			return err
		}
	}
	switch {
	case name == receiptPart:
		return m.receipt(ctx, store.ReceiptKey{Session: key, Route: rest.Text(), RPCID: rest.Text()}, entry)
	case m.tally == nil:
	case name == eventPart:
		r := codec.Read(entry.Value)
		m.tally.Add(r.Events())
		return r.Err()
	case name == citationPart:
		citation, err := decodeCitation(entry.Value)
		m.tally.Bytes += store.AttachmentBytes(citation.Ref)
		return err
	}
	return nil
}

func (m *migration) receipt(ctx context.Context, key store.ReceiptKey, entry kv.Entry) error {
	old, err := decodeReceipt(key, entry.Value)
	if err != nil {
		return err
	}
	receipt := format1.Receipt(old)
	if receipt.Key == key {
		return nil
	}
	return m.add(ctx, upkeep, func(tx *kv.Tx) error {
		tx.Delete(entry.Key)
		putReceipt(tx, receipt, expiry(entry))
		return nil
	})
}

func (m *migration) beginSession(ctx context.Context, key messages.Key) error {
	if err := m.endSession(ctx); err != nil {
		return err
	}
	m.key, m.tally = key, nil
	h, err := m.store.Head(ctx, key)
	if missing(err) {
		return nil
	}
	if err == nil && format1.Pending(&h) {
		m.tally = &format1.Tally{}
	}
	return err
}

func (m *migration) endSession(ctx context.Context) error {
	if m.tally == nil {
		return nil
	}
	key, tally := m.key, m.tally
	m.progress.Add(1)
	return m.add(ctx, upkeep, func(tx *kv.Tx) error {
		h, err := getHead(tx, key)
		if err != nil {
			return err
		}
		was := *h
		h.Bytes, h.UpdatedAt = tally.Bytes, format1.UpdatedAt(&h.Head)
		if err := m.store.charge(tx, key.Tenant, store.NoUser, tally.Usage...); err != nil {
			return err
		}
		return m.store.publish(tx, &was, h)
	})
}
