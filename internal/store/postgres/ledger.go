package postgres

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
)

// counter is a row of selectCounters.
type counter struct {
	Name  name
	Value int64
}

const selectCounters = `select name, sum(value)::bigint from troupe.counters where kind = $1 group by name`

// Charge implements [store.Ledger].
func (s *Store) Charge(ctx context.Context, tenant string, user store.UserID, usage ...store.Usage) error {
	if err := store.CheckUsage(tenant, usage); err != nil {
		return err
	}
	return s.write(ctx, once, nil, `select troupe.charge($1)`, newUsageRows(tenant, user, usage))
}

// ledgerColumns need a query that groups by the tenant and by the first four.
const ledgerColumns = `day, user_id, agent, model,
	sum(input)::bigint, sum(cached)::bigint, sum(cache_write)::bigint, sum(output)::bigint, sum(cost)::bigint`

// ledgerFields are where ledgerColumns go.
func ledgerFields(user *store.UserID, u *store.Usage) []any {
	return []any{&u.Day, user, (*name)(&u.Agent), (*name)(&u.Model), &u.Input, &u.Cached, &u.CacheWrite, &u.Output, &u.Cost}
}

// Usage implements [store.Ledger].
func (s *Store) Usage(ctx context.Context, tenant string, first, last store.Day) iter.Seq2[store.Entry, error] {
	const query = `
		select ` + ledgerColumns + `, (select name from troupe.users u where u.tenant = $1 and u.id = user_id)
		from troupe.ledger where tenant = $1 and (day, user_id, agent, model) >= ($2, $3, $4, $5) and day <= $6
		group by day, user_id, agent, model order by day, user_id, agent, model limit $7`
	scan := func(row pgx.CollectableRow) (e store.Entry, err error) {
		err = row.Scan(append(ledgerFields(&e.UserID, &e.Usage), (*name)(&e.User))...)
		return e, err
	}
	return store.Paged(func(from *store.Entry) ([]store.Entry, bool, error) {
		page, err := rows(ctx, s, scan, query,
			name(tenant), max(from.Day, first), from.UserID, name(from.Agent), name(from.Model), last, pageSize+1)
		if len(page) <= pageSize {
			return page, false, err
		}
		*from = page[pageSize]
		return page[:pageSize], true, err
	})
}

// Cost implements [store.Ledger].
func (s *Store) Cost(ctx context.Context, tenant string, user store.UserID, day store.Day) (int64, error) {
	if user == store.NoUser {
		return row(ctx, s, pgx.RowTo[int64],
			`select coalesce(sum(value), 0)::bigint from troupe.counters where kind = 'cost' and name = $1 and day = $2`, name(tenant), day)
	}
	return row(ctx, s, pgx.RowTo[int64],
		`select coalesce(sum(cost), 0)::bigint from troupe.ledger where tenant = $1 and day = $2 and user_id = $3`, name(tenant), day, user)
}

// storedBytes is what this node last heard of each tenant's bytes. Every write that
// changes them returns their sum, and the watch reads them all for other nodes' writes.
type storedBytes struct {
	mu       sync.RWMutex
	byTenant map[string]reading
}

type reading struct {
	bytes int64
	asOf  time.Time
}

// Stored implements [store.Ledger].
func (s *Store) Stored(tenant string) int64 {
	s.stored.mu.RLock()
	defer s.stored.mu.RUnlock()
	return s.stored.byTenant[tenant].bytes
}

// note keeps the later of two readings, so that a slow one can't undo a write's.
func (b *storedBytes) note(tenant string, bytes int64, asOf time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !asOf.Before(b.byTenant[tenant].asOf) {
		b.byTenant[tenant] = reading{bytes, asOf}
	}
}

func (b *storedBytes) refresh(ctx context.Context, conn *pgx.Conn) error {
	start := time.Now()
	result, _ := conn.Query(ctx, selectCounters, "stored") // CollectRows reports the error.
	counts, err := pgx.CollectRows(result, pgx.RowToStructByPos[counter])
	for _, count := range counts {
		b.note(string(count.Name), count.Value, start)
	}
	return err
}

// writeBytes runs a statement that changes a tenant's bytes, and returns their sum in
// its last column. The columns before that go to results.
func (s *Store) writeBytes(ctx context.Context, tenant string, results []any, statement string, args ...any) error {
	var stored int64
	err := s.call(ctx, s.pool, once, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, statement, args...).Scan(append(results, &stored)...)
	})
	if err == nil {
		s.stored.note(tenant, stored, time.Now())
	}
	return err
}
