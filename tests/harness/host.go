package harness

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/client"
)

// Token is the operator's token on every host that the harness starts.
const Token = "the-operator-token-for-tests"

// Patience is how long the harness waits for something that should happen.
const Patience = 2 * time.Minute

// Host is "troupe serve" on loopback: one process or, in a cluster, several that
// its client takes turns between. It is killed when the test ends.
type Host struct {
	*client.Client
	// Dir is the first node's data folder, and ConfigFile the config, which a test may rewrite.
	Dir        string
	ConfigFile string
	// Env is added to the processes' environment.
	Env []string
	// Database is the URL of a cluster's.
	Database string
	// Binary, unless empty, runs in place of the one built from this tree.
	Binary string
	// MayPanic is for a test that damages the host on purpose.
	MayPanic bool

	t     testing.TB
	mu    sync.Mutex
	nodes []*Node
}

// Start runs a host with a config, whose parts are joined.
func Start(t testing.TB, config ...string) *Host {
	t.Helper()
	h := New(t, config...)
	h.Start()
	return h
}

// New prepares a host without starting it. With the flag -cluster, it has three nodes.
func New(t testing.TB, config ...string) *Host {
	t.Helper()
	if Clustered() {
		return sharedServers(t).NewCluster(t, config...)
	}
	return newHost(t, 1, config)
}

func newHost(t testing.TB, nodes int, config []string) *Host {
	t.Helper()
	h := &Host{Client: client.New("", Token), t: t, ConfigFile: filepath.Join(t.TempDir(), "troupe.toml")}
	require.NoError(t, os.WriteFile(h.ConfigFile, []byte(strings.Join(config, "\n")), 0o600))
	for range nodes {
		h.AddNode()
	}
	h.Dir = h.nodes[0].dir
	t.Cleanup(func() {
		h.Kill()
		if log := h.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, `"cause":"panic"`) && !h.MayPanic {
			t.Error("the host had a data race or a panic")
		}
		for i, node := range h.Nodes() {
			if log := node.Log(); t.Failed() {
				t.Logf("the log of node %d ends:\n%s", i, log[max(len(log)-6000, 0):])
			}
		}
	})
	return h
}

// AddNode prepares one more process, without starting it.
func (h *Host) AddNode() *Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	node := &Node{host: h, ConfigFile: h.ConfigFile, listen: "127.0.0.1:0"}
	node.dir = filepath.Join(filepath.Dir(h.ConfigFile), "data"+strings.Repeat("+", len(h.nodes)))
	h.nodes = append(h.nodes, node)
	return node
}

// Nodes lists the processes.
func (h *Host) Nodes() []*Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.nodes)
}

func (h *Host) each(do func(*Node)) {
	for _, node := range h.Nodes() {
		do(node)
	}
}

// Start runs the processes, and returns when they listen.
func (h *Host) Start() {
	h.t.Helper()
	h.each((*Node).launch)
	h.each((*Node).awaitListening)
	if h.URL == "" {
		h.URL = h.Nodes()[0].URL
	}
}

// CLI prepares a run of the binary with the host's token in its environment.
func (h *Host) CLI(args ...string) *exec.Cmd {
	h.t.Helper()
	binary := h.Binary
	if binary == "" {
		binary = Binary(h.t)
	}
	command := exec.Command(binary, args...)
	command.Env = slices.Concat(os.Environ(), []string{"TROUPE_TOKEN=" + Token}, h.Env)
	return command
}

// AwaitLog waits until the first node's log matches a pattern.
func (h *Host) AwaitLog(pattern string) { h.Nodes()[0].AwaitLog(pattern) }

// PID returns the id of the first node's process.
func (h *Host) PID() int { return h.Nodes()[0].PID() }

// Signal sends the processes a signal.
func (h *Host) Signal(signal os.Signal) { h.each(func(node *Node) { node.Signal(signal) }) }

// Kill ends the processes that are running with SIGKILL.
func (h *Host) Kill() { h.each((*Node).Kill) }

// Crash kills the processes and starts others.
func (h *Host) Crash() {
	h.t.Helper()
	h.Kill()
	h.Start()
}

// Stop sends SIGTERM, and requires a clean exit.
func (h *Host) Stop() {
	h.t.Helper()
	h.Signal(syscall.SIGTERM)
	h.AwaitExit()
}

// AwaitExit requires the processes to end with status 0.
func (h *Host) AwaitExit() {
	h.t.Helper()
	h.each(func(node *Node) { require.Zero(h.t, node.AwaitExit()) })
}

// Log returns all that the host's processes have written.
func (h *Host) Log() string {
	var log strings.Builder
	h.each(func(node *Node) { log.WriteString(node.Log()) })
	return log.String()
}

// Context ends with the test, or after [Patience].
func (h *Host) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	h.t.Cleanup(cancel)
	return ctx
}
