package provider_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/provider/anthropic"
	"troupe/internal/provider/openai"
	"troupe/internal/provider/responses"
	"troupe/internal/provider/wire"
	"troupe/messages"
	"troupe/tests/mock"
)

var formats = map[mock.API]wire.Format{
	mock.OpenAI:    openai.New(wire.Options{Model: "main"}),
	mock.Anthropic: anthropic.New(wire.Options{Model: "main"}),
	mock.Responses: responses.New(wire.Options{Model: "main"}),
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func deltas(deltas ...string) string {
	var data []string
	for _, delta := range deltas {
		data = append(data, `{"choices":[{"delta":`+delta+`}]}`)
	}
	return events(append(data, `{"choices":[{"finish_reason":"stop"}]}`, "[DONE]")...)
}

func callDeltas(calls ...string) string {
	for i, call := range calls {
		calls[i] = `{"tool_calls":[` + call + `]}`
	}
	return deltas(calls...)
}

func blocks(blocks ...messages.Block) []messages.Block { return blocks }

func reasoning(text string) messages.Block {
	return messages.Block{Type: messages.BlockReasoning, Text: text}
}

var twoCalls = blocks(toolCall("a", "f", `{"x":1}`), toolCall("b", "f", `{"x":2}`))

// oddStreams are the habits of real servers. Where back is set, the next request holds it.
var oddStreams = map[string]struct {
	api       mock.API
	stream    string
	content   []messages.Block
	usage     messages.Usage
	truncated bool
	back      string
}{
	"no index, whole arguments": {api: mock.OpenAI, content: twoCalls, stream: callDeltas(
		`{"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}},{"id":"b","function":{"name":"f","arguments":"{\"x\":2}"}}`)},
	"no index, split arguments": {api: mock.OpenAI, content: twoCalls, stream: callDeltas(
		`{"id":"a","function":{"name":"f","arguments":"{\"x\""}}`, `{"function":{"arguments":":1}"}}`,
		`{"id":"b","function":{"name":"f"}}`, `{"function":{"arguments":"{\"x\":2}"}}`)},
	"always index 0": {api: mock.OpenAI, content: twoCalls, stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`,
		`{"index":0,"id":"b","function":{"name":"f","arguments":"{\"x\""}}`, `{"index":0,"function":{"arguments":":2}"}}`)},
	"interleaved calls": {api: mock.OpenAI, content: twoCalls, stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"f"}}`, `{"index":1,"id":"b"}`, `{"index":1,"function":{"name":"f","arguments":"{\"x\":2}"}}`,
		`{"index":0,"id":null,"function":{"name":null,"arguments":"{\"x\":1}"}}`)},
	"a new id with each fragment": {api: mock.OpenAI, content: twoCalls[:1], stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"f"}}`, `{"index":0,"id":"q","function":{"arguments":"{\"x\""}}`, `{"id":"r","function":{"arguments":":1}"}}`)},
	"id and name with each fragment": {api: mock.OpenAI, content: twoCalls[:1], stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}`, `{"index":0,"id":"a","function":{"name":"f","arguments":":1}"}}`,
		`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`)},
	"a name in pieces": {api: mock.OpenAI, content: blocks(toolCall("a", "get_time", "{}")), stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"get_"}}`, `{"index":0,"function":{"name":"time","arguments":"{}"}}`)},
	"neither index nor id": {api: mock.OpenAI, content: blocks(toolCall("", "f", `{"x":1}`), toolCall("", "f", `{"x":2}`)), stream: callDeltas(
		`{"id":"","function":{"name":"f","arguments":"{\"x\":1}"}}`, `{"id":"","function":{"name":"f","arguments":{"x":2}}}`)},
	"growing prefixes, each with id and name": {api: mock.OpenAI, content: twoCalls[:1], stream: callDeltas(
		`{"id":"a","function":{"name":"f","arguments":"{"}}`, `{"id":"a","function":{"name":"f","arguments":"{\"x\""}}`,
		`{"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`)},
	"{} and then the arguments, with the name again": {api: mock.OpenAI, content: twoCalls[:1], back: `"extra_content":{"s":1}`, stream: callDeltas(
		`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"s":1}}`, `{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`)},
	"the arguments and then {}": {api: mock.OpenAI, content: twoCalls[:1], stream: callDeltas(
		`{"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`, `{"id":"a","function":{"name":"f","arguments":"{}"}}`)},
	"two calls with no id, one with no arguments": {api: mock.OpenAI, content: blocks(toolCall("", "f", "{}"), toolCall("", "f", `{"x":2}`)), stream: callDeltas(
		`{"function":{"name":"f","arguments":"{}"}}`, `{"function":{"name":"f","arguments":{"x":2}}}`)},
	"a gateway's count of cache writes": {api: mock.OpenAI, usage: messages.Usage{InputTokens: 9, CacheWriteTokens: 4}, stream: events(
		`{"usage":{"prompt_tokens":9,"cache_creation_input_tokens":4}}`, "[DONE]")},
	"reasoning under both keys": {api: mock.OpenAI, content: blocks(reasoning("hm"), messages.Text("hi")), stream: deltas(
		`{"reasoning":"hm","reasoning_content":"hm"}`, `{"content":"hi"}`)},
	"reasoning under the newer key": {api: mock.OpenAI, content: blocks(reasoning("hm"), toolCall("a", "f", "{}")), back: `"content":null,"reasoning":"hm"`, stream: deltas(
		`{"reasoning":"hm"}`, `{"tool_calls":[{"id":"a","function":{"name":"f"}}]}`)},
	"only encrypted details": {api: mock.OpenAI, content: blocks(reasoning(""), toolCall("a", "f", "{}")),
		back: `"reasoning_details":[{"data":"1","type":"reasoning.encrypted"},{"data":"2","type":"reasoning.encrypted"}]`, stream: deltas(
			`{"reasoning_details":[{"type":"reasoning.encrypted","data":"1"},{"type":"reasoning.encrypted","data":"2"}]}`, `{"tool_calls":[{"id":"a","function":{"name":"f"}}]}`)},
	"a refusal in words": {api: mock.OpenAI, content: blocks(messages.Text("no")), stream: deltas(`{"refusal":"no"}`)},
	"cut before the usage": {api: mock.OpenAI, content: blocks(messages.Text("hi")), truncated: true,
		stream: events(`{"choices":[{"delta":{"content":"hi"},"finish_reason":"length"}]}`) + `data: {"choi`},
	"loose framing": {api: mock.OpenAI, content: blocks(messages.Text("hi")), usage: messages.Usage{InputTokens: 9, OutputTokens: 5, CachedTokens: 4},
		stream: "\uFEFF: hello\r\n\r\nid: 1\r\ndata:{\"choices\":\r\ndata: [{\"delta\":{\"content\":\"hi\"}}],\"error\":null}\r\n\r\ndata:\r\n\r\n" +
			events(`{"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":14,"prompt_cache_hit_tokens":4}}`) + "data: [DONE]"},

	"cumulative usage": {api: mock.Anthropic, usage: messages.Usage{InputTokens: 111, OutputTokens: 7, CachedTokens: 100, CacheWriteTokens: 10}, truncated: true, stream: events(
		`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_creation_input_tokens":10,"cache_read_input_tokens":100,"output_tokens":1}}}`,
		`{"type":"message_delta","usage":{"output_tokens":5}}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"input_tokens":null,"output_tokens":7}}`)},
	"hidden thinking, unknown blocks": {api: mock.Anthropic, content: blocks(reasoning(""), reasoning(""), twoCalls[0]),
		back: `[{"type":"thinking","thinking":"","signature":"s1"},{"type":"redacted_thinking","data":"xx"},{"type":"tool_use"`, stream: events(
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s1"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"xx"}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"server_tool_use","id":"s","name":"search"}}`,
			`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{}"}}`,
			`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"a","name":"f","input":{"x":1}}}`,
			`{"type":"something_new"}`, `{"type":"message_stop"}`)},

	"items with no deltas": {api: mock.Responses, content: blocks(reasoning("a\n\nb"), messages.Text("hi"), twoCalls[0]),
		back: `"id":"rs_1"},{"type":"message","role":"assistant","content":[{"type":"output_text","annotations":[],"text":"hi"}],"status":"completed","phase":"commentary","id":"msg_1"}`,
		stream: events(
			`{"type":"response.output_item.added","item":{"type":"reasoning","id":"rs_1","encrypted_content":"partial"}}`,
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","encrypted_content":"e","summary":[{"text":"a"},{"text":"b"}]}}`,
			`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"text":"hi"}]}}`,
			`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"}}`,
			`{"type":"response.completed"}`)},
	"items in the last event alone": {api: mock.Responses, content: append(blocks(messages.Text("hi")), twoCalls...), stream: events(
		`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"hi"}]},` +
			`{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"},` +
			`{"type":"function_call","call_id":"b","name":"f","arguments":"{\"x\":2}"}]}}`)},
	"items with no indexes": {api: mock.Responses, content: append(blocks(reasoning("hm")), twoCalls...), back: `"hello"},{"type":"function_call"`, stream: events(
		`{"type":"response.reasoning_text.delta","delta":"hm"}`,
		`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"a","name":"f"}}`,
		`{"type":"response.function_call_arguments.delta","delta":"{\"x\":1}"}`,
		`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"b","name":"f"}}`,
		`{"type":"response.function_call_arguments.delta","delta":"{\"x\":2}"}`,
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","encrypted_content":""}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"b","name":"f","arguments":"{\"x\":2}"}}`,
		`{"type":"response.completed"}`)},
}

func TestOddStreams(t *testing.T) {
	for name, c := range oddStreams {
		t.Run(name, func(t *testing.T) {
			reply, err := wire.Decode(formats[c.api], iotest.OneByteReader(strings.NewReader(c.stream)), func(messages.Delta) {})
			require.NoError(t, err)
			assert.Equal(t, c.content, withoutReplay(reply.Content))
			assert.Equal(t, c.usage, reply.Usage)
			assert.Equal(t, c.truncated, reply.Truncated)
			if c.back != "" {
				var body bytes.Buffer
				_, err = body.ReadFrom(wire.NewUpload(formats[c.api], continued(hello(), reply)))
				require.NoError(t, err)
				assert.Contains(t, body.String(), c.back)
			}
		})
	}
}

func TestErrorsOfRealServices(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   messages.FailureKind
		says   string
	}{
		{429, `{"error":{"type":"insufficient_quota","code":"insufficient_quota","message":"pay"}}`, messages.FailureQuota, ": pay"},
		{429, `{"error":{"type":"rate_limit_error","message":"cap","details":{"error_code":"enforced_spend_limit_reached"}}}`, messages.FailureQuota, ": cap"},
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, messages.FailureQuota, "credit"},
		{429, `{"error":{"code":"rate_limit_exceeded","message":"Request too large for m on tokens per min"}}`, messages.FailureOverflow, "per min"},
		{429, `{"error":{"code":"rate_limit_exceeded","message":"Rate limit reached for m on tokens per min"}}`, messages.FailureRateLimit, "per min"},
		{400, `{"error":{"code":400,"type":"exceed_context_size_error","message":"too big"}}`, messages.FailureOverflow, ": too big"},
		{400, `{"object":"error","message":"This model's maximum context length is 4096 tokens","code":400}`, messages.FailureOverflow, "4096"},
		{422, `{"object":"error","message":{"detail":[{"msg":"Extra inputs"}]},"type":"invalid_request_error"}`, messages.FailureRequest, "Extra inputs"},
		{400, `[{"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT"}}]`, messages.FailureAuth, ": API key not valid."},
		{400, `{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, messages.FailureOverflow, "error: prompt is too long"},
		{403, `{"error":{"code":403,"message":"m requires moderation. Your input was flagged for x","metadata":{"reasons":["x"]}}}`, messages.FailureRefused, "flagged"},
		{403, `{"error":{"code":403,"message":"This key may not use m"}}`, messages.FailureAuth, "may not"},
		{404, `{"error":"model not found"}`, messages.FailureRequest, ": model not found"},
		{502, "<html>" + strings.Repeat("gateway ", 1<<16), messages.FailureServer, "gateway"},
		{503, "", messages.FailureOverloaded, "Service Unavailable"},
		{200, ": KEEP ALIVE\n\n" + events(`{"error":{"code":502,"message":"upstream"},"choices":[{"finish_reason":"error"}]}`), messages.FailureServer, ": upstream"},
		{200, events(`{"choices":[{"error":{"code":429,"message":"slow down"}}]}`), messages.FailureRateLimit, ": slow down"},
		{200, events(`{"object":"error","message":"bad","code":400}`, "[DONE]"), messages.FailureRequest, ": bad"},
		{200, events(`{"choices":[{"delta":{"content":"half"}}]}`), messages.FailureStream, "ended before"},
	} {
		failure := failureOf(t, answering(t, mock.OpenAI, func(call *mock.Call) { call.Raw(c.status, "", c.body) }), hello())
		assert.Equal(t, c.kind, failure.Kind, c.says)
		assert.Contains(t, failure.Message, c.says)
		assert.Less(t, len(failure.Message), 2000)
	}
	model := answering(t, mock.Responses, func(call *mock.Call) {
		call.Raw(http.StatusOK, "text/event-stream", events(`{"type":"error","code":"rate_limit_exceeded","message":"wait"}`))
	})
	assert.Equal(t, messages.FailureRateLimit, failureOf(t, model, hello()).Kind)
}

