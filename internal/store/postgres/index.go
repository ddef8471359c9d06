package postgres

import (
	"cmp"
	"context"
	"iter"
	"math"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/messages"
)

const selectHeads = `select ` + headColumns + ` from troupe.sessions `

// Head implements [store.Index].
func (s *Store) Head(ctx context.Context, key messages.Key) (store.Head, error) {
	return row(ctx, s, scanHead, selectHeads+`where tenant = $1 and id = $2`, name(key.Tenant), name(key.ID))
}

// External implements [store.Index].
func (s *Store) External(ctx context.Context, tenant, externalID string) (store.Head, error) {
	return row(ctx, s, scanHead, selectHeads+`where tenant = $1 and external_id = $2 and external_id <> ''`,
		name(tenant), name(externalID))
}

// listQuery has a rank, a limit, a tenant and a user as its arguments.
func listQuery(q store.Query) string {
	order, whose := "created_us", "parent_id = '' and $5::bigint = 0"
	if q.ByUpdate {
		order = "updated_us"
	}
	if q.UserID != store.NoUser {
		whose = "root_id = id and user_id <> 0 and user_id = $5"
	}
	return selectHeads + `where tenant = $4 and ` + whose + ` and (` + order + `, ordinal) <= ($1, $2)
		order by ` + order + ` desc, ordinal desc limit $3`
}

// List implements [store.Index].
func (s *Store) List(ctx context.Context, q store.Query) ([]store.Head, string, error) {
	from, err := q.From()
	if err != nil {
		return nil, "", err
	}
	heads, err := rows(ctx, s, scanHead, listQuery(q), from.Time, from.Ordinal, min(q.Limit, math.MaxInt32)+1, name(q.Tenant), q.UserID)
	heads, next := q.Page(heads)
	return heads, next, err
}

// Children implements [store.Index].
func (s *Store) Children(ctx context.Context, key messages.Key) ([]store.Head, error) {
	return rows(ctx, s, scanHead, selectHeads+`where tenant = $1 and parent_id = $2 and parent_id <> '' order by created_us, ordinal`,
		name(key.Tenant), name(key.ID))
}

// The arguments of these are the key that was yielded last, and a limit.
const (
	selectActive = `
		(` + selectHeads + `where activity = 1 and tenant = $1 and id > $2 order by id limit $3) union all
		(` + selectHeads + `where activity = 2 and tenant = $1 and id > $2 order by id limit $3) order by id limit $3`
	selectUnfinished = selectHeads + `where activity = 2 and (tenant, id) > ($1, $2) order by tenant, id limit $3`
	selectAll        = selectHeads + `where (tenant, id) > ($1, $2) order by tenant, id limit $3`
)

// Active implements [store.Index].
func (s *Store) Active(ctx context.Context, tenant string) iter.Seq2[store.Head, error] {
	return s.walk(ctx, selectActive, tenant)
}

// Unfinished implements [store.Index].
func (s *Store) Unfinished(ctx context.Context) iter.Seq2[store.Head, error] {
	return s.walk(ctx, selectUnfinished, "")
}

// All implements [store.Index].
func (s *Store) All(ctx context.Context) iter.Seq2[store.Head, error] {
	return s.walk(ctx, selectAll, "")
}

// walk yields heads by key, from the start of a tenant on.
func (s *Store) walk(ctx context.Context, query, tenant string) iter.Seq2[store.Head, error] {
	return store.Paged(func(last *store.Head) ([]store.Head, bool, error) {
		return s.pageOfHeads(ctx, last, query, name(cmp.Or(last.Key.Tenant, tenant)), name(last.Key.ID), pageSize)
	})
}

const pageSize = 256

// pageOfHeads runs a query for up to pageSize heads, and leaves the last of them in last.
func (s *Store) pageOfHeads(ctx context.Context, last *store.Head, query string, args ...any) (page []store.Head, more bool, err error) {
	page, err = rows(ctx, s, scanHead, query, args...)
	if len(page) > 0 {
		*last = page[len(page)-1]
	}
	return page, len(page) == pageSize, err
}

// Citation implements [store.Index].
func (s *Store) Citation(ctx context.Context, key messages.Key, attachmentID string) (messages.Ref, error) {
	ref, err := row(ctx, s, pgx.RowTo[[]byte], `select ref from troupe.citations where object = $3 and session = `+sessionNumber,
		name(key.Tenant), name(key.ID), name(attachmentID))
	if err != nil {
		return messages.Ref{}, err
	}
	r := codec.Read(ref)
	return r.Ref(), r.Err()
}
