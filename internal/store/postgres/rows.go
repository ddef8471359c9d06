package postgres

import (
	"time"

	"github.com/jackc/pgx/v5"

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

// These mirror the composite types of the same names, field by field.
type (
	commitRow struct {
		Tenant, ID         name
		Epoch, After, Last int64
		Activity           int16
		Summary, Snapshot  []byte
		Refill             bool
		Spend              int64
		Packs              []packRow
		Citations          []citationRow
		Receipts           []receiptRow
	}
	packRow struct {
		Last int64
		Pack []byte
	}
	citationRow struct {
		Object name
		Delta  int64
		Ref    []byte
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
	}
	for last, pack := range codec.Packs(c.Events) {
		row.Packs = append(row.Packs, packRow{int64(last), pack})
	}
	for _, x := range c.Citations {
		row.Citations = append(row.Citations, citationRow{name(x.Ref.AttachmentID), int64(x.Delta), codec.Writer{}.Ref(x.Ref)})
	}
	for _, r := range c.Receipts {
		row.Receipts = append(row.Receipts, receiptRow{
			name(r.Key.Session.Tenant), name(r.Key.Session.ID), name(r.Key.Route), name(r.Key.RPCID),
			r.Digest, r.Answer, receiptSeconds,
		})
	}
	return row
}

const headColumns = `tenant, id, parent_id, epoch, seq, activity, nullif(summary, '')`

func scanHead(row pgx.CollectableRow) (store.Head, error) { return scanHeadAnd(row) }

// scanHeadAnd scans headColumns, and the columns after them into rest.
func scanHeadAnd(row pgx.CollectableRow, rest ...any) (h store.Head, err error) {
	err = scanKeyAnd(row, &h.Key, append([]any{(*name)(&h.ParentID), &h.Epoch, &h.Seq, &h.Activity, &h.Summary}, rest...)...)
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
