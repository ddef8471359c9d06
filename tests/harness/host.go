package harness

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/client"
)

// Token is the operator's token on every host that the harness starts.
const Token = "the-operator-token-for-tests"

// Patience is how long the harness waits for something that should happen.
const Patience = 2 * time.Minute

// Host is a "troupe serve" process on loopback. It keeps its folder and its
// address through restarts, and is killed when the test ends.
type Host struct {
	*client.Client
	// Dir is the data folder, and ConfigFile the config, which a test may rewrite.
	Dir        string
	ConfigFile string
	// Env is added to the process's environment.
	Env []string

	t       testing.TB
	listen  string
	process *exec.Cmd
	exited  chan struct{}
	log     output
}

// Start runs a host with a config, whose parts are joined.
func Start(t testing.TB, config ...string) *Host {
	t.Helper()
	h := New(t, config...)
	h.Start()
	return h
}

// New prepares a host without starting it.
func New(t testing.TB, config ...string) *Host {
	t.Helper()
	dir := t.TempDir()
	h := &Host{
		Client: client.New("", Token), t: t, listen: "127.0.0.1:0",
		Dir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "troupe.toml"),
	}
	require.NoError(t, os.WriteFile(h.ConfigFile, []byte(strings.Join(config, "\n")), 0o600))
	t.Cleanup(func() {
		h.Kill()
		log := h.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, `"cause":"panic"`) {
			t.Error("the host had a data race or a panic")
		}
		if t.Failed() {
			t.Logf("the host's log ends:\n%s", log[max(len(log)-8000, 0):])
		}
	})
	return h
}

var listening = regexp.MustCompile(`(https?://(127\.0\.0\.1:\d+))\D`)

// Start runs the process, and returns when it listens.
func (h *Host) Start() {
	h.t.Helper()
	from := len(h.Log())
	process := h.CLI("serve", "--data", h.Dir, "--listen", h.listen, "--config", h.ConfigFile)
	process.Stdout, process.Stderr = &h.log, &h.log
	require.NoError(h.t, process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	h.process, h.exited = process, exited
	if match := h.awaitLog(from, listening); h.URL == "" {
		h.URL, h.listen = match[1], match[2]
	}
}

// CLI prepares a run of the binary with the host's token in its environment.
func (h *Host) CLI(args ...string) *exec.Cmd {
	h.t.Helper()
	command := exec.Command(Binary(h.t), args...)
	command.Env = slices.Concat(os.Environ(), []string{"TROUPE_TOKEN=" + Token}, h.Env)
	return command
}

// AwaitLog waits until the log matches a pattern.
func (h *Host) AwaitLog(pattern string) {
	h.t.Helper()
	h.awaitLog(0, regexp.MustCompile(pattern))
}

func (h *Host) awaitLog(from int, pattern *regexp.Regexp) []string {
	h.t.Helper()
	timeout := time.After(Patience)
	for {
		log, grown := h.log.read()
		if match := pattern.FindStringSubmatch(log[from:]); match != nil {
			return match
		}
		select {
		case <-grown:
		case <-h.exited:
			h.t.Fatalf("the host exited before it logged %s", pattern)
		case <-timeout:
			h.t.Fatalf("the host did not log %s", pattern)
		}
	}
}

// PID returns the id of the running process.
func (h *Host) PID() int { return h.process.Process.Pid }

// Signal sends the process a signal.
func (h *Host) Signal(signal os.Signal) {
	h.t.Helper()
	require.NoError(h.t, h.process.Process.Signal(signal))
}

// Kill ends the process with SIGKILL, if it is running.
func (h *Host) Kill() {
	if h.process != nil {
		_ = h.process.Process.Kill()
		<-h.exited
		h.HTTP.CloseIdleConnections()
	}
}

// Crash kills the process and starts another.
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

// AwaitExit requires the process to end with status 0.
func (h *Host) AwaitExit() {
	h.t.Helper()
	select {
	case <-h.exited:
	case <-time.After(Patience):
		h.t.Fatal("the host did not exit")
	}
	h.HTTP.CloseIdleConnections()
	require.Zero(h.t, h.process.ProcessState.ExitCode())
}

// Log returns all that the host's processes have written.
func (h *Host) Log() string {
	log, _ := h.log.read()
	return log
}

// Context ends with the test, or after [Patience].
func (h *Host) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	h.t.Cleanup(cancel)
	return ctx
}

// output is a buffer that can be waited on.
type output struct {
	mu    sync.Mutex
	text  bytes.Buffer
	grown chan struct{}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.grown != nil {
		close(o.grown)
		o.grown = nil
	}
	return o.text.Write(p)
}

func (o *output) read() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.grown == nil {
		o.grown = make(chan struct{})
	}
	return o.text.String(), o.grown
}
