package postgres

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	upkeepEvery = 10 * time.Second
	// forkLife is how long a staged history waits for its next chunk. No node can
	// tell that another has died, so time decides.
	forkLife = time.Hour
)

// keepUp runs on every node, so that it goes on whichever of them die.
func (s *Store) keepUp() {
	tick := time.NewTicker(upkeepEvery)
	defer tick.Stop()
	var last error
	for err := s.purge(s.open); s.open.Err() == nil; {
		if err != nil && last == nil {
			s.log.Error().Err(err).Msg("the store's upkeep failed, and will be tried again")
		}
		last = err
		select {
		case <-s.open.Done():
		case <-s.deleted:
			err = s.purge(s.open)
		case <-tick.C:
			err = s.tick(s.open)
		}
	}
}

func (s *Store) tick(ctx context.Context) error {
	if err := s.finish(ctx, `select troupe.expire($1, $2)`, int64(forkLife/time.Second), nowNanos()); err != nil {
		return err
	}
	if err := s.purge(ctx); err != nil {
		return err
	}
	return s.measure(ctx)
}

// purge erases the contents of the sessions that any node has deleted.
func (s *Store) purge(ctx context.Context) error { return s.finish(ctx, `select troupe.purge()`) }

// finish repeats a statement until it reports that there is no more to do.
func (s *Store) finish(ctx context.Context, statement string, args ...any) error {
	for more := true; more; {
		if err := s.write(ctx, repeatable, &more, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) measure(ctx context.Context) error {
	used, err := row(ctx, s, pgx.RowTo[float64], `
		select sum(pg_total_relation_size(oid))::float8 from pg_class
		where relnamespace = 'troupe'::regnamespace and relkind = 'r'`)
	if err != nil {
		return err
	}
	s.metrics.DiskUsed.Set(used)
	// The server does not tell, and 0 would read as a full disk.
	s.metrics.DiskFree.Set(math.NaN())
	return s.countObjects(ctx)
}

func (s *Store) countObjects(ctx context.Context) error {
	totals, err := row(ctx, s, pgx.RowToStructByPos[struct{ Objects, Bytes float64 }],
		`select coalesce(sum(objects), 0)::float8, coalesce(sum(bytes), 0)::float8 from troupe.tallies`)
	if err != nil {
		return err
	}
	s.metrics.AttachmentObjects.Set(totals.Objects)
	s.metrics.AttachmentBytes.Set(totals.Bytes)
	return nil
}
