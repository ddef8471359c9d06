// Package etcdtest runs a real etcd of one member on loopback, for tests.
package etcdtest

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

// Server keeps its data and its address through restarts.
type Server struct {
	Address string

	t       testing.TB
	args    []string
	process *exec.Cmd
}

// New starts a server, which stops with the test.
func New(t testing.TB) *Server {
	s := &Server{t: t, Address: fmt.Sprint("127.0.0.1:", testenv.FreePort(t))}
	clients, peers := "http://"+s.Address, fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	s.args = []string{
		testenv.Program(t, "etcd"), "--data-dir", t.TempDir(), "--initial-cluster", "default=" + peers,
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers,
	}
	t.Cleanup(s.Kill)
	s.Start()
	return s
}

// Start returns when the server takes requests.
func (s *Server) Start() {
	s.process = exec.Command(s.args[0], s.args[1:]...)
	log, err := s.process.StderrPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, s.process.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); fmt.Fprintln(&said, lines.Text()) {
		if strings.Contains(lines.Text(), "ready to serve client requests") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	s.t.Fatalf("etcd did not start:\n%s", &said)
}

// Kill ends the server with SIGKILL.
func (s *Server) Kill() {
	if s.process != nil && s.process.ProcessState == nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
	}
}
