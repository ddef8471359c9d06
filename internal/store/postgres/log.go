package postgres

import (
	"context"
	"errors"
	"math"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/messages"
)

// Create implements [store.Log].
func (s *Store) Create(ctx context.Context, c store.Creation) error {
	if err := c.Check(); err != nil {
		return err
	}
	return s.writeBytes(ctx, c.Key.Tenant, nil, `select troupe.create_session($1, $2, $3, $4, $5, $6, $7, $8)`,
		newCommitRow(&c.Commit), name(c.ParentID), rootID(c.Key, c.RootID), name(c.ExternalID),
		codec.Micros(c.CreatedAt), c.MaxChildren, c.UserID, nowNanos())
}

// Stage implements [store.Log].
func (s *Store) Stage(ctx context.Context, key messages.Key, after uint64, events []messages.Record, citations []store.Citation) error {
	c := store.Staging(key, after, events, citations)
	if err := c.Check(); err != nil {
		return err
	}
	return s.write(ctx, once, nil, `select troupe.stage($1, $2)`, newCommitRow(&c), nowNanos())
}

// Delete implements [store.Log].
func (s *Store) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) (ids []string, err error) {
	var (
		removed, seen [][]byte
		seqs          []int64
	)
	for _, head := range unchanged {
		seen, seqs = append(seen, []byte(head.Key.ID)), append(seqs, int64(head.Seq))
	}
	err = s.writeBytes(ctx, key.Tenant, []any{&removed}, `select * from troupe.delete_session($1, $2, $3, $4, $5, $6)`,
		name(key.Tenant), name(key.ID), seen, seqs, receiptSeconds, nowNanos())
	if err != nil {
		return nil, err
	}
	if len(removed) == 0 {
		return nil, store.ErrNotFound
	}
	select {
	case s.deleted <- struct{}{}:
	default:
	}
	for _, id := range removed {
		ids = append(ids, string(id))
	}
	return ids, nil
}

// sessionNumber finds the published session whose key is the first two arguments.
const sessionNumber = `(select number from troupe.sessions where tenant = $1 and id = $2)`

// selectPacks stops at the first pack that reaches $4 or fills $5 bytes, without
// loading the ones after it.
const selectPacks = `
	select pack from (
		select pack, last, lag(last) over earlier as previous, sum(octet_length(pack)) over earlier as size
		from (
			select pack, last from troupe.events where session = ` + sessionNumber + ` and last > $3
			order by last limit least($4::bigint - $3, 1024)
		) packs
		window earlier as (order by last rows between unbounded preceding and 1 preceding)
	) packs
	where previous is null or (previous < $4 and size < $5::bigint)
	order by last`

// Events implements [store.Log].
func (s *Store) Events(ctx context.Context, key messages.Key, after, through uint64, maxBytes int) ([]messages.Record, error) {
	page := codec.Page{After: after, Through: min(through, math.MaxInt64), MaxBytes: maxBytes}
	for after < page.Through && !page.Full() {
		// A pack is a little larger than its events, and a second query costs more than a spare pack.
		room := min(page.Room(), math.MaxInt32/2) / 4 * 5
		packs, err := rows(ctx, s, pgx.RowTo[[]byte], selectPacks,
			name(key.Tenant), name(key.ID), after+uint64(len(page.Events)), page.Through, room)
		if err != nil || len(packs) == 0 {
			return page.Events, err
		}
		for _, pack := range packs {
			if err := page.Add(pack); err != nil {
				return nil, err
			}
		}
	}
	return page.Events, nil
}

// Snapshot implements [store.Log].
func (s *Store) Snapshot(ctx context.Context, key messages.Key) ([]byte, error) {
	snapshot, err := row(ctx, s, pgx.RowTo[[]byte], `select data from troupe.snapshots where session = `+sessionNumber,
		name(key.Tenant), name(key.ID))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return snapshot, err
}

// Receipt implements [store.Log].
func (s *Store) Receipt(ctx context.Context, key store.ReceiptKey) (store.Receipt, error) {
	scan := func(row pgx.CollectableRow) (store.Receipt, error) {
		r := store.Receipt{Key: key}
		err := row.Scan(&r.Digest, &r.Answer)
		return r, err
	}
	return row(ctx, s, scan, `
		select digest, answer from troupe.receipts
		where tenant = $1 and session_id = $2 and route = $3 and rpc_id = $4 and expires > now()`,
		name(key.Session.Tenant), name(key.Session.ID), name(key.Route), name(key.RPCID))
}
