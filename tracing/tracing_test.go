package tracing_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/collector"
	"troupe/tests/mock"
	"troupe/tests/rig"
	"troupe/tracing"
)

var (
	first  = messages.TraceContext{Traceparent: "00-11111111111111111111111111111111-1111111111111111-01"}
	second = messages.TraceContext{Traceparent: "00-22222222222222222222222222222222-2222222222222222-01"}
)

// traced is a host in this process, with a tool "look" that passes on the span in its context.
type traced struct {
	*rig.Rig
	*collector.Collector
	model *mock.Server
	dir   string
	given chan messages.TraceContext
	stop  func()
}

// start takes pairs of variables and values.
func start(t *testing.T, env ...string) *traced {
	h := &traced{Collector: collector.New(t), model: mock.New(t, mock.Options{}), dir: t.TempDir(), given: make(chan messages.TraceContext, 1)}
	env = append([]string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "", "OTEL_EXPORTER_OTLP_ENDPOINT", h.URL, "OTEL_BSP_SCHEDULE_DELAY", "5"}, env...)
	for i := 0; i < len(env); i += 2 {
		t.Setenv(env[i], env[i+1])
	}
	options := troupe.Options{
		Tools: []registry.Tool{{
			ToolSpec: messages.ToolSpec{Name: "look", InputSchema: []byte(`{"type":"object"}`)},
			Run: func(ctx context.Context, _ registry.ToolCall) (registry.ToolOutput, error) {
				h.given <- tracecontext.Of(ctx)
				return registry.TextOutput("a view"), nil
			},
		}},
		Commands: []registry.Command{{
			CommandInfo: messages.CommandInfo{Name: "go", Description: "Send a message"},
			Run: func(context.Context, registry.CommandCall) (registry.CommandOutput, error) {
				return registry.CommandOutput{Send: []messages.Block{messages.Text("go")}}, nil
			},
		}},
	}
	h.stop = h.startTracing(t, &options)
	h.Rig = rig.New(t, h.model, options)
	return h
}

func (h *traced) startTracing(t *testing.T, options *troupe.Options) func() {
	stop, err := tracing.Start(t.Context(), options, tracing.Config{Dir: h.dir})
	require.NoError(t, err)
	t.Cleanup(stop)
	return stop
}

func (h *traced) prompt(caller messages.TraceContext, text string) {
	_, err := h.Prompt(tracecontext.With(h.Ctx, caller), h.ID, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}})
	require.NoError(h.T, err)
}

// finish waits for the end of the session's nth run.
func (h *traced) finish(n int) {
	for event, err := range h.Follow(h.Ctx, h.ID, 0) {
		require.NoError(h.T, err)
		if end, ok := event.Data.(*messages.RunEnded); ok && end.Run == n {
			return
		}
	}
}

// turnWithTool plays a session's first run, which has four spans.
func (h *traced) turnWithTool(caller messages.TraceContext) {
	h.prompt(caller, "a question")
	call := h.model.Next()
	call.Tool("look", `{"at":"the sea"}`)
	call.Usage(messages.Usage{InputTokens: 70, CachedTokens: 50, OutputTokens: 9})
	call.Finish()
	h.model.Next().Reply("an answer", strings.Repeat("é", 20_000))
	h.finish(1)
}

func TestSpansFollowTheConventionsOverEitherProtocol(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			h := start(t, "OTEL_EXPORTER_OTLP_PROTOCOL", protocol, "OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=test")
			h.turnWithTool(messages.TraceContext{})
			spans := h.Await(4)
			require.Equal(t, "invoke_agent\n  chat main\n  execute_tool look\n  chat main\n", collector.Tree(spans, ""))
			assert.Subset(t, spans[0].Values, map[string]string{
				"service.name": "troupe", "deployment.environment.name": "test", "gen_ai.conversation.id": h.ID,
				"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "main",
				"gen_ai.usage.input_tokens": "70", "gen_ai.usage.cache_read.input_tokens": "50", "gen_ai.usage.output_tokens": "9",
				"gen_ai.response.finish_reasons": "tool_call",
			})
			assert.Subset(t, spans[1].Values, map[string]string{"gen_ai.tool.name": "look", "gen_ai.tool.call.id": "call_1_1"})
			assert.Equal(t, spans[1].ID, (<-h.given).SpanID())
			assert.Contains(t, spans[2].Values, "gen_ai.response.time_to_first_chunk")
			assert.Equal(t, "completed", spans[3].Values["troupe.run.reason"])
			for _, span := range spans {
				assert.NotRegexp(t, "a question|the sea|a view|an answer", span.String())
			}
		})
	}
}