func FuzzChatStream(f *testing.F)      { fuzzStream(f, mock.OpenAI) }
func FuzzMessagesStream(f *testing.F)  { fuzzStream(f, mock.Anthropic) }
func FuzzResponsesStream(f *testing.F) { fuzzStream(f, mock.Responses) }

// fuzzStream holds that any reply is what was streamed, can be stored, and can be sent back.
func fuzzStream(f *testing.F, api mock.API) {
	for _, c := range oddStreams {
		if c.api == api {
			f.Add(c.stream)
		}
	}
	f.Add("event: error\n" + events(`{"error":{"code":500,"message":"m"}}`))
	f.Fuzz(func(t *testing.T, stream string) {
		var text, thought int
		reply, err := wire.Decode(formats[api], strings.NewReader(stream), func(delta messages.Delta) {
			if delta.Call.Name == "" {
				require.NotEqual(t, delta.Text == "", delta.Reasoning == "")
			} else {
				require.Equal(t, messages.Delta{Call: delta.Call}, delta)
				require.NotEmpty(t, delta.Call.Arguments)
			}
			text, thought = text+len(delta.Text), thought+len(delta.Reasoning)
		})
		if err != nil {
			return
		}
		for _, block := range reply.Content {
			if block.Type == messages.BlockReasoning {
				thought -= len(block.Text)
			} else {
				text -= len(block.Text)
			}
		}
		require.Zero(t, text)
		require.True(t, thought == 0 || thought > 0 && strings.Contains(messages.TextOf(reply.Content), "<think>"), "only an unclosed tag takes reasoning back")
		require.GreaterOrEqual(t, reply.Usage.InputTokens, reply.Usage.CachedTokens)
		stored, err := messages.Marshal(reply.Content)
		require.NoError(t, err)
		require.NoError(t, messages.Unmarshal(stored, &reply.Content))

		var body bytes.Buffer
		_, err = body.ReadFrom(wire.NewUpload(formats[api], continued(hello(), reply)))
		require.NoError(t, err)
		require.NoError(t, messages.Unmarshal(body.Bytes(), new(struct{})))
	})
}
