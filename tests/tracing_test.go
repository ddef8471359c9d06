package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/internal/bench"
	"troupe/internal/testenv"
	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/tests/collector"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var callerSpan = messages.TraceContext{Traceparent: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", Tracestate: "shop=7"}

// tracedPeer is an MCP server whose one tool passes on the spans that it is given: in _meta, and in the header.
func tracedPeer(t *testing.T) (config string, given <-chan []any) {
	spans := make(chan []any, 1)
	peer := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	peer.AddTool(&mcp.Tool{Name: "look", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		spans <- []any{request.Params.Meta["traceparent"], request.Extra.Header.Get("Traceparent"), request.Params.Meta["tracestate"]}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "secret result"}}}, nil
	})
	return servePeer(t, peer) + "\napprove = \"allow\"\n", spans
}

func TestATreeIsOneWholeTraceThroughAKill(t *testing.T) {
	t.Parallel()
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	model, traces := mock.New(t, mock.Options{}), collector.New(t)
	peer, given := tracedPeer(t)
	delivered := make(chan hookRequest, 10)
	receiver := receive(t, func(request hookRequest) int {
		delivered <- request
		return http.StatusOK
	})
	h := harness.New(t, model.TOML("main", mock.Anthropic), peer, webhookTable(t, "app", receiver))
	// Nothing is sent before the kill.
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+traces.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_SERVICE_NAME=agents")
	h.Start()
	awaitServers(h, "outside")
	root := h.NewSession(messages.CreateRequest{System: "secret system"})
	_, err := h.Prompt(tracecontext.With(h.Context(), callerSpan), root.ID, messages.PromptRequest{Content: texts("secret prompt")})
	require.NoError(t, err)
	use := func(tool, arguments string) {
		call := model.Next()
		call.Tool(tool, arguments)
		call.Finish()
	}
	delegate := func() { use("subagent", `{"description":"secret","prompt":"secret task","run_in_background":false}`) }
	delegate()
	use("outside__look", `{"for":"secret"}`)
	use("secret_name", "{}")
	model.Next().Reply("secret answer")
	delegate()
	delegate()
	model.Next().Fail(http.StatusInternalServerError, "secret error")
	model.Next().Text("cut off")

	h.Env = append(h.Env, "OTEL_BSP_SCHEDULE_DELAY=10")
	h.Crash()
	for range 3 {
		model.Next().Reply("secret answer")
	}
	awaitSettled(root, 1)
	h.Stop()

	// Sessions may also be restarted by moving, as the nodes join one by one.
	spans := slices.DeleteFunc(traces.Await(20), func(span collector.Span) bool { return span.Values["error.type"] == "restart" })
	require.Contains(t, collector.Tree(traces.Await(20), callerSpan.SpanID()), "chat main server\n          chat main restart")
	require.Equal(t, `invoke_agent
  chat main
  execute_tool subagent
    invoke_agent
      chat main
      execute_tool outside__look
      chat main
      execute_tool UNKNOWN_TOOL
      chat main
  chat main
  execute_tool subagent
    invoke_agent
      chat main
      execute_tool subagent
        invoke_agent
          chat main server
          chat main
      chat main
  chat main
`, collector.Tree(spans, callerSpan.SpanID()))
	require.Len(t, spans, 19)
	for _, span := range spans {
		require.Equal(t, callerSpan.TraceID(), span.Trace)
		require.Equal(t, "agents", span.Values["service.name"])
		require.NotContains(t, span.String(), "secret")
	}
	look := spans[slices.IndexFunc(spans, func(span collector.Span) bool { return span.GetName() == "execute_tool outside__look" })]
	traceparent := fmt.Sprintf("00-%s-%s-01", look.Trace, look.ID)
	require.Equal(t, []any{traceparent, traceparent, callerSpan.Tracestate}, <-given)
	run := spans[slices.IndexFunc(spans, func(span collector.Span) bool { return span.Parent == callerSpan.SpanID() })]
	delivery := <-delivered
	require.Equal(t, fmt.Sprintf("00-%s-%s-01", run.Trace, run.ID), delivery.Header.Get("Traceparent"))
	require.Zero(t, delivery.Data.Trace)
}