func TestContentIsSentIfTheOperatorAsks(t *testing.T) {
	h := start(t, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
	h.turnWithTool(first)
	spans := h.Await(4)
	assert.JSONEq(t, `[{"role":"user","parts":[{"type":"text","content":"a question"}]}]`, spans[0].Values["gen_ai.input.messages"])
	assert.Subset(t, spans[1].Values, map[string]string{"gen_ai.tool.call.arguments": `{"at":"the sea"}`, "gen_ai.tool.call.result": "a view"})
	assert.JSONEq(t, `[{"role":"tool","parts":[{"type":"tool_call_response","id":"call_1_1","response":"a view"}]}]`, spans[2].Values["gen_ai.input.messages"])
	assert.Regexp(t, `"content":"an answeré+…"`, spans[3].Values["gen_ai.output.messages"])
}

func TestEachWayToStartARunPassesTheCallersSpanOn(t *testing.T) {
	for name, begin := range map[string]func(context.Context, *traced) error{
		"a built-in command": func(ctx context.Context, h *traced) error {
			_, err := h.Command(ctx, h.ID, messages.CommandRequest{Line: "/plan it"})
			return err
		},
		"a program's command": func(ctx context.Context, h *traced) error {
			_, err := h.Command(ctx, h.ID, messages.CommandRequest{Line: "/go"})
			return err
		},
		"a prompt with an image": func(ctx context.Context, h *traced) error {
			image := messages.Upload{MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(mock.PNG(1))}
			_, err := h.Prompt(ctx, h.ID, messages.PromptRequest{Content: []messages.Part{image.Part()}})
			return err
		},
		"a child": func(ctx context.Context, h *traced) error {
			_, err := h.StartSubagent(ctx, h.ID, messages.SubagentRequest{Content: []messages.Part{{Type: messages.BlockText, Text: "work"}}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			require.NoError(t, begin(tracecontext.With(h.Ctx, first), h))
			h.model.Next().Reply("done")
			want := "invoke_agent\n  chat main\n"
			if name == "a child" {
				// Its notice wakes the parent.
				h.model.Next().Reply("noted")
				want += "  invoke_agent\n    chat main\n"
			}
			require.Equal(t, want, collector.Tree(h.Await(strings.Count(want, "\n")), first.SpanID()))
		})
	}
}

func TestAMessageThatJoinsARunIsLinkedAndARetryBeginsAnother(t *testing.T) {
	h := start(t)
	h.prompt(first, "one")
	call := h.model.Next()
	h.prompt(second, "two")
	call.Reply("done")
	h.model.Next().Fail(http.StatusUnauthorized, "no")
	h.finish(1)
	spans := h.Await(3)
	require.Equal(t, "invoke_agent auth\n  chat main\n  chat main auth\n", collector.Tree(spans, first.SpanID()))
	require.Len(t, spans[2].GetLinks(), 1)
	require.Equal(t, second.SpanID(), hex.EncodeToString(spans[2].GetLinks()[0].GetSpanId()))

	_, err := h.Retry(tracecontext.With(h.Ctx, second), h.ID, messages.RetryRequest{})
	require.NoError(t, err)
	h.model.Next().Reply("done")
	require.Equal(t, "invoke_agent\n  chat main\n", collector.Tree(h.Await(5), second.SpanID()))
}

func TestARunThatIsNotSampledSendsNothingAndSaysSo(t *testing.T) {
	for name, test := range map[string]struct{ sampler, flags string }{"by its caller": {"parentbased_always_on", "00"}, "by the host": {"always_off", "01"}} {
		t.Run(name, func(t *testing.T) {
			h := start(t, "OTEL_TRACES_SAMPLER", test.sampler)
			h.turnWithTool(messages.TraceContext{Traceparent: strings.TrimSuffix(first.Traceparent, "01") + test.flags})
			require.Regexp(t, "^00-"+first.TraceID()+"-.*-00$", (<-h.given).Traceparent)
			h.stop()
			require.Empty(t, h.Await(0))
		})
	}
}

func TestSpansWaitForACollectorThatIsAwayEvenInATornFile(t *testing.T) {
	h := start(t, "OTEL_EXPORTER_OTLP_HEADERS", "x-key=7")
	h.Status.Store(-1)
	h.turnWithTool(first)
	require.Equal(t, "7", (<-h.Requests).Get("X-Key"))
	h.stop()
	files, _ := filepath.Glob(filepath.Join(h.dir, "*", "*.spans"))
	whole, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files[0], append(whole, whole[:20]...), 0o600))

	h.Status.Store(0)
	h.startTracing(t, new(troupe.Options))()
	require.Len(t, h.Await(0), 4)
	files, _ = filepath.Glob(filepath.Join(h.dir, "*", "*.spans"))
	require.Empty(t, files)
}

