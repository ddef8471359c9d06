package postgres

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/codec"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/store/storetest"
)

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// writeFormat1 makes the tables of format 1, with the rows that it had for items.
func writeFormat1(t *testing.T, url string, items iter.Seq[store.Item]) {
	tables, err := scripts.ReadFile(migrations[0].script)
	require.NoError(t, err)
	pgtest.Execute(t, url, beginMigration+`; insert into troupe.migrations (version) values (1), (2), (3);`+string(tables))
	rows, numbers := map[string][][]any{}, map[string]uint64{}
	add := func(table string, row ...any) { rows[table] = append(rows[table], row) }
	for item := range items {
		switch it := item.(type) {
		case store.Object:
			add("objects", name(it.ID), 1, 0, it.Data)
		case store.Session:
			numbers[it.Key.ID] = it.Ordinal
			add("sessions", name(it.Key.Tenant), name(it.Key.ID), it.Ordinal, name(""), name(it.Key.ID), name(""),
				it.CreatedAt.UnixMicro(), it.Ordinal, it.Epoch, it.Seq, int16(it.Activity), 0, 0, it.Summary)
		case store.Events:
			add("events", numbers[it.Key.ID], len(it.Records), []byte(codec.Writer{}.Events(it.Records)))
		case store.Cited:
			add("citations", numbers[it.Key.ID], name(it.Ref.AttachmentID), it.Delta, []byte(codec.Writer{}.Ref(it.Ref)))
		case store.Answered:
			add("receipts", name(it.Key.Session.Tenant), name(it.Key.Session.ID), name(it.Key.Route), name(it.Key.RPCID), it.Digest, it.Answer, it.Expires)
		}
	}
	conn := connect(t, url)
	for table, values := range rows {
		var columns []string
		const query = `select array_agg(attname::text order by attnum) from pg_attribute where attrelid = $1::text::regclass and attnum > 0`
		require.NoError(t, conn.QueryRow(t.Context(), query, "troupe."+table).Scan(&columns))
		_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"troupe", table}, columns, pgx.CopyFromRows(values))
		require.NoError(t, err)
	}
}

func format1IsMigratedInPlace(t *testing.T, url string) {
	writeFormat1(t, url, slices.Values(storetest.OldItems()))
	_, err := Open(t.Context(), Config{URL: url, NoMigration: true})
	require.ErrorIs(t, err, ErrNotMigrated)
	storetest.New(t, at(url)).HoldsOldItems()
}

// onLog returns a logger that calls do for each message that starts with prefix.
func onLog(t *testing.T, prefix string, do func()) zerolog.Logger {
	return zerolog.New(zerolog.NewTestWriter(t)).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.HasPrefix(message, prefix) {
			do()
		}
	}))
}

func anInterruptedMigrationLosesNothing(t *testing.T, url string) {
	const sessions = 2500
	writeFormat1(t, url, storetest.OldCrowd(sessions))
	old := connect(t, url)
	// To the server, a node that is killed is a connection that ends.
	log := onLog(t, "migrated", func() {
		_, err := old.Exec(t.Context(), `
			select pg_terminate_backend(pid, 60000) from pg_stat_activity
			where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'`)
		require.NoError(t, err)
	})
	_, err := Open(t.Context(), Config{URL: url, Log: log})
	require.Error(t, err)
	_, err = old.Exec(t.Context(), `update troupe.sessions set epoch = epoch + 1`)
	require.NoError(t, err, "the earlier version must be able to go on")
	storetest.New(t, at(url)).HoldsOldCrowd(sessions)
}

func anEarlierVersionCanNoLongerWrite(t *testing.T, url string) {
	writeFormat1(t, url, slices.Values(storetest.OldItems()))
	writes := []string{`update troupe.sessions set seq = seq + 1`, `delete from troupe.objects`, `delete from troupe.forks`}
	outcomes, watcher := make(chan error, len(writes)), connect(t, url)
	// These writes are already waiting for the migration's locks when it commits.
	log := onLog(t, "migrating the store from format 1;", func() {
		for _, write := range writes {
			conn := connect(t, url)
			go func() {
				_, err := conn.Exec(t.Context(), write)
				outcomes <- err
			}()
		}
		for waiting := 0; waiting < len(writes); {
			require.NoError(t, watcher.QueryRow(t.Context(), `select count(*) from pg_locks where not granted`).Scan(&waiting))
		}
	})
	s, err := Open(t.Context(), Config{URL: url, Log: log})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	for range writes {
		require.ErrorContains(t, <-outcomes, "upgrade this node")
	}
	storetest.New(t, at(url)).HoldsOldItems()
}

func TestMigratingAMillionSessionsShowsProgress(t *testing.T) {
	if !*storetest.Big {
		t.Skip("it runs only with -big")
	}
	const sessions = 1_000_000
	url, reports := pgtest.New(t).Database(t), 0
	writeFormat1(t, url, storetest.OldCrowd(sessions))
	start := time.Now()
	s, err := Open(t.Context(), Config{URL: url, Log: onLog(t, "migrating", func() { reports++ })})
	require.NoError(t, err)
	t.Log("opening took", time.Since(start))
	require.NoError(t, s.Close())
	require.Greater(t, reports, 1)
	storetest.New(t, at(url)).HoldsOldCrowd(sessions)
}
