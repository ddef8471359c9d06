package harness

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// Node is one process of a [Host]. It keeps its folder and its address through restarts.
type Node struct {
	URL string
	// ConfigFile is the host's, unless the node has been given its own.
	ConfigFile string

	host        *Host
	dir, listen string
	process     *exec.Cmd
	exited      chan struct{}
	log         output
	// launched is how long the log was when the process started.
	launched int
	// serving is the address to which a cluster's client may send requests, if any.
	serving atomic.Pointer[string]
}

// Start runs the process, and returns when it listens.
func (n *Node) Start() {
	n.launch()
	n.awaitListening()
}

func (n *Node) launch() {
	process := n.host.CLI("serve", "--data", n.dir, "--listen", n.listen, "--config", n.ConfigFile)
	process.Stdout, process.Stderr, n.launched = &n.log, &n.log, len(n.Log())
	require.NoError(n.host.t, process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		n.SetServing(false)
		close(exited)
	}()
	n.process, n.exited = process, exited
}

var listening = regexp.MustCompile(`"url":"(https?://(127\.0\.0\.1:\d+))"`)

func (n *Node) awaitListening() {
	if match := n.awaitLog(n.launched, listening); n.URL == "" {
		n.URL, n.listen = match[1], match[2]
	}
	n.SetServing(true)
}

// SetServing does what a load balancer would: it has a cluster's client use the node, or not.
func (n *Node) SetServing(serving bool) {
	if serving {
		n.serving.Store(new(n.listen))
	} else {
		n.serving.Store(nil)
	}
}

// AwaitLog waits until the node's log matches a pattern.
func (n *Node) AwaitLog(pattern string) { n.awaitLog(0, regexp.MustCompile(pattern)) }

// Expect returns a function that waits until what the node logs from now on matches a pattern.
func (n *Node) Expect(pattern string) (await func()) {
	from := len(n.Log())
	return func() { n.awaitLog(from, regexp.MustCompile(pattern)) }
}

func (n *Node) awaitLog(from int, pattern *regexp.Regexp) []string {
	t, timeout := n.host.t, time.After(Patience)
	for exited := false; ; {
		log, grown := n.log.read()
		if match := pattern.FindStringSubmatch(log[from:]); match != nil {
			return match
		}
		require.False(t, exited, "the node exited before it logged %s", pattern)
		select {
		case <-grown:
		case <-n.exited:
			exited = true
		case <-timeout:
			t.Fatalf("the node did not log %s", pattern)
		}
	}
}

// PID returns the id of the process.
func (n *Node) PID() int { return n.process.Process.Pid }

// Signal sends the process a signal.
func (n *Node) Signal(signal os.Signal) { require.NoError(n.host.t, n.process.Process.Signal(signal)) }

// Kill ends the process with SIGKILL, if it is running.
func (n *Node) Kill() {
	if n.process != nil {
		_ = n.process.Process.Kill()
		n.AwaitExit()
	}
}

// AwaitExit returns the process's exit status.
func (n *Node) AwaitExit() int {
	select {
	case <-n.exited:
	case <-time.After(Patience):
		n.host.t.Fatal("the node did not exit")
	}
	n.host.HTTP.CloseIdleConnections()
	return n.process.ProcessState.ExitCode()
}

// Log returns all that the node's processes have written.
func (n *Node) Log() string {
	log, _ := n.log.read()
	return log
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