func TestEveryProtocolTakesTheCallersSpan(t *testing.T) {
	t.Parallel()
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	traces := collector.New(t)
	h := harness.New(t, mock.New(t, parrot).TOML("main", mock.OpenAI))
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+traces.URL, "OTEL_BSP_SCHEDULE_DELAY=10")
	h.Start()
	putAgent(t, h, messages.Agent{Name: "support"})
	sent := 0
	for path, body := range map[string]string{
		"/v1/sessions/" + h.NewSession().ID + "/prompt": `{"content":[{"type":"text","text":"hello"}]}`,
		"/v1/agents/support/chat":                       `{"id":"c1","messages":[{"id":"m1","role":"user","parts":[{"type":"text","text":"hello"}]}]}`,
		"/openai/v1/agents/sessions":                    `{"environment":{"type":"none"},"agent_id":"support","input":"hello"}`,
	} {
		caller := callerSpan.Child(path)
		response, err := h.Open(tracecontext.With(h.Context(), caller), http.MethodPost, path, "*/*", json.RawMessage(body))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		sent += 2
		require.Regexp(t, "^invoke_agent( support)?\n  chat main\n$", collector.Tree(traces.Await(sent), caller.SpanID()), path)
	}
}

func TestABadTraceparentAndAnEndUsersAreIgnored(t *testing.T) {
	t.Parallel()
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	traces := collector.New(t)
	h := harness.New(t, mock.New(t, parrot).TOML("main", mock.OpenAI))
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+traces.URL, "OTEL_BSP_SCHEDULE_DELAY=10")
	h.Start()
	putAgent(t, h, messages.Agent{Name: "support"})
	ann, err := h.NewUserToken(h.Context(), messages.TokenRequest{User: "ann", Agents: []string{"support"}})
	require.NoError(t, err)
	valid := callerSpan.Traceparent
	for i, test := range []struct{ token, traceparent string }{
		{ann.Token, valid},
		{ann.Token, strings.TrimSuffix(valid, "01") + "00"},
		{h.Token, valid[:len(valid)-2] + "zz"},
		{h.Token, "ff" + valid[2:]},
		{h.Token, strings.Replace(valid, callerSpan.TraceID(), strings.Repeat("0", 32), 1)},
		{h.Token, strings.Repeat(valid, 50)},
		{h.Token, strings.Repeat("é", 27) + "-"},
	} {
		s := h.NewSession(messages.CreateRequest{Agent: "support", User: "ann"})
		request, err := http.NewRequestWithContext(h.Context(), http.MethodPost, h.URL+"/v1/sessions/"+s.ID+"/prompt", strings.NewReader(`{"content":[{"type":"text","text":"hello"}]}`))
		require.NoError(t, err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + test.token}, "Content-Type": {"application/json"},
			"Traceparent": {test.traceparent}, "Tracestate": {callerSpan.Tracestate},
		}
		response, err := h.HTTP.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Less(t, response.StatusCode, 300)
		spans := traces.Await(2 * (i + 1))[2*i:]
		require.Equal(t, "invoke_agent support\n  chat main\n", collector.Tree(spans, ""), i)
		require.NotEqual(t, callerSpan.TraceID(), spans[0].Trace)
		require.Empty(t, spans[0].GetTraceState())
	}
}

func TestAHostThatDoesNotTraceKeepsNothingOfIt(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, parrot)
	s := h.NewSession()
	_, err := h.PromptAndWait(tracecontext.With(h.Context(), callerSpan), s.ID, messages.PromptRequest{Content: texts("hello")})
	require.NoError(t, err)
	log, err := json.Marshal(s.Events())
	require.NoError(t, err)
	require.NotContains(t, string(log), "trace")
	require.NoDirExists(t, filepath.Join(h.Dir, "traces"))
}

// BenchmarkTracing gives the same turns, alternately, to a host that traces them all and to one that does not.
// The model answers at once and a turn has one step, so tracing has the least work to hide behind.
func BenchmarkTracing(b *testing.B) {
	const sessions, turns = crowdSize, 8
	url, stop, err := bench.Serve(&bench.Model{Chunks: 32})
	require.NoError(b, err)
	defer stop()
	var received atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
	}))
	defer sink.Close()
	model := fmt.Sprintf("[models.main]\napi = \"openai\"\nmodel = \"m\"\nbase_url = %q", url)
	plain, traced := harness.New(b, model), harness.New(b, model)
	traced.Env = append(traced.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+sink.URL)
	crowds := []*bench.Sessions{gather(b, plain), gather(b, traced)}
	round := func() {
		for _, crowd := range crowds {
			_, err := crowd.Run(b.Context(), bench.Load{Turns: turns})
			require.NoError(b, err)
		}
	}
	round()
	// The count runs on between a host's own rounds, when it may be sending.
	const cpu = "process_cpu_seconds_total"
	off, on, bytes := plain.Metric(cpu), traced.Metric(cpu), received.Load()
	for b.Loop() {
		round()
	}
	off, on = plain.Metric(cpu)-off, traced.Metric(cpu)-on
	all := float64(b.N * sessions * turns)
	b.ReportMetric(off*1000/all, "off-ms/turn")
	b.ReportMetric(on*1000/all, "on-ms/turn")
	b.ReportMetric(on/off, "on/off")
	b.ReportMetric(float64(received.Load()-bytes)/all, "sent-B/turn")
}
