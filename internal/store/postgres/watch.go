package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
)

const (
	watchEvery = time.Second
	// awayAfter is how long the server may fail before Writable says so. A restart
	// is usually shorter, and its callers wait instead of being refused.
	awayAfter = 3 * time.Second
)

// health is what the watch has seen of the server.
type health struct {
	mu sync.Mutex
	// failure is nil while the server takes writes, and since is when it began.
	failure error
	since   time.Time
	// waiting is cancelled to end the calls that hang on a silent server, and then replaced.
	waiting context.Context
	giveUp  context.CancelFunc
}

// err returns why the server has taken no writes for a while, or nil.
func (h *health) err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil || time.Since(h.since) < awayAfter {
		return nil
	}
	return h.failure
}

// calls returns a context that ends once the server has been away for too long.
func (h *health) calls() context.Context {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting, h.giveUp = context.WithCancel(context.Background())
	}
	return h.waiting
}

// note records the outcome of a probe that began at start, and reports whether that is news.
func (h *health) note(failure error, start time.Time) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed = (failure == nil) != (h.failure == nil)
	if changed {
		h.since = start
	}
	h.failure = failure
	if failure != nil && time.Since(h.since) > patience && h.waiting != nil {
		h.giveUp()
		h.waiting = nil
	}
	return changed
}

// watch probes the server each second, on a connection that no other work can take.
func (s *Store) watch() {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-s.open.Done():
			return
		case <-tick.C:
		}
		start := time.Now()
		err := s.probe(s.open)
		switch {
		case s.open.Err() != nil || !s.health.note(err, start):
		case err != nil:
			s.log.Warn().Err(err).Msg("PostgreSQL takes no writes from this node")
		default:
			s.log.Info().Msg("PostgreSQL takes writes again")
		}
	}
}

var errReadOnly = errors.New("the server is read-only, as a standby is")

// probe checks that this node could write, and reads the tenants' bytes.
func (s *Store) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, err := s.try(ctx, s.watcher, repeatable, func(ctx context.Context, conn *pgx.Conn) error {
		var readOnly, current bool
		const state = `select current_setting('transaction_read_only')::bool, max(version) = ` + schemaVersion + ` from troupe.migrations`
		switch err := conn.QueryRow(ctx, state).Scan(&readOnly, &current); {
		case err != nil:
			return err
		case readOnly:
			s.reconnect()
			return errReadOnly
		case !current:
			return fmt.Errorf("%w: %w; upgrade this node", store.ErrBroken, ErrFormat)
		}
		return s.stored.refresh(ctx, conn)
	})
	if err == nil {
		return nil
	}
	return s.unavailable(err)
}
