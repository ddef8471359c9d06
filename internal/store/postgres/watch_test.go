package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/store/storetest"
)

// The open connections refuse writes as a demoted primary's do, and new ones reach the primary.
func aPoolOnAStandbyIsReset(t *testing.T, url string) {
	f := storetest.New(t, at(url+"&pool_max_conns=1"))
	s := f.Store.(*Store)
	demote := func(pool *pgxpool.Pool) {
		_, err := pool.Exec(t.Context(), `set default_transaction_read_only = on`)
		f.NoError(err)
	}
	demote(s.pool)
	f.Make(storetest.Root("a"))
	demote(s.appends)
	f.Commit(storetest.Next("a", 1, 1))
	f.Len(f.LogOf("a"), 2)

	// While there is only a standby, the node says so.
	conn, err := s.watcher.Acquire(t.Context())
	f.NoError(err)
	_, err = conn.Exec(t.Context(), `
		do $$ begin execute format('alter database %I set default_transaction_read_only = on', current_database()); end $$;
		set default_transaction_read_only = on`)
	conn.Release()
	f.NoError(err)
	for range 2 {
		f.ErrorIs(s.probe(t.Context()), store.ErrUnavailable)
	}
}

func lastingFailuresAreNamed(t *testing.T, url string) {
	f := storetest.New(t, at(url))
	f.Make(storetest.Root("a"))
	execute(t, url, `alter table troupe.events rename to lost`)
	f.Refuse(storetest.Next("a", 1, 1), store.ErrBroken)
	_, err := f.Events(t.Context(), storetest.Key("a"), 0, 1, 1)
	f.ErrorIs(err, store.ErrBroken)
	f.ErrorContains(err, "troupe.events")
}

func TestAServerThatStaysSilentEndsTheCallsThatWait(t *testing.T) {
	s := storetest.New(t, at(pgtest.New(t).Database(t))).Store.(*Store)
	silence := s.unavailable(errors.New("no answer"))
	hanging, outcome := make(chan struct{}), make(chan error)
	go func() {
		outcome <- s.call(t.Context(), s.pool, once, func(ctx context.Context, _ *pgx.Conn) error {
			close(hanging)
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	<-hanging
	s.health.note(silence, time.Now().Add(-patience-time.Second))
	require.ErrorIs(t, <-outcome, store.ErrUnavailable)
	require.NoError(t, s.probe(t.Context()))
}

func TestAShortAbsenceRefusesNothing(t *testing.T) {
	var h health
	h.note(store.ErrUnavailable, time.Now().Add(time.Hour))
	require.NoError(t, h.err())
	h.note(nil, time.Now())
	h.note(store.ErrUnavailable, time.Now().Add(-awayAfter))
	h.note(store.ErrUnavailable, time.Now())
	require.ErrorIs(t, h.err(), store.ErrUnavailable)
	h.note(nil, time.Now())
	require.NoError(t, h.err())
}
