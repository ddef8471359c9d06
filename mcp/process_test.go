//go:build unix

package mcp

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe/internal/testenv"
	"troupe/registry"
)

// TestMain also plays the processes that tests start, by the role in ROLE.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "":
		// A peer keeps the session that a test has made it forget.
		goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/modelcontextprotocol/go-sdk/mcp.(*streamableServerConn).Read"))
	case "server":
		_ = stdioPeer().Run(context.Background(), &sdk.StdioTransport{})
	case "old", "new":
		serveOneVersion(os.Getenv("ROLE") == "old")
	case "stubborn":
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		pulse, _ := os.OpenFile(os.Getenv("PULSE"), os.O_WRONLY, 0)
		_ = stdioPeer().Run(context.Background(), &sdk.StdioTransport{})
		time.Sleep(2 * patience)
		_ = pulse.Close()
	case "host":
		server := startServer(registry.New(nil, nil), "srv", stubborn(os.Getenv("PULSE")), zerolog.Nop())
		_ = server.wait(context.Background())
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
}

func stdioPeer() *sdk.Server {
	peer := newPeer("quick")
	addTool(peer, "crash", func(context.Context) string {
		os.Exit(1)
		return ""
	})
	addTool(peer, "babble", func(context.Context) string {
		_, _ = os.Stdout.WriteString("not JSON\n\n[1]\n42\n{\"id\":3,\"result\":\"a log\"}\n{\"cut\nno line break: ")
		return strconv.Itoa(os.Getpid())
	})
	addTool(peer, "oversize", func(context.Context) string { return strings.Repeat("x", 65<<20) })
	addTool(peer, "huge", func(context.Context) string { return strings.Repeat("x", 17<<20) })
	return peer
}

// serveOneVersion is a server from before server/discover, which exits at any first
// request but initialize, or one from after initialize, which refuses that.
func serveOneVersion(old bool) {
	for lines, first := bufio.NewScanner(os.Stdin), true; lines.Scan(); first = false {
		request := membersOf(lines.Bytes())
		answer := `"result":{"content":[{"type":"text","text":"ran"}]}`
		switch method := request.text("method"); {
		case old && first && method != "initialize":
			os.Exit(1)
		case !request.has("id"):
			continue
		case !old && !strings.Contains(lines.Text(), `protocolVersion":"2026-07-28"`):
			answer = `"error":{"code":-32601,"message":"no"}`
		case method == "initialize":
			answer = `"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}}}`
		case method == "server/discover":
			answer = `"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
		case method == "tools/list":
			answer = `"result":{"tools":[{"name":"a"}]}`
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request["id"], answer)
	}
}

func TestAProcessThatKnowsOnlyOneWayToBeginConnects(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"old", "new"} {
		h := connected(t, Config{Command: os.Args[:1], Env: map[string]string{"ROLE": role}})
		assert.Equal(t, "ran", h.must("a", "{}")[0].Text)
	}
}

func TestLinesThatAreNotJSONRPCAreSkipped(t *testing.T) {
	t.Parallel()
	h := connected(t, Config{
		Command: []string{"sh", "-c", `printf '\n> peer@1.0.0 start\n> node index.js\n\n'; exec "$0"`, os.Args[0]},
		Env:     map[string]string{"ROLE": "server"},
	})
	assert.Equal(t, h.must("babble", "{}"), h.must("babble", "{}"), "the same process answers")
}

// stubborn is a server behind a launcher that heeds neither a closed stdin nor
// SIGTERM. It holds the named pipe at pulse open for as long as it lives.
func stubborn(pulse string) Config {
	return Config{Command: []string{"sh", "-c", `"$0"; exit`, os.Args[0]}, Env: map[string]string{"ROLE": "stubborn", "PULSE": pulse}}
}

func TestAServerEndsWithItsHost(t *testing.T) {
	ends := map[string]func(t *testing.T, pulse string){
		"closed": func(t *testing.T, pulse string) { connected(t, stubborn(pulse)).close() },
		"killed": func(t *testing.T, pulse string) {
			host := exec.Command(os.Args[0])
			host.Env = append(os.Environ(), "ROLE=host", "PULSE="+pulse)
			require.ErrorContains(t, host.Run(), "killed")
		},
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pulse := filepath.Join(t.TempDir(), "pulse")
			require.NoError(t, syscall.Mkfifo(pulse, 0o600))
			died := make(chan error, 1)
			go func() {
				_, err := os.ReadFile(pulse)
				died <- err
			}()
			end(t, pulse)
			select {
			case err := <-died:
				require.NoError(t, err)
			case <-time.After(patience):
				t.Fatal("the server outlived its host")
			}
		})
	}
}

func TestABrokenProcessIsReplaced(t *testing.T) {
	t.Parallel()
	h := connected(t, Config{Command: os.Args[:1], Env: map[string]string{"ROLE": "server"}})
	for _, name := range []string{"crash", "crash"} {
		_, err := h.try(name, "{}")
		require.ErrorContains(t, err, "may or may not have taken effect")
		assert.Equal(t, "quick", h.must("quick", "{}")[0].Text)
	}
}

func TestALargeResultArrivesAndOneOverTheLimitFailsAlone(t *testing.T) {
	if testenv.Race {
		t.Skip("too slow with the race detector")
	}
	t.Parallel()
	h := connected(t, Config{Command: os.Args[:1], Env: map[string]string{"ROLE": "server"}})
	assert.Len(t, h.must("huge", "{}")[0].Text, 17<<20)
	_, err := h.try("oversize", "{}")
	require.ErrorContains(t, err, "over 64 MiB")
	h.must("quick", "{}")
	assert.NotContains(t, h.logs(), "went away")
}

func TestAFailedStartSaysWhy(t *testing.T) {
	for says, config := range map[string]Config{
		"executable file not found":    {Command: []string{"no-such-mcp-server"}},
		"no such file":                 {Command: []string{"sh"}, Dir: filepath.Join(t.TempDir(), "missing")},
		"it wrote: bad token [hidden]": {Command: []string{"sh", "-c", "echo bad token $TOKEN >&2"}, Env: map[string]string{"TOKEN": "env-secret"}},
	} {
		require.ErrorContains(t, start(t, registry.New(nil, nil), config).wait(t.Context()), says)
	}
}

func TestCloseDoesNotWaitForASilentServer(t *testing.T) {
	h := start(t, registry.New(nil, nil), Config{Command: []string{"sh", "-c", "cat >/dev/null"}})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, h.wait(ctx), context.DeadlineExceeded)
	h.close()
	require.Error(t, h.wait(t.Context()))
}

func TestOnlyTheLogHasWhatAProcessWroteWhenItFailedToStart(t *testing.T) {
	t.Parallel()
	script := `mkdir "$1" && exec "$0"; echo cannot reach postgres://app:hunter2@db >&2`
	h := connected(t, Config{Command: []string{"sh", "-c", script, os.Args[0], filepath.Join(t.TempDir(), "once")}, Env: map[string]string{"ROLE": "server"}})
	_, err := h.try("crash", "{}")
	require.Error(t, err)
	_, err = h.try("quick", "{}")
	require.ErrorContains(t, err, "the call did not run")
	assert.NotContains(t, err.Error(), "hunter2")
	require.Eventually(t, func() bool { return strings.Contains(h.logs(), "cannot reach") }, patience, time.Millisecond)
}
