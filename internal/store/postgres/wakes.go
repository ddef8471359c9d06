package postgres

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
	"troupe/internal/store/codec"
)

const (
	selectDue = selectHeads + `
		where wake_us <> 0 and (wake_us, ordinal) > ($1, $2) and wake_us <= $4 order by wake_us, ordinal limit $3`
	selectWaiting = selectHeads + `
		where waits_for <> '' and waits_for = $4 and (waiting_us, ordinal) > ($1, $2) order by waiting_us, ordinal limit $3`
	selectNextWake = `select coalesce(min(wake_us), 0) from troupe.sessions where wake_us <> 0 and wake_us > $1`
)

// Due implements [store.Wakes].
func (s *Store) Due(ctx context.Context, until time.Time) iter.Seq2[store.Head, error] {
	return s.walkByTime(ctx, selectDue, codec.Micros(until), func(h store.Head) time.Time { return h.WakeAt })
}

// Waiting implements [store.Wakes].
func (s *Store) Waiting(ctx context.Context, key string) iter.Seq2[store.Head, error] {
	return s.walkByTime(ctx, selectWaiting, name(key), func(h store.Head) time.Time { return h.WaitingSince })
}

// walkByTime pages a query whose arguments are the last head's time and ordinal, a limit, and arg.
func (s *Store) walkByTime(ctx context.Context, query string, arg any, timeOf func(store.Head) time.Time) iter.Seq2[store.Head, error] {
	return store.Paged(func(last *store.Head) ([]store.Head, bool, error) {
		after := int64(math.MinInt64)
		if last.Key.ID != "" {
			after = codec.Micros(timeOf(*last))
		}
		return s.pageOfHeads(ctx, last, query, after, last.Ordinal, pageSize, arg)
	})
}

// NextWake implements [store.Wakes].
func (s *Store) NextWake(ctx context.Context, after time.Time) (time.Time, error) {
	micros, err := row(ctx, s, pgx.RowTo[int64], selectNextWake, codec.Micros(after))
	return codec.Time(micros), err
}

// Waits implements [store.Wakes].
func (s *Store) Waits(ctx context.Context) (map[string]int, error) {
	counts, err := rows(ctx, s, pgx.RowToStructByPos[counter], selectCounters, "waiting")
	waits := map[string]int{}
	for _, count := range counts {
		if count.Value != 0 {
			waits[string(count.Name)] = int(count.Value)
		}
	}
	return waits, err
}
