package postgres

import (
	"context"
	"encoding/base64"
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

// rank is a session's place in a list. A cursor is that of its page's first session.
type rank struct{ created, ordinal int64 }

func (r rank) cursor() string {
	return base64.RawURLEncoding.EncodeToString(codec.Writer{}.Fixed(uint64(r.created)).Fixed(uint64(r.ordinal)))
}

func parseCursor(cursor string) (rank, error) {
	if cursor == "" {
		return rank{math.MaxInt64, math.MaxInt64}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	r := codec.Read(data)
	from := rank{int64(r.Fixed()), int64(r.Fixed())}
	if err != nil || r.Err() != nil || r.More() {
		return rank{}, store.ErrCursor
	}
	return from, nil
}

// List implements [store.Index].
func (s *Store) List(ctx context.Context, tenant, cursor string, limit int) ([]store.Head, string, error) {
	from, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	limit = min(max(limit, 0), math.MaxInt32-1)
	var last rank
	scan := func(row pgx.CollectableRow) (store.Head, error) {
		return scanHeadAnd(row, &last.created, &last.ordinal)
	}
	heads, err := rows(ctx, s, scan, `
		select `+headColumns+`, created_us, ordinal from troupe.sessions
		where tenant = $1 and parent_id = '' and (created_us, ordinal) <= ($2, $3)
		order by created_us desc, ordinal desc limit $4`,
		name(tenant), from.created, from.ordinal, limit+1)
	if len(heads) <= limit {
		return heads, "", err
	}
	return heads[:limit], last.cursor(), err
}

// Children implements [store.Index].
func (s *Store) Children(ctx context.Context, key messages.Key) ([]store.Head, error) {
	return rows(ctx, s, scanHead, selectHeads+`where tenant = $1 and parent_id = $2 and parent_id <> '' order by created_us, ordinal`,
		name(key.Tenant), name(key.ID))
}

// Active implements [store.Index].
func (s *Store) Active(ctx context.Context, tenant string) iter.Seq2[store.Head, error] {
	if tenant == "" {
		return s.walk(ctx, `activity <> 0 and (tenant, id) > ($1, $2)`, "")
	}
	return s.walk(ctx, `activity <> 0 and tenant = $1 and id > $2`, tenant)
}

// All implements [store.Index].
func (s *Store) All(ctx context.Context) iter.Seq2[store.Head, error] {
	return s.walk(ctx, `(tenant, id) > ($1, $2)`, "")
}

// walk yields heads a page at a time, and holds no connection while the loop's
// body runs. The condition's arguments are the key that was yielded last.
func (s *Store) walk(ctx context.Context, condition, tenant string) iter.Seq2[store.Head, error] {
	const pageSize = 256
	query := selectHeads + `where ` + condition + ` order by tenant, id limit $3`
	return func(yield func(store.Head, error) bool) {
		for after := (messages.Key{Tenant: tenant}); ; {
			page, err := rows(ctx, s, scanHead, query, name(after.Tenant), name(after.ID), pageSize)
			if err != nil {
				yield(store.Head{}, err)
				return
			}
			for _, head := range page {
				if after = head.Key; !yield(head, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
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
