// Package llamatest runs llama.cpp's real server for a test, on loopback, with a
// tiny model of random weights. The model talks nonsense until it is stopped,
// makes no tool calls and takes no images; the server's checks and streams are real.
package llamatest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/provider"
)

// Server is a running llama-server.
type Server struct {
	// URL has no path.
	URL string

	t       testing.TB
	command []string
	process *exec.Cmd
}

// Start runs a server until the test ends. It answers as many requests at once as
// it has slots, each with a context of window tokens. A token is about a byte.
func Start(t testing.TB, slots, window int) *Server {
	t.Helper()
	program, model := testenv.Program(t, "llama-server"), filepath.Join(t.TempDir(), "tiny.gguf")
	require.NoError(t, os.WriteFile(model, tinyModel(), 0o600))

	port := strconv.Itoa(testenv.FreePort(t))
	s := &Server{URL: "http://127.0.0.1:" + port, t: t, command: []string{
		program, "-m", model, "--host", "127.0.0.1", "--port", port, "--offline", "--chat-template", "chatml",
		// With a fixed seed, a request gets the same reply on every run, and none is empty by chance.
		"--seed", "1", "-t", "1", "-np", strconv.Itoa(slots), "-c", strconv.Itoa(slots * window),
	}}
	s.Run()
	return s
}

// Kill ends the server's process.
func (s *Server) Kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}

// Run starts a process, on the same port each time, and returns when it serves.
func (s *Server) Run() {
	t, server := s.t, exec.Command(s.command[0], s.command[1:]...)
	log, err := server.StdoutPipe()
	require.NoError(t, err)
	server.Stderr = server.Stdout
	require.NoError(t, server.Start())
	s.process = server
	t.Cleanup(s.Kill)
	late := time.AfterFunc(time.Minute, func() { _ = server.Process.Kill() })
	defer late.Stop()
	require.NoError(t, awaitReady(log))
	go func() { _, _ = io.Copy(io.Discard, log) }()
}

func awaitReady(log io.Reader) error {
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "listening on") {
			return nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return fmt.Errorf("llama-server did not start:\n%s", &said)
}

// Config describes the model as api reaches it, with replies of at most 24 tokens.
func (s *Server) Config(api string) provider.Config {
	config := provider.Config{API: api, BaseURL: s.URL + "/v1", Model: "tiny", MaxTokens: 24}
	if api == provider.Anthropic {
		config.BaseURL = s.URL
	}
	return config
}

// TOML returns a config file's table for that model. More keys may be appended.
func (s *Server) TOML(name, api string) string {
	c := s.Config(api)
	return fmt.Sprintf("[models.%s]\napi = %q\nbase_url = %q\nmodel = %q\nmax_tokens = %d\n", name, c.API, c.BaseURL, c.Model, c.MaxTokens)
}
