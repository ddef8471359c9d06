package harness

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/cluster/etcdtest"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/testenv"
)

var clustered = flag.Bool("cluster", false, "run each host as three nodes on etcd and PostgreSQL")

// Clustered reports whether hosts are clusters.
func Clustered() bool { return *clustered }

// Secret is what the nodes of a test's cluster share.
const Secret = "the-cluster-secret-for-tests"

// Servers is what a cluster needs, on loopback.
type Servers struct {
	Postgres *pgtest.Server
	Etcd     *etcdtest.Server
}

// NewServers starts servers that stop with the test.
func NewServers(t testing.TB) *Servers {
	t.Helper()
	if testenv.Race {
		t.Skip("Proto.Actor's etcd provider has data races of its own")
	}
	return &Servers{Etcd: etcdtest.New(t), Postgres: pgtest.New(t)}
}

// NewCluster prepares three nodes with a database and a name of their own.
func (s *Servers) NewCluster(t testing.TB, config ...string) *Host {
	t.Helper()
	h := newHost(t, 3, append(slices.Clone(config), "[cluster]",
		fmt.Sprintf("name = %q", rand.Text()), fmt.Sprintf("etcd = [%q]", s.Etcd.Address), `listen = "127.0.0.1:0"`,
		`postgres_url_env = "TROUPE_POSTGRES"`, `secret_env = "TROUPE_CLUSTER_SECRET"`))
	h.Database = s.Postgres.Database(t)
	h.Env = []string{"TROUPE_POSTGRES=" + h.Database, "TROUPE_CLUSTER_SECRET=" + Secret}
	h.HTTP.Transport = &balancer{host: h, Transport: h.HTTP.Transport.(*http.Transport)}
	return h
}

// pinned marks the context of a request that must go to the node that it names.
type pinned struct{}

// Pin returns a context whose requests go to the first node.
func Pin(ctx context.Context) context.Context { return context.WithValue(ctx, pinned{}, true) }

// balancer sends each request to the next node that is serving.
type balancer struct {
	*http.Transport
	host *Host
	turn atomic.Uint32
}

func (b *balancer) RoundTrip(request *http.Request) (*http.Response, error) {
	var serving []string
	for _, node := range b.host.Nodes() {
		if address := node.serving.Load(); address != nil {
			serving = append(serving, *address)
		}
	}
	if len(serving) > 0 && request.Context().Value(pinned{}) == nil {
		request = request.Clone(request.Context())
		request.URL.Host, request.Host = serving[int(b.turn.Add(1))%len(serving)], ""
	}
	return b.Transport.RoundTrip(request)
}

// suite stands in for a test that lasts until [Main] ends.
type suite struct {
	testing.TB
	cleanups []func()
}

func (s *suite) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *suite) Context() context.Context { return context.Background() }

func (s *suite) TempDir() string {
	dir, err := os.MkdirTemp(buildDir, "")
	require.NoError(s, err)
	return dir
}

var shared struct {
	sync.Mutex
	suite   suite
	servers *Servers
}

func sharedServers(t testing.TB) *Servers {
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		shared.suite.TB = t
		shared.servers = NewServers(&shared.suite)
	}
	return shared.servers
}

func stopSharedServers() {
	for _, cleanup := range slices.Backward(shared.suite.cleanups) {
		cleanup()
	}
}
