//go:build unix

package tests

import (
	"crypto/tls"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// longOutage is how long a node is paused, or etcd down. It is the fault itself, not a wait for anything.
const longOutage = 15 * time.Second

// These tests bring their own servers, to do as they like with.
func startServers(t *testing.T) *harness.Servers {
	if harness.Clustered() {
		t.Skip("it is on a cluster with or without the flag")
	}
	t.Parallel()
	return harness.NewServers(t)
}

type underLoad struct {
	*history
	servers *harness.Servers
	nodes   []*harness.Node
	// toEtcd is the last node's link.
	toEtcd *harness.Link
}

func startLoadedCluster(t *testing.T) *underLoad {
	c := &underLoad{history: newHistory(), servers: startServers(t)}
	c.host = c.servers.NewCluster(t, c.config(t)...)
	c.nodes = c.host.Nodes()
	c.toEtcd = c.nodes[2].LinkTo(c.servers.Etcd.Address)
	c.host.Start()
	return c
}

// through keeps up the load before, during and after a fault, and checks its history.
func (c *underLoad) through(t *testing.T, name string, fault func()) {
	stop := c.load(t.Context(), name)
	c.await(8)
	fault()
	c.await(8)
	stop()
	checked, err := c.check(t.Context())
	require.NoError(t, err, name)
	t.Logf("%s: %d conversations are whole", name, checked)
}

// evict returns once the first node has seen a fault take another out.
func (c *underLoad) evict(fault func()) {
	evicted := c.nodes[0].Expect(`"left":1`)
	fault()
	evicted()
}

// splitBrain cuts a node off from etcd alone. It can't learn of its eviction, and
// goes on serving sessions that the others now own.
func (c *underLoad) splitBrain() {
	c.evict(c.toEtcd.Cut)
	c.await(16)
	c.toEtcd.Mend()
	c.nodes[2].AwaitExit()
}

func TestAClusterLosesNothingAsNodesComeAndGo(t *testing.T) {
	c := startLoadedCluster(t)
	c.through(t, "SIGKILL", func() { c.evict(c.nodes[1].Kill) })
	c.through(t, "a node joins", c.nodes[1].Start)
	c.through(t, "a rolling restart", func() {
		for _, node := range c.nodes {
			node.SetServing(false)
			node.Signal(syscall.SIGTERM)
			require.Zero(t, node.AwaitExit())
			node.Start()
		}
	})
	c.through(t, "SIGSTOP", func() {
		resume := time.After(longOutage)
		c.nodes[2].SetServing(false)
		c.evict(func() { c.nodes[2].Signal(syscall.SIGSTOP) })
		<-resume
		c.nodes[2].Signal(syscall.SIGCONT)
		require.Equal(t, 1, c.nodes[2].AwaitExit())
		require.Contains(t, c.nodes[2].Log(), "evicted from the cluster")
	})
}

func TestAClusterLosesNothingWhenItsServersFail(t *testing.T) {
	c := startLoadedCluster(t)
	c.through(t, "PostgreSQL restarts", func() {
		c.servers.Postgres.Crash()
		c.servers.Postgres.Start()
	})
	c.through(t, "etcd is down", func() {
		c.servers.Etcd.Kill()
		<-time.After(longOutage)
		c.servers.Etcd.Start()
	})
	c.through(t, "two nodes own a session", c.splitBrain)
	require.Contains(t, c.host.Log(), `"cause":"fenced"`)
}

func TestWithoutFencingTheCheckerFails(t *testing.T) {
	c := startLoadedCluster(t)
	c.host.MayPanic = true
	db, err := pgx.Connect(t.Context(), c.host.Database)
	require.NoError(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `
		alter table troupe.events drop constraint events_pkey;
		create index on troupe.events (session, last);
		do $$ begin
			execute replace(pg_get_functiondef('troupe.advance'::regproc), 'and seq = c.after and epoch <= c.epoch and not gone', '');
		end $$`)
	require.NoError(t, err)

	// A conversation that is merely slow does not count as a failure below.
	c.patience = 5 * time.Second
	stop := c.load(t.Context(), "unfenced")
	c.splitBrain()
	stop()
	_, err = c.check(t.Context())
	require.Regexp(t, `has event \d+ in place of|heard what the log does not say|out of order, twice|has a gap|store failed`, err)

}

func TestADeadNodesSessionsResumeUnpromptedAndTheirSubscribersFollow(t *testing.T) {
	const sessions = 24
	servers, model := startServers(t), mock.New(t, mock.Options{})
	h := servers.NewCluster(t, model.TOML("main", mock.OpenAI))
	h.Start()
	var (
		calls  []*mock.Call
		checks []func()
	)
	for range sessions {
		s := h.NewSession()
		stream, err := h.Subscribe(harness.Pin(h.Context()), s.ID, 0)
		require.NoError(t, err)
		defer stream.Close()
		s.Queue("hello")
		calls = append(calls, model.Next())
		checks = append(checks, func() {
			var (
				heard    []messages.Event
				streamed string
			)
			for event, err := range stream.All() {
				require.NoError(t, err, "the stream itself survives")
				if delta, live := event.Data.(*messages.AssistantDelta); live {
					streamed += delta.Text
				} else if heard = append(heard, event); event.Type == "run/end" {
					break
				}
			}
			require.Equal(t, s.Events(), heard)
			require.Equal(t, "an answer", streamed)
		})
	}

	victim := h.Nodes()[1]
	orphans := int(victim.Metric("troupe_sessions_live"))
	require.Positive(t, orphans)
	killed := time.Now()
	victim.Kill()
	for range orphans {
		calls = append(calls, model.Next())
	}
	t.Logf("%d sessions resumed within %v of the kill", orphans, time.Since(killed).Round(time.Millisecond))
	for _, call := range calls {
		call.Reply("an ", "answer")
	}
	for _, check := range checks {
		check()
	}
}

func TestAPeerWithoutTheSecretIsShutOut(t *testing.T) {
	h := startServers(t).NewCluster(t)
	h.Start()
	address := regexp.MustCompile(`"address":"([^"]+)"`).FindStringSubmatch(h.Nodes()[0].Log())[1]
	for name, transport := range map[string]credentials.TransportCredentials{
		"without TLS":           insecure.NewCredentials(),
		"without a certificate": credentials.NewTLS(&tls.Config{InsecureSkipVerify: true}),
	} {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
		require.NoError(t, err)
		for _, method := range []string{"/troupe.Node/Ask", "/remote.Remoting/Receive"} {
			err := conn.Invoke(h.Context(), method, &emptypb.Empty{}, &emptypb.Empty{})
			require.Equal(t, "Unavailable", status.Code(err).String(), "%s %s", method, name)
		}
		require.NoError(t, conn.Close())
	}

	for secret, refusal := range map[string]string{"another-secret-altogether": "does not have this node's secret", "short": "at least 16"} {
		stranger := h.CLI("serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--config", h.ConfigFile)
		stranger.Env = append(stranger.Env, fmt.Sprint("TROUPE_CLUSTER_SECRET=", secret))
		output, err := stranger.CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), refusal)
	}
	require.NotContains(t, h.Log(), `"members":4`)
}

func TestOneNodeOnPostgresNeedsNoEtcd(t *testing.T) {
	servers, model := startServers(t), mock.New(t, mock.Options{})
	h := onDatabase(t, servers.Postgres.Database(t), model)
	h.Start()
	s := h.NewSession()
	s.Queue("hello")
	model.Next()
	h.Kill()
	require.NoError(t, os.RemoveAll(h.Dir))
	h.Start()
	model.Next().Reply("from the database")
	require.Equal(t, "from the database", messages.TextOf(harness.Await[*messages.AssistantMessage](s).Content))
}
