package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
)

const patience = 30 * time.Second

// host is a registry with one server in it.
type host struct {
	*server
	t *testing.T

	mu     sync.Mutex
	logged bytes.Buffer
}

func (h *host) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.logged.Write(line)
}

func (h *host) logs() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.logged.String()
}

func start(t *testing.T, reg *registry.Registry, config Config) *host {
	h := &host{t: t}
	h.server = startServer(reg, "srv", config, zerolog.New(h))
	t.Cleanup(h.close)
	return h
}

func connected(t *testing.T, config Config) *host {
	t.Helper()
	h := start(t, registry.New(nil, nil), config)
	require.NoError(t, h.wait(t.Context()))
	return h
}

func (h *host) names() []string {
	var names []string
	for _, tool := range h.registry.Offer(messages.Operator).Tools() {
		names = append(names, tool.Name)
	}
	return names
}

func (h *host) find(name string) registry.Tool {
	h.t.Helper()
	tool, found := h.registry.Offer(messages.Operator).Tool("srv__" + name)
	require.True(h.t, found, "%s is not among %v", name, h.names())
	return tool
}

func toolCall(arguments string) registry.ToolCall {
	return registry.ToolCall{Arguments: json.RawMessage(arguments)}
}

func (h *host) try(name, arguments string) (registry.ToolOutput, error) {
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	defer cancel()
	return h.find(name).Run(ctx, toolCall(arguments))
}

func (h *host) must(name, arguments string) []messages.Part {
	h.t.Helper()
	output, err := h.try(name, arguments)
	require.NoError(h.t, err)
	require.False(h.t, output.IsError, "%+v", output)
	return output.Content
}

func (h *host) waitForTools(names ...string) {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(t *assert.CollectT) { assert.Equal(t, names, h.names()) }, patience, time.Millisecond)
}

var anyObject = map[string]any{"type": "object"}

func newPeer(tools ...string) *sdk.Server {
	peer := sdk.NewServer(&sdk.Implementation{Name: "peer"}, &sdk.ServerOptions{PageSize: 2})
	for _, name := range tools {
		addTool(peer, name, func(context.Context) string { return name })
	}
	return peer
}

func addTool(peer *sdk.Server, name string, run func(context.Context) string) {
	peer.AddTool(&sdk.Tool{Name: name, InputSchema: anyObject}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx)}}}, nil
	})
}

func handlerOf(peer *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return peer }, nil)
}

func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestToolsFollowAPagedAndChangingList(t *testing.T) {
	for _, handlerOf := range transports {
		peer := newPeer("a", "b", "c", "d", "e")
		handler := handlerOf(peer)
		h := connected(t, Config{URL: listen(t, handler)})
		assert.Equal(t, []string{"srv__a", "srv__b", "srv__c", "srv__d", "srv__e"}, h.names())
		assert.Empty(t, h.registry.Offer("tenant").Tools())

		peer.RemoveTools("a", "b", "c")
		addTool(peer, "f", func(context.Context) string { return "new" })
		h.waitForTools("srv__d", "srv__e", "srv__f")
		assert.Equal(t, "new", h.must("f", "{}")[0].Text)

		h.close()
		assert.Empty(t, h.names())
	}
}

func TestPolicies(t *testing.T) {
	url := listen(t, handlerOf(newPeer("read", "write")))
	h := connected(t, Config{URL: url, ApproveTools: map[string]string{"read": Allow, "wirte": Ask}, Timeout: time.Minute})
	assert.False(t, h.find("read").Ask)
	assert.True(t, h.find("write").Ask)
	assert.False(t, h.find("write").UserMayApprove || h.find("write").Parallel)
	assert.Equal(t, time.Minute, h.find("read").Timeout)
	assert.Contains(t, h.logs(), "wirte")

	h = connected(t, Config{URL: url, Approve: Allow, ApproveTools: map[string]string{"write": AskUser}, Parallel: true})
	assert.False(t, h.find("read").Ask)
	assert.True(t, h.find("write").Ask)
	assert.True(t, h.find("write").UserMayApprove)
	assert.True(t, h.find("write").Parallel)
}

func TestABadToolCostsOnlyItself(t *testing.T) {
	peer := newPeer("files.read")
	peer.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*sdk.ListToolsResult); ok {
				list.Tools = append(list.Tools,
					&sdk.Tool{Name: "array", InputSchema: map[string]any{"type": "array"}}, &sdk.Tool{Name: "taken", InputSchema: anyObject},
					&sdk.Tool{Name: "untyped", InputSchema: map[string]any{}}, &sdk.Tool{Name: "twice"}, &sdk.Tool{Name: "twice"})
			}
			return result, err
		}
	})
	reg := registry.New(nil, nil)
	own, err := registry.NewTool("srv__taken", "", func(context.Context, registry.ToolCall, struct{}) (string, error) { return "the host's", nil })
	require.NoError(t, err)
	require.NoError(t, reg.AddTool(own))
	h := start(t, reg, Config{URL: listen(t, handlerOf(peer))})
	require.NoError(t, h.wait(t.Context()))

	dotted := toolName("srv", "files.read")
	assert.Equal(t, []string{dotted, "srv__taken", "srv__twice", "srv__untyped"}, h.names())
	assert.Equal(t, "files.read", h.must(strings.TrimPrefix(dotted, "srv__"), "{}")[0].Text)
	assert.Equal(t, "the host's", h.must("taken", "{}")[0].Text)
}

