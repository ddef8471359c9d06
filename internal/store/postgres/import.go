package postgres

import (
	"context"
	"errors"
	"iter"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/internal/store/format1"
	"troupe/internal/store/group"
)

const holdsAnything = `
	select exists (select from troupe.sessions) or exists (select from troupe.objects)
		or exists (select from troupe.forks) or exists (select from troupe.purges)
		or exists (select from troupe.receipts) or exists (select from troupe.deleted)
		or exists (select from troupe.users) or exists (select from troupe.agents) or exists (select from troupe.ledger)`

// endImport derives what an export leaves out. A session's number is its ordinal.
const endImport = `
	update troupe.objects set citers = cited.citers
	from (select object, count(*) as citers from troupe.citations group by object) cited where id = cited.object;
	select setval('troupe.numbers', greatest(max(ordinal), nextval('troupe.numbers'))) from troupe.sessions;
	analyze troupe.sessions, troupe.events, troupe.citations, troupe.objects, troupe.receipts`

// Import implements [store.Backups], in one transaction.
func (s *Store) Import(ctx context.Context, items iter.Seq2[store.Item, error]) error {
	err := s.transact(ctx, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) error {
		if err := lockEmpty(ctx, tx); err != nil {
			return err
		}
		batch, size := &pgx.Batch{}, 0
		for item, err := range items {
			if err != nil {
				return err
			}
			if size += queueItem(batch, item); size >= group.MaxBytes || batch.Len() >= group.MaxMembers {
				if err := tx.SendBatch(ctx, batch).Close(); err != nil {
					return err
				}
				batch, size = &pgx.Batch{}, 0
			}
		}
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, endImport); err != nil {
			return err
		}
		return convertFormat1(ctx, tx, s.log)
	})
	if err != nil {
		return err
	}
	return errors.Join(s.tick(ctx), s.probe(ctx))
}

// lockEmpty looks before it locks too, so that a restore into the wrong database
// does not hold up the nodes that serve from it.
func lockEmpty(ctx context.Context, tx pgx.Tx) error {
	check := func() error {
		var used bool
		err := tx.QueryRow(ctx, holdsAnything).Scan(&used)
		if used {
			return store.ErrNotEmpty
		}
		return err
	}
	if err := check(); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `lock troupe.sessions, troupe.objects, troupe.forks in exclusive mode`); err != nil {
		return err
	}
	return check()
}

// queueItem adds an item's statements to batch, and returns the size of its bulk.
func queueItem(batch *pgx.Batch, item store.Item) (size int) {
	switch it := item.(type) {
	case store.Object:
		batch.Queue(putObject, name(it.ID), name(store.SourceOf(it.ID)), it.Data, nowNanos())
		return len(it.Data)
	case store.Session:
		batch.Queue(`
			insert into troupe.sessions (tenant, id, number, ordinal, parent_id, root_id, external_id, created_us,
				epoch, seq, activity, spent, descendants, summary, user_id, updated_us, wake_us, waits_for, waiting_us, bytes)
			values ($1, $2, $3, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`,
			name(it.Key.Tenant), name(it.Key.ID), it.Ordinal, name(it.ParentID), rootID(it.Key, it.RootID), name(it.ExternalID),
			codec.Micros(it.CreatedAt), it.Epoch, it.Seq, int16(it.Activity), it.Spent, it.Descendants, it.Summary,
			it.UserID, codec.Micros(it.UpdatedAt), codec.Micros(it.WakeAt), name(it.WaitsFor), codec.Micros(it.WaitingSince), it.Bytes)
		return len(it.Summary)
	case store.Events:
		for last, pack := range codec.Packs(it.Records) {
			batch.Queue(`insert into troupe.events values (`+sessionNumber+`, $3, $4)`, name(it.Key.Tenant), name(it.Key.ID), last, pack)
			size += len(pack)
		}
	case store.Snapshot:
		batch.Queue(`insert into troupe.snapshots values (`+sessionNumber+`, coalesce($3, ''::bytea))`,
			name(it.Key.Tenant), name(it.Key.ID), it.Data)
		return len(it.Data)
	case store.Cited:
		batch.Queue(`insert into troupe.citations values (`+sessionNumber+`, $3, $4, $5, $6)`,
			name(it.Key.Tenant), name(it.Key.ID), name(it.Ref.AttachmentID), it.Delta, []byte(codec.Writer{}.Ref(it.Ref)), store.AttachmentBytes(it.Ref))
	case store.Answered:
		it.Receipt = format1.Receipt(it.Receipt)
		batch.Queue(`insert into troupe.receipts values ($1, $2, $3, $4, $5, $6, $7)`,
			name(it.Key.Session.Tenant), name(it.Key.Session.ID), name(it.Key.Route), name(it.Key.RPCID), it.Digest, it.Answer, it.Expires)
		return len(it.Answer)
	case store.Deleted:
		batch.Queue(`insert into troupe.deleted values ($1, $2, $3)`, name(it.Key.Tenant), name(it.Key.ID), it.Expires)
	case store.User:
		batch.Queue(`insert into troupe.users values ($1, $2, $3)`, name(it.Tenant), it.ID, name(it.Name))
	case store.Agent:
		batch.Queue(`insert into troupe.agents values ($1, $2, $3, $4, coalesce($5, ''::bytea))`,
			name(it.Tenant), name(it.Name), it.Version, codec.Micros(it.CreatedAt), it.Definition)
		return len(it.Definition)
	case store.Charged:
		queueCharged(batch, it)
	}
	return size
}

// queueCharged is for a row that the ledger lacks. It leaves the counters to be made anew.
func queueCharged(batch *pgx.Batch, c store.Charged) {
	batch.Queue(`insert into troupe.ledger values ($1, $2, $3, $4, $5, 0, $6, $7, $8, $9, $10)`,
		name(c.Tenant), c.Day, c.UserID, name(c.Agent), name(c.Model), c.Input, c.Cached, c.CacheWrite, c.Output, c.Cost)
}
