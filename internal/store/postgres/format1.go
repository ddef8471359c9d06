package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/internal/store/format1"
	"troupe/messages"
)

const (
	convertPage = 1000
	// pendingRows is [format1.Pending].
	pendingRows = `bytes = 0 and seq > 0`
)

// convertFormat1 derives what format 2 keeps for each session that is pending, and
// then makes the counters anew. It has the tables to itself.
func convertFormat1(ctx context.Context, tx pgx.Tx, log zerolog.Logger) error {
	var total int
	if err := tx.QueryRow(ctx, `select count(*) from troupe.sessions where `+pendingRows).Scan(&total); err != nil {
		return err
	}
	if total > 0 {
		if err := convertSessions(ctx, tx, format1.Begin(log, total)); err != nil {
			return err
		}
	}
	if err := convertReceipts(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `select troupe.recount()`)
	return err
}

// converting is a session of format 1.
type converting struct {
	store.Head
	number int64
	tally  format1.Tally
}

func convertSessions(ctx context.Context, tx pgx.Tx, progress *format1.Progress) error {
	scan := func(row pgx.CollectableRow) (c converting, err error) {
		c.Head, err = scanHeadAnd(row, &c.number)
		return c, err
	}
	usage := map[string][]store.Usage{}
	for after := (messages.Key{}); ; {
		result, _ := tx.Query(ctx, `
			select `+headColumns+`, number from troupe.sessions
			where (tenant, id) > ($1, $2) and `+pendingRows+` order by tenant, id limit $3`,
			name(after.Tenant), name(after.ID), convertPage) // CollectRows reports the error.
		page, err := pgx.CollectRows(result, scan)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		if err := convertPageOf(ctx, tx, page); err != nil {
			return err
		}
		for _, c := range page {
			for _, u := range c.tally.Usage {
				usage[c.Key.Tenant] = store.AddUsage(usage[c.Key.Tenant], u)
			}
		}
		after = page[len(page)-1].Key
		progress.Add(len(page))
	}
	defer progress.End()
	for tenant, list := range usage {
		batch := &pgx.Batch{}
		for _, u := range list {
			queueCharged(batch, store.Charged{Tenant: tenant, Usage: u})
		}
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
	}
	return nil
}

func convertPageOf(ctx context.Context, tx pgx.Tx, page []converting) error {
	tallies, numbers := map[int64]*format1.Tally{}, make([]int64, len(page))
	for i := range page {
		tallies[page[i].number], numbers[i] = &page[i].tally, page[i].number
	}
	var (
		number       int64
		object, data []byte
		batch        pgx.Batch
	)
	// As in a query with an error, ForEachRow reports it.
	result, _ := tx.Query(ctx, `select session, pack from troupe.events where session = any ($1) order by session, last`, numbers)
	_, err := pgx.ForEachRow(result, []any{&number, &data}, func() error {
		r := codec.Read(data)
		tallies[number].Add(r.Events())
		return r.Err()
	})
	if err != nil {
		return err
	}
	result, _ = tx.Query(ctx, `select session, object, ref from troupe.citations where session = any ($1)`, numbers)
	_, err = pgx.ForEachRow(result, []any{&number, &object, &data}, func() error {
		r := codec.Read(data)
		size := store.AttachmentBytes(r.Ref())
		tallies[number].Bytes += size
		batch.Queue(`update troupe.citations set bytes = $3 where session = $1 and object = $2`, number, name(object), size)
		return r.Err()
	})
	if err != nil {
		return err
	}
	for _, c := range page {
		batch.Queue(`update troupe.sessions set bytes = $3, updated_us = $4 where tenant = $1 and id = $2`,
			name(c.Key.Tenant), name(c.Key.ID), c.tally.Bytes, codec.Micros(format1.UpdatedAt(&c.Head)))
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// convertReceipts replaces the receipts that hold a session's title and metadata.
func convertReceipts(ctx context.Context, tx pgx.Tx) error {
	for after := (store.ReceiptKey{}); ; {
		result, _ := tx.Query(ctx, `
			select `+receiptColumns+` from troupe.receipts
			where (tenant, session_id, route, rpc_id) > ($1, $2, $3, $4) and route in ($5, $6)
			order by tenant, session_id, route, rpc_id limit $7`,
			name(after.Session.Tenant), name(after.Session.ID), name(after.Route), name(after.RPCID),
			name(format1.CreateRoute), name(format1.ForkRoute), convertPage) // CollectRows reports the error.
		page, err := pgx.CollectRows(result, scanAnswered)
		if err != nil || len(page) == 0 {
			return err
		}
		batch := &pgx.Batch{}
		for _, old := range page {
			after = old.Key
			batch.Queue(`delete from troupe.receipts where (tenant, session_id, route, rpc_id) = ($1, $2, $3, $4)`,
				name(after.Session.Tenant), name(after.Session.ID), name(after.Route), name(after.RPCID))
			queueItem(batch, old)
		}
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
	}
}