func TestNamesAreSafeAndDistinct(t *testing.T) {
	assert.Equal(t, "files__read_file", toolName("files", "read_file"))
	rapid.Check(t, func(t *rapid.T) {
		whole := []rune(rapid.StringMatching(`[a_.é]{2,6}`).Draw(t, "whole"))
		tail := strings.Repeat("x", rapid.IntRange(0, 70).Draw(t, "tail"))
		seen := map[string]bool{}
		for _, joint := range []string{"", "_", "."} {
			for cut := 1; cut < len(whole); cut++ {
				name := toolName(string(whole[:cut]), joint+string(whole[cut:])+tail)
				_, err := registry.CheckSpec(messages.ToolSpec{Name: name})
				require.NoError(t, err)
				require.False(t, seen[name], name)
				seen[name] = true
			}
		}
	})
}

func TestCancelReachesTheServer(t *testing.T) {
	peer, began, ended := newPeer("quick"), make(chan struct{}), make(chan struct{})
	addTool(peer, "slow", func(ctx context.Context) string {
		close(began)
		<-ctx.Done()
		close(ended)
		return ""
	})
	h := connected(t, Config{URL: listen(t, handlerOf(peer))})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-began
		cancel()
	}()
	_, err := h.find("slow").Run(ctx, toolCall("{}"))
	require.ErrorIs(t, err, context.Canceled)
	<-ended
	h.must("quick", "{}")
	assert.NotContains(t, h.logs(), "went away")
}

func TestACallIsNeverSentTwice(t *testing.T) {
	var runs atomic.Int32
	peer := newPeer("quick")
	addTool(peer, "pay", func(context.Context) string {
		runs.Add(1)
		return "paid"
	})
	handler := handlerOf(peer)
	h := connected(t, Config{URL: listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"pay"`)) {
			// The tool runs, and only its own connection breaks, so the next call can't pick one that is closing.
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))})
	_, err := h.try("pay", "{}")
	require.ErrorContains(t, err, "may or may not have taken effect")
	h.must("quick", "{}")
	assert.EqualValues(t, 1, runs.Load())
}

func TestAForgottenSessionCostsNoCall(t *testing.T) {
	var current atomic.Value
	current.Store(handlerOf(newPeer("a")))
	h := connected(t, Config{URL: listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) }))})
	current.Store(handlerOf(newPeer("a")))
	h.must("a", "{}")
}

func TestAServerThatIsDownAtStartJoinsLater(t *testing.T) {
	var up atomic.Bool
	handler := handlerOf(newPeer("a"))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() && r.Header.Get("Authorization") == "Bearer header-secret" {
			handler.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no: %s at %s with %s"}}`, r.Header.Get("Authorization"), r.URL, r.FormValue("key"))
	}))
	h := start(t, registry.New(nil, nil), Config{URL: url + "/mcp?key=query-secret", Headers: map[string]string{"Authorization": "Bearer header-secret"}})
	err := h.wait(t.Context())
	require.ErrorContains(t, err, "srv is not available")
	assert.Equal(t, []string{"srv"}, h.registry.Offer(messages.Operator).DownGroups())
	assert.Empty(t, h.registry.Offer("tenant").DownGroups())
	up.Store(true)
	h.waitForTools("srv__a")
	h.must("a", "{}")
	assert.Empty(t, h.registry.Offer(messages.Operator).DownGroups())
	assert.Contains(t, h.logs(), "Unauthorized")
	assert.NotContains(t, err.Error()+h.logs(), "-secret")
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	mux := http.NewServeMux()
	mux.Handle("/mcp/", handlerOf(newPeer("a")))
	mux.Handle("/near", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/far", http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	url := listen(t, mux)
	connected(t, Config{URL: url + "/near"}).must("a", "{}")
	require.ErrorContains(t, start(t, registry.New(nil, nil), Config{URL: url + "/far"}).wait(t.Context()), "redirects elsewhere")
}

func TestConfigErrorsNameTheirField(t *testing.T) {
	command, url, pairs := []string{"server"}, "http://127.0.0.1/mcp", map[string]string{"a": "b"}
	for field, configs := range map[string][]Config{
		"command": {{}, {Command: command, URL: url}, {Command: []string{""}}},
		"url":     {{URL: "127.0.0.1/mcp"}},
		"headers": {{Command: command, Headers: pairs}, {URL: url, Headers: map[string]string{"a": "b\n"}}},
		"env":     {{URL: url, Env: pairs}, {Command: command, Env: map[string]string{"a=": "b"}}},
		"dir":     {{URL: url, Dir: "."}},
		"timeout": {{URL: url, Timeout: -1}},
		"approve": {{URL: url, Approve: "yes"}, {URL: url, ApproveTools: pairs}},
	} {
		for _, config := range configs {
			var wrong *provider.FieldError
			require.ErrorAs(t, config.Check(), &wrong)
			assert.Equal(t, field, wrong.Field)
		}
	}
	require.ErrorContains(t, (&Servers{Configs: map[string]Config{"srv": {}}}).Connect(registry.New(nil, nil)), "command or url must be set")
}
