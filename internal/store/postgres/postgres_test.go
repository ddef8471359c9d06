package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/internal/store/badger"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/store/storetest"
	"troupe/metrics"
)

// A pool's health check takes half a second to notice that it has been closed.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/jackc/pgx/v5/pgxpool.(*Pool).triggerHealthCheck.func1"))
}

func at(url string) storetest.Place {
	return func(t testing.TB) storetest.Opener {
		return func(m *metrics.Metrics) (store.Store, error) { return Open(t.Context(), Config{URL: url, Metrics: m}) }
	}
}

const emptyTables = `
	delete from troupe.sessions; delete from troupe.forks; delete from troupe.events; delete from troupe.snapshots;
	delete from troupe.receipts; delete from troupe.citations; delete from troupe.objects; delete from troupe.tallies;
	delete from troupe.deleted; delete from troupe.purges; delete from troupe.users; delete from troupe.agents;
	delete from troupe.ledger; delete from troupe.counters`

// on empties and reuses its databases, since making one takes longer than most tests.
func on(server *pgtest.Server) storetest.Place {
	free := make(chan string, 64)
	return func(t testing.TB) storetest.Opener {
		var url string
		select {
		case url = <-free:
			execute(t, url, emptyTables)
		default:
			url = server.Database(t)
		}
		t.Cleanup(func() { free <- url })
		return at(url)(t)
	}
}

func BenchmarkTurn(b *testing.B) { storetest.Turns(b, on(pgtest.New(b))) }

func BenchmarkScale(b *testing.B) { storetest.Scales(b, on(pgtest.New(b))) }

func TestStore(t *testing.T) {
	server := pgtest.New(t)
	t.Run("Contract", func(t *testing.T) { storetest.Run(t, on(server)) })
	for name, test := range map[string]func(t *testing.T, url string){
		"NodesStartAtOnce":                   nodesStartAtOnce,
		"ANewerSchemaIsRefused":              aNewerSchemaIsRefused,
		"CommitsAreAlwaysSynced":             commitsAreAlwaysSynced,
		"EachQueryHasItsIndex":               eachQueryHasItsIndex,
		"Format1IsMigratedInPlace":           format1IsMigratedInPlace,
		"AnInterruptedMigrationLosesNothing": anInterruptedMigrationLosesNothing,
		"AnEarlierVersionCanNoLongerWrite":   anEarlierVersionCanNoLongerWrite,
		"APoolOnAStandbyIsReset":             aPoolOnAStandbyIsReset,
		"LastingFailuresAreNamed":            lastingFailuresAreNamed,
		"NodesShareTheAccounts":              nodesShareTheAccounts,
		"NodesCompete":                       nodesCompete,
		"NodesLockInOneOrder":                nodesLockInOneOrder,
		"OnlyAnAbandonedForkGoes":            onlyAnAbandonedForkGoes,
		"ServerErrorsStayWithTheirMember":    serverErrorsStayWithTheirMember,
		"ArchivesMoveBothWays":               archivesMoveBothWays,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.Database(t)) })
	}
	require.NotContains(t, server.Log(), "deadlock")
	t.Run("ServerRestarts", func(t *testing.T) { serverRestarts(t, server) })
}

func execute(t testing.TB, url, script string) {
	t.Helper()
	pgtest.Execute(t, url, `set troupe.schema = `+schemaVersion+`;`+script)
}

func nodesStartAtOnce(t *testing.T, url string) {
	var nodes errgroup.Group
	for i := range 6 {
		nodes.Go(func() error {
			s, err := Open(t.Context(), Config{URL: url})
			if err != nil {
				return err
			}
			defer s.Close()
			return s.Create(t.Context(), storetest.Root(fmt.Sprint(i)))
		})
	}
	require.NoError(t, nodes.Wait())
}

func aNewerSchemaIsRefused(t *testing.T, url string) {
	running := storetest.New(t, at(url)).Store.(*Store)
	execute(t, url, `insert into troupe.migrations (version) values (99)`)
	require.ErrorIs(t, running.probe(t.Context()), store.ErrBroken)
	_, err := Open(t.Context(), Config{URL: url})
	require.ErrorIs(t, err, ErrFormat)
	require.ErrorContains(t, err, "version 99")
}

func TestABadURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{"", "postgres://troupe:sec/ret@127.0.0.1:port/db"} {
		_, err := Open(t.Context(), Config{URL: url})
		require.ErrorContains(t, err, "URL is not valid")
		require.NotContains(t, err.Error(), "sec")
	}
}

