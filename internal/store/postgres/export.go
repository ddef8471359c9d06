package postgres

import (
	"context"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
)

// backupSettings let a transaction go at the pace of whoever reads or sends the archive.
const backupSettings = `
	set local statement_timeout = 0;
	set local idle_in_transaction_session_timeout = 0`

// exports are the queries of an export, in order.
var exports = []struct {
	query string
	scan  pgx.RowToFunc[store.Item]
}{
	{`select count(*), coalesce(sum(seq), 0)::bigint, (select count(*) from troupe.objects where citers > 0) + (select count(*) ` + citedDerived + `)
	  from troupe.sessions`, exportTotals},
	{`select id, nullif(data, '') from troupe.objects where citers > 0`, exportObject},
	{`select o.id, nullif(o.data, '') ` + citedDerived, exportObject},
	{`select ` + headColumns + `, coalesce(nullif(root_id, id), ''), external_id, spent, descendants
	  from troupe.sessions`, exportSession},
	{`select tenant, id, pack from troupe.events join troupe.sessions on number = session`, exportEvents},
	{`select tenant, id, data from troupe.snapshots join troupe.sessions on number = session`, exportSnapshot},
	{`select tenant, id, count, ref from troupe.citations join troupe.sessions on number = session`, exportCited},
	{`select ` + receiptColumns + ` from troupe.receipts r
	  where expires > now()
	  and (session_id = '' or exists (select from troupe.sessions s where s.tenant = r.tenant and s.id = r.session_id))`,
		asItem(scanAnswered)},
	{`select tenant, id, expires from troupe.deleted where expires > now()`, exportDeleted},
	{`select tenant, name, id from troupe.users`, exportUser},
	{`select ` + agentColumns + ` from troupe.agents`, asItem(scanAgent)},
	{`select ` + ledgerColumns + `, tenant from troupe.ledger group by tenant, day, user_id, agent, model`, exportCharged},
}

const (
	citedDerived   = `from troupe.objects o join troupe.objects s on s.id = o.source where s.citers > 0`
	receiptColumns = `tenant, session_id, route, rpc_id, digest, answer, expires`
)

func asItem[T store.Item](scan pgx.RowToFunc[T]) pgx.RowToFunc[store.Item] {
	return func(row pgx.CollectableRow) (store.Item, error) { return scan(row) }
}

// Export implements [store.Backups]. It reads in one transaction, on a connection
// of its own, which a slow reader may hold for as long as it likes.
func (s *Store) Export(ctx context.Context) iter.Seq2[store.Item, error] {
	return store.Exporting(func(emit func(store.Item) error) error {
		return s.transact(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(ctx context.Context, tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `set local enable_seqscan = on`); err != nil {
				return err
			}
			for _, export := range exports {
				if err := stream(ctx, tx, export.query, export.scan, emit); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// transact runs a long transaction outside the pool, until Close.
func (s *Store) transact(ctx context.Context, options pgx.TxOptions, run func(context.Context, pgx.Tx) error) error {
	if s.open.Err() != nil {
		return store.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	// Hanging up rolls back, without reading the rest of a query that was left.
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, options)
	if err == nil {
		_, err = tx.Exec(ctx, backupSettings)
	}
	if err == nil {
		err = run(ctx, tx)
	}
	if err == nil {
		err = tx.Commit(ctx)
	}
	return s.explain(err)
}

func stream(ctx context.Context, tx pgx.Tx, query string, scan pgx.RowToFunc[store.Item], emit func(store.Item) error) error {
	result, _ := tx.Query(ctx, query) // Err reports the error.
	for result.Next() {
		item, err := scan(result)
		if err == nil {
			err = emit(item)
		}
		if err != nil {
			return err
		}
	}
	return result.Err()
}

func exportTotals(row pgx.CollectableRow) (store.Item, error) {
	return pgx.RowToStructByPos[store.Totals](row)
}

func exportObject(row pgx.CollectableRow) (store.Item, error) {
	var o store.Object
	err := row.Scan((*name)(&o.ID), &o.Data)
	return o, err
}

func exportSession(row pgx.CollectableRow) (item store.Item, err error) {
	var s store.Session
	s.Head, err = scanHeadAnd(row, (*name)(&s.RootID), (*name)(&s.ExternalID), &s.Spent, &s.Descendants)
	return s, err
}

func exportEvents(row pgx.CollectableRow) (store.Item, error) {
	var events store.Events
	var pack []byte
	if err := scanKeyAnd(row, &events.Key, &pack); err != nil {
		return nil, err
	}
	r := codec.Read(pack)
	events.Records = r.Events()
	return events, r.Err()
}

func exportSnapshot(row pgx.CollectableRow) (store.Item, error) {
	var snapshot store.Snapshot
	err := scanKeyAnd(row, &snapshot.Key, &snapshot.Data)
	return snapshot, err
}

func exportCited(row pgx.CollectableRow) (store.Item, error) {
	var cited store.Cited
	var ref []byte
	if err := scanKeyAnd(row, &cited.Key, &cited.Delta, &ref); err != nil {
		return nil, err
	}
	r := codec.Read(ref)
	cited.Ref = r.Ref()
	return cited, r.Err()
}

func scanAnswered(row pgx.CollectableRow) (store.Answered, error) {
	var a store.Answered
	err := scanKeyAnd(row, &a.Key.Session, (*name)(&a.Key.Route), (*name)(&a.Key.RPCID), &a.Digest, &a.Answer, &a.Expires)
	a.Expires = time.Unix(a.Expires.Unix(), 0)
	return a, err
}

func exportDeleted(row pgx.CollectableRow) (store.Item, error) {
	var deleted store.Deleted
	err := scanKeyAnd(row, &deleted.Key, &deleted.Expires)
	deleted.Expires = time.Unix(deleted.Expires.Unix(), 0)
	return deleted, err
}

func exportUser(row pgx.CollectableRow) (store.Item, error) {
	var user store.User
	err := row.Scan((*name)(&user.Tenant), (*name)(&user.Name), &user.ID)
	return user, err
}

func exportCharged(row pgx.CollectableRow) (store.Item, error) {
	var c store.Charged
	err := row.Scan(append(ledgerFields(&c.UserID, &c.Usage), (*name)(&c.Tenant))...)
	return c, err
}
