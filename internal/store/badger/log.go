package badger

import (
	"context"
	"fmt"
	"iter"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// Append implements [store.Log].
func (s *Store) Append(c store.Commit, done func(spent int64, err error)) {
	if err := c.Check(); err != nil {
		done(0, err)
		return
	}
	var spent int64
	s.submit(&write{
		tenant: c.Key.Tenant,
		size:   c.Size(), urgent: c.Urgent,
		apply: func(tx *kv.Tx) (err error) {
			spent, err = s.append(tx, &c)
			return err
		},
		done: func(err error) { done(spent, err) },
	})
}

func (s *Store) append(tx *kv.Tx, c *store.Commit) (spent int64, err error) {
	h, err := getHead(tx, c.Key)
	if err != nil {
		return 0, err
	}
	if c.Epoch < h.Epoch || c.After != h.Seq {
		return 0, store.ErrFenced
	}
	was := *h
	return s.advance(tx, &was, h, c)
}

// advance writes a commit that has been accepted, and moves h past it. was is the
// head as the indexes have it.
func (s *Store) advance(tx *kv.Tx, was, h *head, c *store.Commit) (spent int64, err error) {
	root, err := h.root(tx)
	if err != nil {
		return 0, err
	}
	grown, err := putContents(tx, c)
	if err != nil {
		return 0, err
	}
	if err := s.charge(tx, c.Key.Tenant, h.UserID, c.Usage...); err != nil {
		return 0, err
	}
	if c.Refill {
		root.spent = 0
	}
	root.spent += c.Spend
	if root != h && (c.Refill || c.Spend != 0) {
		root.put(tx)
	}
	h.Epoch, h.Seq, h.Activity, h.Summary = c.Epoch, c.Last(), c.Activity, c.Summary
	h.Bytes, h.WakeAt = h.Bytes+grown, store.Truncate(c.WakeAt)
	if !c.UpdatedAt.IsZero() {
		h.UpdatedAt = store.Truncate(c.UpdatedAt)
	}
	if c.WaitsFor == "" {
		h.WaitingSince = time.Time{}
	} else if c.WaitsFor != h.WaitsFor {
		h.WaitingSince = h.UpdatedAt
	}
	h.WaitsFor = c.WaitsFor
	return root.spent, s.publish(tx, was, h)
}

// publish writes a head that has changed from was. It must be the last step of a
// write that can fail, since a change of slot can't be taken back.
func (s *Store) publish(tx *kv.Tx, was, h *head) error {
	if err := s.reindex(tx, was, h); err != nil {
		return err
	}
	s.slots.update(tx, h)
	h.put(tx)
	return nil
}

// putContents returns what the commit adds to its session's bytes.
func putContents(tx *kv.Tx, c *store.Commit) (grown int64, _ error) {
	for last, pack := range codec.Packs(c.Events) {
		tx.Set(part(c.Key, eventPart).Fixed(last), codec.Compress(pack))
	}
	if c.Snapshot != nil {
		tx.Set(part(c.Key, snapshotPart), codec.Compress(c.Snapshot))
	}
	for _, receipt := range c.Receipts {
		putReceipt(tx, receipt, time.Now().Add(store.ReceiptLife))
	}
	for _, citation := range c.Citations {
		size, err := cite(tx, c.Key, citation, time.Now())
		if err != nil {
			return 0, err
		}
		grown += size
	}
	return grown + store.EventBytes(c.Events), nil
}

// Events implements [store.Log].
func (s *Store) Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error) {
	return read(ctx, s, func(view *kv.View) ([]messages.Record, error) {
		h, err := getHead(view, key)
		if missing(err) {
			return nil, nil
		}
		if err != nil || after >= min(through, h.Seq) {
			return nil, err
		}
		page := codec.Page{After: after, Through: min(through, h.Seq), MaxBytes: maxBytes}
		prefix, from := part(key, eventPart), codec.Writer{}.Fixed(after+1)
		events, err := fillPage(page, view.ScanNumbered(prefix, from))
		if isDamage(err) {
			// The checked scan knows which file is at fault.
			return fillPage(page, view.Scan(prefix, from))
		}
		return events, err
	})
}

func fillPage(page codec.Page, packs iter.Seq2[kv.Entry, error]) ([]messages.Record, error) {
	for entry, err := range packs {
		if err == nil {
			err = page.Add(entry.Value)
		}
		if err != nil {
			return nil, err
		}
		if page.Full() {
			return page.Events, nil
		}
	}
	return nil, fmt.Errorf("%w: a log ends before its head does", store.ErrDamaged)
}

// Snapshot implements [store.Log].
func (s *Store) Snapshot(ctx context.Context, key messages.Key) ([]byte, error) {
	return read(ctx, s, func(view *kv.View) ([]byte, error) { return getSnapshot(view, key) })
}

func getSnapshot(view *kv.View, key messages.Key) ([]byte, error) {
	snapshot, err := view.Get(part(key, snapshotPart))
	if missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return codec.Expand(snapshot)
}

// Receipt implements [store.Log].
func (s *Store) Receipt(ctx context.Context, key store.ReceiptKey) (store.Receipt, error) {
	return read(ctx, s, func(view *kv.View) (store.Receipt, error) {
		value, err := view.Get(receiptKey(key))
		if err != nil {
			return store.Receipt{}, err
		}
		return decodeReceipt(key, value)
	})
}
