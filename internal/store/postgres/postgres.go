// Package postgres is the shared store: sessions and images in PostgreSQL, for
// any number of nodes at once.
//
// Each write is one call of a function in the folder functions, which decides and
// commits on the server. So a node that stalls or dies holds no lock, and the
// appends that wait on a node cost it one round trip together. While the server
// is away, calls wait for it a while; one that was cut off is repeated only if
// that can't change its outcome.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/internal/store/group"
	"troupe/metrics"
)

// Config says where a store lives and whom it tells.
type Config struct {
	// URL is a connection string as libpq takes it, and may set pool_max_conns.
	URL string
	Log zerolog.Logger
	// Metrics may be nil.
	Metrics *metrics.Metrics
	// NoMigration refuses an older schema. It is for tools that run beside the nodes,
	// which a migration would shut out.
	NoMigration bool
}

// Store is one node's connection to the database.
type Store struct {
	log     zerolog.Logger
	metrics *metrics.Metrics
	// appends and watcher are one connection each, which no upload can take.
	pool, appends, watcher *pgxpool.Pool
	queue                  *group.Queue[*pending]

	health health
	stored storedBytes
	// fullUntil is when a full disk is next worth trying, in Unix nanoseconds.
	fullUntil atomic.Int64
	// deleted wakes the upkeep.
	deleted chan struct{}

	// open ends when Close is called, and connected once the queue has drained.
	open, connected  context.Context
	shut, disconnect context.CancelFunc
	upkeep           sync.WaitGroup
}

var _ store.Store = (*Store)(nil)

// Open connects, and brings the schema up to date. It refuses a database that a
// newer version has migrated.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	if cfg.Metrics == nil {
		cfg.Metrics = metrics.New()
	}
	config, err := parseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, config.ConnConfig, cfg); err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	single := config.Copy()
	single.MinConns, single.MinIdleConns, single.MaxConns = 0, 0, 1
	s := &Store{log: cfg.Log, metrics: cfg.Metrics, deleted: make(chan struct{}, 1)}
	s.stored.byTenant = map[string]reading{}
	s.connected, s.disconnect = context.WithCancel(context.Background())
	s.open, s.shut = context.WithCancel(s.connected)
	if s.pool, err = pgxpool.NewWithConfig(s.connected, config); err != nil {
		return nil, err
	}
	if s.appends, err = pgxpool.NewWithConfig(s.connected, single); err != nil {
		s.pool.Close()
		return nil, err
	}
	if s.watcher, err = pgxpool.NewWithConfig(s.connected, single.Copy()); err != nil {
		s.pool.Close()
		s.appends.Close()
		return nil, err
	}
	s.queue = group.Start(s.commit)
	if err := errors.Join(s.measure(ctx), s.probe(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.upkeep.Go(s.keepUp)
	s.upkeep.Go(s.watch)
	return s, nil
}

// Free implements [store.Store]. PostgreSQL does not say how much room its server has.
func (s *Store) Free() int64 { return math.MaxInt64 }

// Writable implements [store.Store].
func (s *Store) Writable() error {
	switch {
	case s.open.Err() != nil:
		return store.ErrClosed
	case time.Now().UnixNano() < s.fullUntil.Load():
		return store.ErrFull
	}
	return s.health.err()
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.shut()
	s.upkeep.Wait()
	s.queue.Close()
	s.disconnect()
	s.watcher.Close()
	s.appends.Close()
	s.pool.Close()
	return nil
}
