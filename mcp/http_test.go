package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
)

// intercept puts a proxy before a server. It passes a request on unless handle says
// that it has answered; message is the request's JSON-RPC message, if it has one.
func intercept(t *testing.T, server http.Handler, handle func(w http.ResponseWriter, r *http.Request, message members) (answered bool)) string {
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !handle(w, r, membersOf(body)) {
			server.ServeHTTP(w, r)
		}
	}))
}

func statelessHandlerOf(peer *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return peer }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func sseHandlerOf(peer *sdk.Server) http.Handler {
	return sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return peer }, nil)
}

var transports = map[string]func(*sdk.Server) http.Handler{"sessions": handlerOf, "stateless": statelessHandlerOf, "sse": sseHandlerOf}

func answerWith(w http.ResponseWriter, request members, result string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request["id"], result)
}

// holdCall starts a call of a new tool, and returns once it runs. finish lets it
// end, and requires its result to arrive.
func holdCall(t *testing.T, peer *sdk.Server, h *host) (finish func()) {
	began, release, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	addTool(peer, "held", func(context.Context) string {
		close(began)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return "held"
	})
	h.waitForTools("srv__a", "srv__held")
	go func() {
		_, err := h.try("held", "{}")
		result <- err
	}()
	<-began
	return func() {
		close(release)
		require.NoError(t, <-result)
		assert.NotContains(t, h.logs(), "went away")
	}
}

func TestACallThatIsRefusedFailsAlone(t *testing.T) {
	for name, handler := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := newPeer("a")
			var refusals atomic.Int32
			h := connected(t, Config{URL: intercept(t, handler(peer), func(w http.ResponseWriter, _ *http.Request, message members) bool {
				var status int
				if json.Unmarshal(membersOf(membersOf(message["params"])["arguments"])["status"], &status) == nil {
					refusals.Add(1)
					http.Error(w, "<html>no</html>", status)
				}
				return status != 0
			})})
			finish := holdCall(t, peer, h)
			statuses := []int{400, 401, 403, 404, 413, 429, 500, 502}
			for _, status := range statuses {
				_, err := h.try("a", fmt.Sprintf(`{"status":%d}`, status))
				require.ErrorContains(t, err, http.StatusText(status))
			}
			assert.EqualValues(t, len(statuses), refusals.Load())
			finish()
		})
	}
}

func TestAnAnswerThatIsBrokenFailsAlone(t *testing.T) {
	peer := newPeer("a")
	h := connected(t, Config{URL: intercept(t, handlerOf(peer), func(w http.ResponseWriter, _ *http.Request, message members) bool {
		arguments := membersOf(membersOf(message["params"])["arguments"])
		if arguments.has("body") {
			w.Header().Set("Content-Type", arguments.text("type"))
			_, _ = io.WriteString(w, strings.ReplaceAll(arguments.text("body"), "ID", string(message["id"])))
		}
		return arguments.has("body")
	})})
	finish := holdCall(t, peer, h)
	const stream, good = "text/event-stream", `{"jsonrpc":"2.0","id":"ID","result":{"content":[]}}`
	for _, c := range []struct{ mediaType, body, says string }{
		{"text/html", "<html>Sign in</html>", "not valid JSON-RPC"},
		{"application/json", `{"jsonrpc":"2.0","id":ID,"result":{"n":NaN}}`, "not valid JSON-RPC"},
		{stream, `data: {"result":{"n":NaN},"jsonrpc":"2.0","id":ID}` + "\n\n", "not valid JSON-RPC"},
		{stream, ": nothing\n\n", "may or may not have taken effect"},
		{stream, "data: hello\n\nodd\n\ndata: " + good + "\r\n\r\n", ""},
		{stream, "data: " + good, ""},
		{stream, "data: " + good[:30], "may or may not have taken effect"},
		{"text/plain", "[" + good + "]", ""},
	} {
		_, err := h.try("a", fmt.Sprintf(`{"type":%q,"body":%q}`, c.mediaType, c.body))
		if c.says == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.says)
		}
	}
	finish()
}

func TestAStreamOfChangesThatEndsIsOpenedAgainForEver(t *testing.T) {
	for _, name := range []string{"sessions", "stateless"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer, streams := newPeer("a"), make(chan context.CancelFunc, 100)
			server := transports[name](peer)
			h := connected(t, Config{URL: intercept(t, server, func(w http.ResponseWriter, r *http.Request, message members) bool {
				if r.Method != http.MethodGet && message.text("method") != "subscriptions/listen" {
					return false
				}
				ctx, end := context.WithCancel(r.Context())
				streams <- end
				server.ServeHTTP(w, r.WithContext(ctx))
				return true
			})})
			finish := holdCall(t, peer, h)
			for range 6 {
				(<-streams)()
			}
			// No stream is open to carry this change.
			addTool(peer, "missed", func(context.Context) string { return "" })
			h.waitForTools("srv__a", "srv__held", "srv__missed")
			peer.RemoveTools("missed")
			h.waitForTools("srv__a", "srv__held")
			finish()
		})
	}
}

