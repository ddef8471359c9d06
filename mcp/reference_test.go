//go:build unix

package mcp

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/mock"
)

// everything is the protocol's own test server, run with testdata/watch.cjs.
type everything struct {
	t       *testing.T
	command []string
	env     map[string]string
	reports *net.UnixListener
}

func newEverything(t *testing.T) *everything {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-everything/dist/index.js")
	// A test's own folder has too long a name for a socket.
	dir, err := os.MkdirTemp("", "mcp") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	address := &net.UnixAddr{Name: filepath.Join(dir, "reports")}
	reports, err := net.ListenUnix("unix", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = reports.Close() })
	return &everything{
		t: t, reports: reports, env: map[string]string{"REPORTS": address.Name},
		command: []string{testenv.Program(t, "node"), "--require", "./testdata/watch.cjs", script},
	}
}

// report waits for the number that the server reports next.
func (r *everything) report() (int, error) {
	_ = r.reports.SetDeadline(time.Now().Add(patience))
	conn, err := r.reports.Accept()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	var number int
	_, err = fmt.Fscan(conn, &number)
	return number, err
}

// listen runs the server over HTTP, and returns its port.
func (r *everything) listen(transport string, port int) int {
	server := exec.Command(r.command[0], append(r.command[1:], transport)...)
	server.Env = append(os.Environ(), "REPORTS="+r.env["REPORTS"], "PORT="+strconv.Itoa(port))
	require.NoError(r.t, server.Start())
	r.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	port, err := r.report()
	require.NoError(r.t, err)
	return port
}

func (r *everything) killMidCall(h *host) {
	killed := make(chan error)
	go func() {
		pid, err := r.report()
		if err == nil {
			err = syscall.Kill(pid, syscall.SIGKILL)
		}
		killed <- err
	}()
	_, err := h.try("trigger-long-running-operation", `{"duration":777,"steps":1}`)
	require.NoError(r.t, <-killed)
	require.ErrorContains(r.t, err, "the MCP server srv")
}

func useEverything(t *testing.T, h *host) {
	assert.Equal(t, "Echo: hi", h.must("echo", `{"message":"hi"}`)[0].Text)
	image := h.must("get-tiny-image", "{}")[1]
	assert.Equal(t, messages.BlockImage, image.Type)
	assert.Equal(t, "\x89PNG", string(image.Bytes[:4]))
	assert.Len(t, h.must("get-structured-content", `{"location":"Chicago"}`), 1, "its text is its structured content")
	assert.Contains(t, h.find("echo").Instructions, "Everything")

	output, err := h.try("get-sum", `{"a":"one"}`)
	require.NoError(t, err)
	assert.True(t, output.IsError)
}

func TestEverythingOverStdio(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "sk-provider-key")
	r := newEverything(t)
	h := connected(t, Config{Command: r.command, Env: r.env})
	useEverything(t, h)
	env := h.must("get-env", "{}")[0].Text
	assert.Contains(t, env, `"REPORTS"`)
	assert.Contains(t, env, `"PATH"`)
	assert.NotContains(t, env, "sk-provider-key")

	r.killMidCall(h)
	useEverything(t, h)
}

func TestEverythingOverHTTP(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"streamableHttp": "mcp", "sse": "sse"} {
		r := newEverything(t)
		port := r.listen(transport, 0)
		h := connected(t, Config{URL: fmt.Sprintf("http://127.0.0.1:%d/%s", port, path)})
		useEverything(t, h)

		r.killMidCall(h)
		r.listen(transport, port)
		useEverything(t, h)
	}
}

func TestFilesystem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.png"), mock.PNG(1), 0o600))
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js")
	h := connected(t, Config{Command: []string{testenv.Program(t, "node"), script, "."}, Dir: dir})

	h.must("write_file", `{"path":"note.txt","content":"hello"}`)
	assert.Equal(t, []messages.Part{textPart("hello")}, h.must("read_text_file", `{"path":"note.txt"}`))
	assert.Equal(t, []messages.Part{messages.Upload{MediaType: "image/png", Bytes: mock.PNG(1)}.Part()}, h.must("read_media_file", `{"path":"a.png"}`))
	assert.True(t, h.find("read_text_file").ReadOnly)
	assert.False(t, h.find("write_file").ReadOnly)
	assert.True(t, h.find("write_file").Idempotent)
	assert.False(t, h.find("edit_file").Idempotent)
	assert.Regexp(t, `"path".*"oldText".*"newText".*"dryRun"`, string(h.find("edit_file").InputSchema))
}
