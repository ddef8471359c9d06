package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"troupe/internal/store"
)

const (
	defaultConns   = 10
	connectTimeout = 5 * time.Second
	// patience is how long a call waits for a server that is away.
	patience   = 20 * time.Second
	retryEvery = 100 * time.Millisecond
	// callTimeout ends a call on a connection that has gone silent while the server answers others.
	callTimeout = 2 * time.Minute
	fullFor     = time.Second
)

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || url == "" {
		// The parser's own message quotes the URL, and can't always find the password in it.
		return nil, errors.New("the PostgreSQL URL is not valid, or names a file that can't be read; write it as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.ValidateConnect == nil {
		// Of several hosts, the one to use is the primary, whichever that is now.
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.PingTimeout = connectTimeout
	config.AfterConnect = prepare
	return config, nil
}

// settings override the server's, the role's and the URL's. A synchronous_commit
// other than off is the operator's choice about replicas, and is pinned as it is.
// Every query has one good plan, through an index, even while a table is still small.
const settings = `
	select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);
	set default_transaction_isolation = 'read committed';
	set plan_cache_mode = force_generic_plan;
	set enable_seqscan = off;
	set enable_bitmapscan = off;
	set jit = off;
	set troupe.schema = ` + schemaVersion

func prepare(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	// LoadTypes would take them all in one query, which is ten times as slow.
	for _, element := range []string{"troupe.pack", "troupe.citation", "troupe.receipt", "troupe.usage", "troupe.commit"} {
		for _, typeName := range []string{element, element + "[]"} {
			loaded, err := conn.LoadType(ctx, typeName)
			if err != nil {
				return err
			}
			conn.TypeMap().RegisterType(loaded)
		}
	}
	return nil
}

// repeatability says whether a call may run again after its connection broke.
type repeatability bool

const (
	repeatable repeatability = true
	once       repeatability = false
)

// call runs one statement on a connection of pool, and gives it callTimeout.
func (s *Store) call(ctx context.Context, pool *pgxpool.Pool, repeat repeatability, run func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.use(ctx, pool, repeat, run)
}

// use runs with a connection of pool, again if that is safe, until Close.
func (s *Store) use(ctx context.Context, pool *pgxpool.Pool, repeat repeatability, run func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.connected, cancel)()
	waiting := s.health.calls()
	defer context.AfterFunc(waiting, cancel)()
	for start := time.Now(); s.connected.Err() == nil; {
		again, err := s.try(ctx, pool, repeat, run)
		if err != nil && s.connected.Err() != nil && (repeat == repeatable || again) {
			break
		}
		switch {
		case err != nil && waiting.Err() != nil, again && time.Since(start) > patience:
			return s.unavailable(err)
		case !again || s.open.Err() != nil:
			return s.explain(err)
		}
		select {
		case <-ctx.Done():
			return s.unavailable(fmt.Errorf("%w while waiting for PostgreSQL: %w", ctx.Err(), err))
		case <-time.After(retryEvery):
		}
	}
	return store.ErrClosed
}

func (s *Store) try(ctx context.Context, pool *pgxpool.Pool, repeat repeatability, run func(context.Context, *pgx.Conn) error) (again bool, err error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return true, err
	}
	defer conn.Release()
	if err = run(ctx, conn.Conn()); err == nil || ctx.Err() != nil {
		return false, err
	}
	if conn.Conn().IsClosed() {
		// The server has probably restarted, and then the idle connections are dead too.
		s.reconnect()
		return repeat == repeatable, err
	}
	if sqlState(err) == readOnly {
		// After a failover the connections lead to a standby. Nothing was written.
		s.reconnect()
		return true, err
	}
	if sqlState(err) == deadlock {
		s.log.Warn().Err(err).Msg("repeating a write that PostgreSQL rolled back")
		return true, err
	}
	return false, err
}

func (s *Store) reconnect() {
	s.pool.Reset()
	s.appends.Reset()
	s.watcher.Reset()
}

// rows returns what scan makes of each row of a query that changes nothing.
func rows[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], query string, args ...any) (all []T, err error) {
	err = s.call(ctx, s.pool, repeatable, func(ctx context.Context, conn *pgx.Conn) (err error) {
		result, _ := conn.Query(ctx, query, args...) // CollectRows reports the error.
		all, err = pgx.CollectRows(result, scan)
		return err
	})
	return all, err
}

// row is rows for a query that finds one row, or fails with ErrNotFound.
func row[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], query string, args ...any) (found T, err error) {
	all, err := rows(ctx, s, scan, query, args...)
	if err != nil {
		return found, err
	}
	if len(all) == 0 {
		return found, store.ErrNotFound
	}
	return all[0], nil
}

// write runs a statement that returns one value, and scans that into result unless it is nil.
func (s *Store) write(ctx context.Context, repeat repeatability, result any, statement string, args ...any) error {
	return s.call(ctx, s.pool, repeat, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, statement, args...).Scan(result)
	})
}