func commitsAreAlwaysSynced(t *testing.T, url string) {
	for given, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		f := storetest.New(t, at(url+"&synchronous_commit="+given))
		got, err := row(t.Context(), f.Store.(*Store), pgx.RowTo[string], `show synchronous_commit`)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// A connection keeps its plans while the table grows, and an import is one connection.
func eachQueryHasItsIndex(t *testing.T, url string) {
	s := storetest.New(t, at(url)).Store.(*Store)
	for query, index := range map[string]string{
		selectHeads + `where tenant = $1 and id = $2`:     "sessions_pkey",
		listQuery(store.Query{}):                          "sessions_listed",
		listQuery(store.Query{ByUpdate: true}):            "sessions_updated",
		listQuery(store.Query{UserID: 1}):                 "sessions_user_listed",
		listQuery(store.Query{UserID: 1, ByUpdate: true}): "sessions_user_updated",
		selectActive:     "sessions_parked",
		selectUnfinished: "sessions_unfinished",
		selectDue:        "sessions_due",
		selectNextWake:   "sessions_due",
		selectWaiting:    "sessions_waiting",
	} {
		var plan []string
		err := s.call(t.Context(), s.pool, once, func(ctx context.Context, conn *pgx.Conn) error {
			prepared, err := conn.PgConn().Prepare(ctx, "planned", query, nil)
			if err != nil {
				return err
			}
			arguments := strings.Repeat(",null", len(prepared.ParamOIDs))[1:]
			result, _ := conn.Query(ctx, `explain execute planned (`+arguments+`)`, pgx.QueryExecModeSimpleProtocol)
			plan, err = pgx.CollectRows(result, pgx.RowTo[string])
			return errors.Join(err, conn.PgConn().Deallocate(ctx, "planned"))
		})
		require.NoError(t, err)
		require.Contains(t, strings.Join(plan, "\n"), index)
		require.NotRegexp(t, `Sort  \(`, strings.Join(plan, "\n"))
	}
}

func nodesShareTheAccounts(t *testing.T, url string) {
	f, nodes := threeNodes(t, url)
	const each = 30
	var writers errgroup.Group
	for i := range each * len(nodes) {
		writers.Go(func() error {
			c := storetest.Root(fmt.Sprint(i))
			c.WaitsFor, c.Usage = "key", []store.Usage{storetest.Used(7, "main", 1)}
			return nodes[i%len(nodes)].Create(t.Context(), c)
		})
	}
	require.NoError(t, writers.Wait())
	f.Equal([]store.Entry{{Usage: storetest.Used(7, "main", 3*each)}}, f.Ledger())
	for _, node := range nodes {
		f.NoError(node.(*Store).probe(t.Context()))
		f.Equal(3*each*f.HeadOf("0").Bytes, node.Stored(storetest.Tenant))
		waits, err := node.Waits(t.Context())
		f.NoError(err)
		f.Equal(map[string]int{"key": 3 * each}, waits)
	}
}

func threeNodes(t *testing.T, url string) (*storetest.Fixture, []store.Store) {
	f := storetest.New(t, at(url))
	return f, []store.Store{f.Store, storetest.New(t, at(url)).Store, storetest.New(t, at(url)).Store}
}

func nodesCompete(t *testing.T, url string) {
	f, nodes := threeNodes(t, url)
	storetest.Rivals(f, nodes...)
	storetest.RaceCollect(f, nodes...)
}

// Each node has a child in every tree, and goes through the trees and the images
// in an order of its own.
func nodesLockInOneOrder(t *testing.T, url string) {
	const trees = 7
	rounds := storetest.Scale(400, 10)
	f, nodes := threeNodes(t, url)
	for tree := range trees {
		f.Put(storetest.Contested(tree))
		f.Make(storetest.Root(fmt.Sprint(tree)))
		for node := range nodes {
			f.Make(storetest.Child(fmt.Sprint(tree, "/", node), fmt.Sprint(tree), fmt.Sprint(tree)))
		}
	}
	var wg sync.WaitGroup
	for n, node := range nodes {
		wg.Go(func() {
			for round := range rounds {
				var answered sync.WaitGroup
				for i := range trees {
					c := storetest.Next(fmt.Sprint((i*(2*n+1)+round)%trees, "/", n), uint64(round+1), 1)
					c.Spend, c.Citations = 1, storetest.Cite(storetest.Contested(i*(n+2)), 1-round%2*2)
					answered.Add(1)
					node.Append(c, func(_ int64, err error) {
						defer answered.Done()
						if err != nil {
							t.Error(err)
						}
					})
				}
				answered.Wait()
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, rounds*len(nodes), f.Commit(storetest.Next("0", 1, 0)))
}

func onlyAnAbandonedForkGoes(t *testing.T, url string) {
	ctx := t.Context()
	staging, restarting := storetest.New(t, at(url)), storetest.New(t, at(url))
	for _, id := range []string{"live", "abandoned"} {
		staging.Put(id)
		require.NoError(t, staging.Stage(ctx, storetest.Key(id), 0, storetest.Records(0, 2, 40), storetest.Cite(id, 1)))
	}
	execute(t, url, `
		update troupe.forks set touched = now() - interval '61 minutes' where id = 'abandoned';
		insert into troupe.receipts values ('', '', '', '', null, null, now());
		insert into troupe.deleted values ('', '', now())`)
	restarting.Reopen()
	s := restarting.Store.(*Store)
	require.NoError(t, s.tick(ctx))
	left, err := row(ctx, s, pgx.RowTo[[]int], `select array[
		(select count(*) from troupe.receipts), (select count(*) from troupe.deleted),
		(select count(*) from troupe.events), (select count(*) from troupe.tallies)]`)
	require.NoError(t, err)
	require.Equal(t, []int{0, 0, 1, 1}, left)
	require.Equal(t, 1, restarting.Sweep())
	require.True(t, restarting.Holds("live"))

	fork := storetest.Root("live")
	fork.Commit = storetest.Next("live", 2, 1)
	staging.Make(fork)
	require.Equal(t, storetest.Records(0, 3, 40), restarting.LogOf("live"))
}

func serverErrorsStayWithTheirMember(t *testing.T, url string) {
	f := storetest.New(t, at(url))
	f.Make(storetest.Root("a"), storetest.Root("b"), storetest.Root("c"))
	execute(t, url, `
		create function no_room() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
		create trigger no_room before update on troupe.sessions for each row when (new.id = 'b') execute function no_room()`)
	var members []*pending
	outcomes := map[string]error{}
	for _, id := range []string{"a", "b", "c"} {
		members = append(members, &pending{storetest.Next(id, 1, 1), func(_ int64, err error) { outcomes[id] = err }})
	}
	f.Store.(*Store).commit(members)
	require.ErrorIs(t, outcomes["b"], store.ErrFull)
	require.Positive(t, f.Store.(*Store).fullUntil.Load())
	require.Equal(t, map[string]error{"a": nil, "b": outcomes["b"], "c": nil}, outcomes)
	require.Len(t, f.LogOf("b"), 1)
	require.Len(t, f.LogOf("c"), 2)
}

func archivesMoveBothWays(t *testing.T, url string) {
	folder := func(t testing.TB) storetest.Opener {
		dir := t.TempDir()
		return func(m *metrics.Metrics) (store.Store, error) { return badger.Open(badger.Config{Dir: dir, Metrics: m}) }
	}
	move := func(from, to *storetest.Fixture) {
		var file bytes.Buffer
		require.NoError(t, archive.Write(t.Context(), &file, from, nil))
		require.ErrorIs(t, archive.Restore(t.Context(), bytes.NewReader(file.Bytes()[:file.Len()-1]), to, nil), archive.ErrCutShort)
		require.NoError(t, archive.Restore(t.Context(), &file, to, nil))
	}
	storetest.Move(storetest.New(t, folder), storetest.New(t, at(url)), move)
	execute(t, url, `drop schema troupe cascade`)
	storetest.Move(storetest.New(t, at(url)), storetest.New(t, folder), move)
}

// Writers go on as a session's owner does: after a failure they read the head.
func serverRestarts(t *testing.T, server *pgtest.Server) {
	f := storetest.New(t, on(server))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	progress := make(chan struct{})
	var writers errgroup.Group
	for i := range 8 {
		id := fmt.Sprint(i)
		f.Make(storetest.Root(id))
		writers.Go(func() error { return keepWriting(ctx, f.Store, id, progress) })
	}
	advance := func() {
		for range 40 {
			select {
			case <-progress:
			case <-time.After(time.Minute):
				stop()
				t.Fatal("the writers have stopped: ", writers.Wait())
			}
		}
	}
	for _, end := range []func(){server.Stop, server.Crash} {
		advance()
		end()
		server.Start()
	}
	advance()
	stop()
	require.NoError(t, writers.Wait())
	for i := range 8 {
		id := fmt.Sprint(i)
		require.Equal(t, storetest.Records(0, int(f.HeadOf(id).Seq), 40), f.LogOf(id))
	}
}

func keepWriting(ctx context.Context, s store.Store, id string, progress chan<- struct{}) error {
	for seq := uint64(1); ctx.Err() == nil; {
		if _, err := storetest.Append(s, storetest.Next(id, seq, 2)); err == nil {
			seq += 2
			select {
			case progress <- struct{}{}:
			default:
			}
			continue
		}
		head, err := s.Head(context.WithoutCancel(ctx), storetest.Key(id))
		if err != nil {
			return err
		}
		if head.Seq != seq && head.Seq != seq+2 {
			return fmt.Errorf("event %d was acknowledged, and the log ends at %d", seq, head.Seq)
		}
		seq = head.Seq
	}
	return nil
}
