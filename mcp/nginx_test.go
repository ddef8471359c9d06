//go:build unix

package mcp

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

var proxied = flag.Duration("proxied", 5*time.Second, "how long the calls behind nginx last")

// nginx runs a proxy that ends whatever is idle for 2 seconds. It returns the
// proxy's URL, and a function that counts a text in its logs.
func nginx(t *testing.T, upstream string) (url string, logged func(string) int) {
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(t))
	config := fmt.Sprintf(`daemon off; master_process off; pid pid; error_log log; events {}
http {
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	log_format sessions '$request_method session=$http_mcp_session_id.';
	access_log log sessions;
	keepalive_timeout 2s; proxy_read_timeout 2s; proxy_http_version 1.1; proxy_buffering off;
	server { listen %s; location / { proxy_pass %s; } }
}`, address, upstream)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	proxy := exec.Command(testenv.Program(t, "nginx"), "-p", dir, "-c", "nginx.conf", "-e", "log")
	require.NoError(t, proxy.Start())
	t.Cleanup(func() {
		_ = proxy.Process.Kill()
		_ = proxy.Wait()
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, patience, 10*time.Millisecond)
	return "http://" + address + "/mcp", func(text string) int {
		log, err := os.ReadFile(filepath.Join(dir, "log"))
		require.NoError(t, err)
		return strings.Count(string(log), text)
	}
}

// outlastTheProxy makes one call that lasts for the flag's time, and short ones
// beside it with pauses in which every connection goes idle.
func outlastTheProxy(t *testing.T, upstream, long, longArguments, short, shortArguments string) {
	url, logged := nginx(t, upstream)
	h := connected(t, Config{URL: url})
	greetings := logged("POST session=-.")
	ctx, cancel := context.WithTimeout(t.Context(), *proxied+patience)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		output, err := h.find(long).Run(ctx, toolCall(longArguments))
		assert.False(t, output.IsError)
		ended <- err
	}()
	calls := 0
	for running := true; running; calls++ {
		select {
		case err := <-ended:
			require.NoError(t, err)
			running = false
		case <-time.After(2 * time.Second):
		}
		h.must(short, shortArguments)
	}
	assert.Positive(t, logged("upstream timed out"))
	assert.Equal(t, greetings, logged("POST session=-."), "no second session began")
	assert.NotContains(t, h.logs(), "warn")
	t.Logf("one call of %s and %d short ones outlasted %d time-outs", *proxied, calls, logged("upstream timed out"))
}

func TestBehindNginxACallThatReportsProgressLasts(t *testing.T) {
	t.Parallel()
	upstream := fmt.Sprintf("http://127.0.0.1:%d", newEverything(t).listen("streamableHttp", 0))
	arguments := fmt.Sprintf(`{"duration":%v,"steps":%v}`, proxied.Seconds(), 2*proxied.Seconds())
	outlastTheProxy(t, upstream, "trigger-long-running-operation", arguments, "echo", `{"message":"hi"}`)
}

func TestBehindNginxASilentCallIsResumed(t *testing.T) {
	t.Parallel()
	peer := newPeer("quick")
	addTool(peer, "silent", func(context.Context) string {
		time.Sleep(*proxied)
		return "done"
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return peer }, &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)})
	outlastTheProxy(t, listen(t, handler), "silent", "{}", "quick", "{}")
}