func TestAListIsFetchedAgainWhenItsTimeIsUp(t *testing.T) {
	t.Parallel()
	var lists atomic.Int32
	h := connected(t, Config{URL: intercept(t, http.NotFoundHandler(), func(w http.ResponseWriter, _ *http.Request, message members) bool {
		if message.text("method") == "server/discover" {
			answerWith(w, message, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		} else {
			answerWith(w, message, fmt.Sprintf(`{"ttlMs":1000,"tools":[{"name":"list%d"}]}`, min(lists.Add(1), 3)))
		}
		return true
	})})
	// At the default pace the third list would come later than the test waits.
	h.waitForTools("srv__list3")
}

func TestAnOddEntryInTheListCostsOnlyItself(t *testing.T) {
	const schema = `{"type":"object","properties":{"path":{},"oldText":{},"newText":{"maximum":9223372036854775807}}}`
	url := intercept(t, handlerOf(newPeer("a")), func(w http.ResponseWriter, _ *http.Request, message members) bool {
		if message.text("method") == "tools/list" {
			answerWith(w, message, `{"tools":[null,7,{"name":8},{"name":"bad","inputSchema":"object"},
				{"name":"odd","description":[],"annotations":{"readOnlyHint":"yes","idempotentHint":true},"inputSchema":{ "properties":{}}},
				{"name":"edit","annotations":null,"inputSchema":`+schema+`}]}`)
		}
		return message.text("method") == "tools/list"
	})
	h := connected(t, Config{URL: url})
	assert.Equal(t, []string{"srv__edit", "srv__odd"}, h.names())
	assert.Equal(t, schema, string(h.find("edit").InputSchema))
	assert.True(t, h.find("odd").Idempotent && !h.find("odd").ReadOnly)
	assert.Contains(t, h.logs(), `"tool":"bad"`)
}

func TestEveryTransportCarriesTheCallerAndTheInstructions(t *testing.T) {
	for name, handler := range transports {
		peer := sdk.NewServer(&sdk.Implementation{Name: "peer"}, &sdk.ServerOptions{Instructions: "Search before you write."})
		// The SDK refuses a stateless call whose headers don't repeat these arguments.
		schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},"n":{"type":"integer","x-mcp-header":"N"}}}`)
		peer.AddTool(&sdk.Tool{Name: "who", InputSchema: schema}, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if name != "stateless" {
				assert.NoError(t, request.Session.Ping(ctx, nil))
			}
			return &sdk.CallToolResult{StructuredContent: request.Params.Meta[CallerKey]}, nil
		})
		h := connected(t, Config{URL: listen(t, handler(peer))})
		assert.Regexp(t, "srv__.*\nSearch before you write.$", h.find("who").Instructions)
		output, err := h.find("who").Run(t.Context(), registry.ToolCall{
			Session: messages.Key{Tenant: "acme", ID: "child"}, RootID: "root", User: "ann", Metadata: []byte(`{"plan":"pro"}`), CallID: "c1",
			Arguments: []byte(`{"region":"Zürich","n":3,"_meta":{"troupe/caller":{"tenant":"other"}}}`),
		})
		require.NoError(t, err, name)
		assert.JSONEq(t, `{"tenant":"acme","user":"ann","sessionId":"child","rootId":"root","callId":"c1","metadata":{"plan":"pro"}}`, output.Content[0].Text)
	}
}

func TestAnOlderServerCannotSendTheHeadersElsewhere(t *testing.T) {
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a message went to the other origin") }))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", elsewhere)
	}))
	require.ErrorContains(t, start(t, registry.New(nil, nil), Config{URL: url}).wait(t.Context()), "another origin")
}

func TestAListOrADescriptionWithoutEndIsBounded(t *testing.T) {
	serving := func(cursor string) Config {
		return Config{URL: intercept(t, handlerOf(newPeer("a")), func(w http.ResponseWriter, _ *http.Request, message members) bool {
			if message.text("method") == "tools/list" {
				answerWith(w, message, fmt.Sprintf(`{"nextCursor":%q,"tools":[{"name":"a","description":"%s"}]}`, cursor, strings.Repeat("x", 1<<20)))
			}
			return message.text("method") == "tools/list"
		})}
	}
	require.ErrorContains(t, start(t, registry.New(nil, nil), serving("again")).wait(t.Context()), "over 16 MiB")
	assert.Equal(t, strings.Repeat("x", maxProseRunes)+" [cut]", connected(t, serving("")).find("a").Description)
}

func TestAServerThatAnnouncesAChangeWithEachListIsAskedAtAPace(t *testing.T) {
	t.Parallel()
	const lists = 5
	var asked atomic.Int32
	began := time.Now()
	h := connected(t, Config{URL: intercept(t, handlerOf(newPeer("a")), func(w http.ResponseWriter, _ *http.Request, message members) bool {
		if message.text("method") == "tools/list" {
			fmt.Fprintf(w, `[{"jsonrpc":"2.0","method":"notifications/tools/list_changed"},{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"list%d"}]}}]`,
				message["id"], min(asked.Add(1), lists))
		}
		return message.text("method") == "tools/list"
	})})
	h.waitForTools(fmt.Sprint("srv__list", lists))
	assert.GreaterOrEqual(t, time.Since(began), (lists-1)*minPause)
}

func TestAServerThatIsStuckIsConnectedAfresh(t *testing.T) {
	t.Parallel()
	var connections, lists atomic.Int32
	h := connected(t, Config{Timeout: time.Millisecond, URL: intercept(t, http.NotFoundHandler(), func(w http.ResponseWriter, _ *http.Request, message members) bool {
		switch {
		case message.text("method") == "server/discover":
			connections.Add(1)
			answerWith(w, message, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		case lists.Add(1) > 1 && connections.Load() == 1:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			answerWith(w, message, fmt.Sprintf(`{"ttlMs":1000,"tools":[{"name":"link%d"}]}`, connections.Load()))
		}
		return true
	})})
	h.waitForTools("srv__link2")
	assert.Contains(t, h.logs(), "it has answered nothing")
}