func TestSpansAreSentFromTheFolderOfAnyProcessThatHasEnded(t *testing.T) {
	h := start(t)
	h.Status.Store(-1)
	h.turnWithTool(first)
	h.stop()
	// A host that starts before the last has ended takes the next folder.
	require.NoError(t, os.Rename(filepath.Join(h.dir, "0"), filepath.Join(h.dir, "1")))
	h.Status.Store(0)
	h.startTracing(t, new(troupe.Options))()
	require.Len(t, h.Await(0), 4)
}

func TestSpansThatAreRefusedAreNotSentAgain(t *testing.T) {
	h := start(t)
	h.Status.Store(http.StatusBadRequest)
	h.turnWithTool(first)
	h.stop()
	h.Status.Store(0)
	h.startTracing(t, new(troupe.Options))()
	require.Empty(t, h.Await(0))
}

func TestTheEnvironmentTurnsTracingOffOrIsRefused(t *testing.T) {
	endpoint := collector.New(t).URL
	for _, test := range []struct{ name, value, fault string }{
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "", ""},
		{"OTEL_SDK_DISABLED", "TRUE", ""},
		{"OTEL_TRACES_EXPORTER", "none", ""},
		{"OTEL_TRACES_EXPORTER", "zipkin", "otlp or none"},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", strings.TrimPrefix(endpoint, "http://"), "must be an http or https URL"},
		{"OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "http/protobuf or grpc"},
		{"OTEL_BSP_SCHEDULE_DELAY", "5s", "a number of milliseconds"},
		{"OTEL_EXPORTER_OTLP_TIMEOUT", "5s", "a number of milliseconds"},
		{"OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer secret", "name=value"},
		{"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "a=b,key=100%secret", "percent-encoded"},
		{"OTEL_EXPORTER_OTLP_COMPRESSION", "zstd", "gzip or none"},
		{"OTEL_EXPORTER_OTLP_CERTIFICATE", "tracing_test.go", "a PEM file"},
		{"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "tracing_test.go", "CLIENT_KEY"},
		{"OTEL_TRACES_SAMPLER", "ratio", "traceidratio"},
		{"OTEL_TRACES_SAMPLER_ARG", "10%", "from 0 to 1"},
		{"OTEL_RESOURCE_ATTRIBUTES", "team", "missing value"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
			t.Setenv(test.name, test.value)
			var options troupe.Options
			_, err := tracing.Start(t.Context(), &options, tracing.Config{Dir: filepath.Join(t.TempDir(), "traces")})
			require.Nil(t, options.Tracer)
			if test.fault == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.name)
				require.ErrorContains(t, err, test.fault)
				require.NotContains(t, err.Error(), "secret")
			}
		})
	}
}
