package postgres

import (
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// name is a string in a bytea column. As a plain string it would be sent as
// text, where the server reads a backslash as an escape.
type name string

// BytesValue implements pgtype.BytesValuer.
func (n name) BytesValue() ([]byte, error) { return append([]byte{}, n...), nil }

// ScanBytes implements pgtype.BytesScanner.
func (n *name) ScanBytes(b []byte) error {
	*n = name(b)
	return nil
}

// micros is a time in a bigint column.
type micros time.Time

// ScanInt64 implements pgtype.Int64Scanner.
func (m *micros) ScanInt64(n pgtype.Int8) error {
	*m = micros(codec.Time(n.Int64))
	return nil
}

// These mirror the composite types of the same names, field by field.
type (
	commitRow struct {
		Tenant, ID         name
		Epoch, After, Last int64
		Activity           int16
		Summary, Snapshot  []byte
		Refill             bool
		Spend              int64
		UpdatedAt          pgtype.Int8
		WakeAt             int64
		WaitsFor           name
		EventBytes         int64
		Packs              []packRow
		Citations          []citationRow
		Receipts           []receiptRow
		Usage              []usageRow
	}
	packRow struct {
		Last int64
		Pack []byte
	}
	citationRow struct {
		Object name
		Delta  int64
		Ref    []byte
		Bytes  int64
	}
	usageRow struct {
		Tenant                                  name
		Day, UserID                             int64
		Agent, Model                            name
		Input, Cached, CacheWrite, Output, Cost int64
	}
	receiptRow struct {
		Tenant, SessionID, Route, RPCID name
		Digest, Answer                  []byte
		LifeSeconds                     int64
	}
)

const receiptSeconds = int64(store.ReceiptLife / time.Second)

func newCommitRow(c *store.Commit) commitRow {
	row := commitRow{
		Tenant: name(c.Key.Tenant), ID: name(c.Key.ID),
		Epoch: int64(c.Epoch), After: int64(c.After), Last: int64(c.Last()), Activity: int16(c.Activity),
		Summary: c.Summary, Snapshot: c.Snapshot, Refill: c.Refill, Spend: c.Spend,
		UpdatedAt: pgtype.Int8{Int64: codec.Micros(c.UpdatedAt), Valid: !c.UpdatedAt.IsZero()},
		WakeAt:    codec.Micros(c.WakeAt), WaitsFor: name(c.WaitsFor),
		EventBytes: store.EventBytes(c.Events), Usage: newUsageRows(c.Key.Tenant, store.NoUser, c.Usage),
	}
	for last, pack := range codec.Packs(c.Events) {
		row.Packs = append(row.Packs, packRow{int64(last), pack})
	}
	for _, x := range c.Citations {
		row.Citations = append(row.Citations, citationRow{
			name(x.Ref.AttachmentID), int64(x.Delta), codec.Writer{}.Ref(x.Ref), store.AttachmentBytes(x.Ref),
		})
	}
	for _, r := range c.Receipts {
		row.Receipts = append(row.Receipts, receiptRow{
			name(r.Key.Session.Tenant), name(r.Key.Session.ID), name(r.Key.Route), name(r.Key.RPCID),
			r.Digest, r.Answer, receiptSeconds,
		})
	}
	return row
}

// newUsageRows needs no user for a commit: the server puts in the session's.
func newUsageRows(tenant string, user store.UserID, usage []store.Usage) (rows []usageRow) {
	for _, u := range usage {
		rows = append(rows, usageRow{
			name(tenant), int64(u.Day), int64(user), name(u.Agent), name(u.Model), u.Input, u.Cached, u.CacheWrite, u.Output, u.Cost,
		})
	}
	return rows
}

const headColumns = `tenant, id, parent_id, epoch, seq, activity, nullif(summary, ''),
	user_id, created_us, updated_us, ordinal, wake_us, waits_for, waiting_us, bytes`

func scanHead(row pgx.CollectableRow) (store.Head, error) { return scanHeadAnd(row) }

// scanHeadAnd scans headColumns, and the columns after them into rest.
func scanHeadAnd(row pgx.CollectableRow, rest ...any) (h store.Head, err error) {
	err = scanKeyAnd(row, &h.Key, append([]any{
		(*name)(&h.ParentID), &h.Epoch, &h.Seq, &h.Activity, &h.Summary,
		&h.UserID, (*micros)(&h.CreatedAt), (*micros)(&h.UpdatedAt), &h.Ordinal,
		(*micros)(&h.WakeAt), (*name)(&h.WaitsFor), (*micros)(&h.WaitingSince), &h.Bytes,
	}, rest...)...)
	return h, err
}

func scanKeyAnd(row pgx.CollectableRow, key *messages.Key, rest ...any) error {
	return row.Scan(append([]any{(*name)(&key.Tenant), (*name)(&key.ID)}, rest...)...)
}

// rootID is what the root_id column holds for a session.
func rootID(key messages.Key, root string) name {
	if root == "" {
		return name(key.ID)
	}
	return name(root)
}

func nowNanos() int64 { return time.Now().UnixNano() }
