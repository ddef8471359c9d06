package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
)

const putObject = `select troupe.put_object($1, $2, coalesce($3, ''::bytea), $4)`

// PutObject implements [store.Objects].
func (s *Store) PutObject(ctx context.Context, id string, data []byte) error {
	if err := store.CheckObject(id, data); err != nil {
		return err
	}
	if err := s.write(ctx, repeatable, nil, putObject, name(id), name(store.SourceOf(id)), data, nowNanos()); err != nil {
		return err
	}
	return s.countObjects(ctx)
}

// Object implements [store.Objects].
func (s *Store) Object(ctx context.Context, id string) ([]byte, error) {
	return row(ctx, s, pgx.RowTo[[]byte], `select data from troupe.objects where id = $1`, name(id))
}

// collectBatch bounds how long a commit may wait for Collect's locks.
const collectBatch = 64

// removeObjects judges each object again under its lock. One that is locked
// already is being put, cited or collected.
const removeObjects = `
	with removed as (
		delete from troupe.objects where id = any (array(
			select id from troupe.objects where id = any ($1) and citers = 0 and used_ns < $2 for update skip locked))
		returning 1
	)
	select count(*) from removed`

// Collect implements [store.Objects]. Autovacuum then frees the space for reuse.
func (s *Store) Collect(ctx context.Context, cutoff time.Time, keep func(id string) bool) (removed int, err error) {
	if err := s.purge(ctx); err != nil {
		return 0, err
	}
	// Unlike UnixNano, Sub does not overflow.
	before := int64(cutoff.Sub(time.Unix(0, 0)))
	for from, more := []byte{}, true; more; {
		ids, err := rows(ctx, s, pgx.RowTo[[]byte],
			`select id from troupe.objects where citers = 0 and source is null and id >= $1 and used_ns < $2 order by id limit $3`,
			from, before, collectBatch)
		if err != nil {
			return removed, err
		}
		if more = len(ids) == collectBatch; more {
			from = append(slices.Clone(ids[len(ids)-1]), 0)
		}
		ids = slices.DeleteFunc(ids, func(id []byte) bool { return keep != nil && keep(string(id)) })
		var n int
		if err := s.write(ctx, repeatable, &n, removeObjects, ids, before); err != nil {
			return removed, err
		}
		removed += n
	}
	return removed, s.countObjects(ctx)
}
