package tests

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"troupe/internal/bench"
	"troupe/tests/harness"
)

// spread opens each session through the next node, which two times in three is not its own.
type spread struct {
	host  *harness.Host
	nodes []*bench.Host
	turn  atomic.Uint32
}

func (s *spread) Open(ctx context.Context) (bench.Session, error) {
	return s.nodes[int(s.turn.Add(1))%len(s.nodes)].Open(ctx)
}

func (s *spread) Usage() (bench.Usage, error) {
	return bench.Usage{CPU: time.Duration(s.host.Metric("process_cpu_seconds_total") * float64(time.Second))}, nil
}

// crowdSize is how many sessions gather opens.
const crowdSize = 256

func gather(b *testing.B, h *harness.Host) *bench.Sessions {
	h.Start()
	target := &spread{host: h}
	for _, node := range h.Nodes() {
		target.nodes = append(target.nodes, bench.NewHost(&bench.Process{URL: node.URL}, harness.Token))
	}
	crowd, err := bench.OpenSessions(b.Context(), target, crowdSize)
	require.NoError(b, err)
	b.Cleanup(crowd.Close)
	return crowd
}

// databaseCPU returns the seconds that PostgreSQL's present processes have used.
func databaseCPU(b *testing.B, db *pgx.Conn) (seconds float64) {
	rows, _ := db.Query(b.Context(), "select pid from pg_stat_activity")
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	require.NoError(b, err)
	for _, pid := range pids {
		if times, err := (&process.Process{Pid: pid}).Times(); err == nil {
			seconds += times.User + times.System
		}
	}
	return seconds
}

// BenchmarkCluster gives the same turns, alternately, to one node on Badger and to three on PostgreSQL.
func BenchmarkCluster(b *testing.B) {
	const sessions, turns = crowdSize, 8
	url, stop, err := bench.Serve(&bench.Model{Chunks: 32})
	require.NoError(b, err)
	defer stop()
	model := fmt.Sprintf("[models.main]\napi = \"openai\"\nmodel = \"m\"\nbase_url = %q", url)
	single, cluster := harness.New(b, model), harness.NewServers(b).NewCluster(b, model)
	alone, together := gather(b, single), gather(b, cluster)
	db, err := pgx.Connect(b.Context(), cluster.Database)
	require.NoError(b, err)
	defer db.Close(b.Context())
	run := func(crowd *bench.Sessions) float64 {
		report, err := crowd.Run(b.Context(), bench.Load{Turns: turns})
		require.NoError(b, err)
		return report.CPUPerTurnMS
	}
	run(alone)
	run(together)

	var one, three float64
	database := databaseCPU(b, db)
	for b.Loop() {
		one, three = one+run(alone), three+run(together)
	}
	b.ReportMetric(one/float64(b.N), "single-ms/turn")
	b.ReportMetric(three/float64(b.N), "cluster-ms/turn")
	b.ReportMetric(three/one, "cluster/single")
	b.ReportMetric((databaseCPU(b, db)-database)*1000/float64(b.N*sessions*turns), "postgres-ms/turn")
}
