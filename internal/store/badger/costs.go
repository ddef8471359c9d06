package badger

import (
	"context"
	"maps"
	"sync"

	"troupe/internal/memo"
	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
)

// userCosts keeps what users have spent, for those who were asked about lately. A daily limit
// asks twice in each turn, and the answer would otherwise be a scan.
type userCosts struct {
	// days is keyed by [usagePrefix].
	days memo.Cache[string, *userDay]
	// changed has the rows of days that the commit under way may change. It belongs to the queue's goroutine.
	changed []changedRow
}

// changedRow is a key of the usage table, and the prefix that it has for its user and day.
type changedRow struct{ prefix, key []byte }

// userDay has the cost of each of a user's rows on one day, by the row's key. Commits keep it up to
// date from before it is filled, so none can fall between the scan and the first use.
type userDay struct {
	mu     sync.Mutex
	rows   map[string]int64
	filled bool
}

// userDayBytes is about what a day with a few rows takes.
const userDayBytes = 256

// Cost implements [store.Ledger].
func (s *Store) Cost(ctx context.Context, tenant string, user store.UserID, day store.Day) (int64, error) {
	if user == store.NoUser {
		return read(ctx, s, func(view *kv.View) (int64, error) { return getNumber(view, costKey(tenant, day)) })
	}
	prefix := usagePrefix(tenant, day, user)
	known, found := s.costs.days.Get(string(prefix))
	if !found {
		known = &userDay{rows: map[string]int64{}}
		s.costs.days.Put(string(prefix), known, userDayBytes)
	}
	if cost, filled := known.sum(); filled {
		return cost, nil
	}
	rows, err := read(ctx, s, func(view *kv.View) (map[string]int64, error) { return scanCosts(view, prefix) })
	if err != nil {
		return 0, err
	}
	known.fill(rows)
	cost, _ := known.sum()
	return cost, nil
}

func scanCosts(view *kv.View, prefix []byte) (map[string]int64, error) {
	rows := map[string]int64{}
	for entry, err := range view.Scan(prefix, nil) {
		if err != nil {
			return nil, err
		}
		c, err := decodeCharged(entry)
		if err != nil {
			return nil, err
		}
		rows[string(entry.Key)] = c.Cost
	}
	return rows, nil
}

func (d *userDay) sum() (cost int64, filled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, row := range d.rows {
		cost += row
	}
	return cost, d.filled
}

// fill keeps the rows that commits have set, since the scan may have begun before them.
func (d *userDay) fill(scanned map[string]int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.Copy(scanned, d.rows)
	d.rows, d.filled = scanned, true
}

// publish copies what tx has committed. It reads the rows again, because a member
// that added to one may then have been taken back.
func (c *userCosts) publish(tx *kv.Tx) {
	for _, row := range c.changed {
		day, found := c.days.Get(string(row.prefix))
		if !found {
			continue
		}
		// After an error, only a member that failed with it has touched the row.
		if amounts, err := getAmounts(tx, row.key); err == nil {
			day.mu.Lock()
			day.rows[string(row.key)] = amounts.Cost
			day.mu.Unlock()
		}
	}
	c.changed = c.changed[:0]
}
