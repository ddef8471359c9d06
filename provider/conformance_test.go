package provider_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/tests/mock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func eachAPI(t *testing.T, test func(t *testing.T, api mock.API)) {
	for _, api := range mock.APIs {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

func user(content ...messages.Block) messages.ModelMessage {
	return messages.ModelMessage{Role: messages.RoleUser, Content: content}
}

func assistant(content ...messages.Block) messages.ModelMessage {
	return messages.ModelMessage{Role: messages.RoleAssistant, Content: content}
}

func result(id string, content ...messages.Block) messages.ModelMessage {
	return messages.ModelMessage{Role: messages.RoleTool, CallID: id, Content: content}
}

func toolCall(id, name, arguments string) messages.Block {
	return messages.Block{Type: messages.BlockToolCall, CallID: id, Name: name, Arguments: arguments}
}

func attach(request *messages.ModelRequest, data []byte) messages.Block {
	if request.Images == nil {
		request.Images = map[string][]byte{}
	}
	id := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	request.Images[id] = data
	return messages.Image(messages.Ref{AttachmentID: id, MediaType: "image/png", Bytes: len(data), Width: 32, Height: 1})
}

var lookTool = messages.ToolSpec{Name: "look", Description: "Looks.", InputSchema: json.RawMessage(`{"type":"object","properties":{"at":{"type":"string"}}}`)}

func hello() *messages.ModelRequest {
	return &messages.ModelRequest{SessionID: "ses_2", CacheKey: "ses_1", Tools: []messages.ToolSpec{lookTool}, Messages: []messages.ModelMessage{user(messages.Text("hello"))}}
}

// story has every kind of message, in every order that a projection allows.
func story() *messages.ModelRequest {
	r := hello()
	r.System = "Be \"brief\"."
	failed := result("b", messages.Text("no such place"))
	failed.IsError = true
	r.Messages = append(r.Messages,
		assistant(messages.Text("hi")),
		user(messages.Text("what is this?\n<é\x00>"), attach(r, mock.PNG(1))),
		user(attach(r, mock.PNG(2))),
		assistant(messages.Text("looking"), toolCall("a", "look", `{"at":"x"}`), toolCall("b", "gone", `{}`)),
		result("a", messages.Text("a screen"), attach(r, mock.PNG(3))),
		failed,
		user(messages.Text("a steer")),
	)
	return r
}

func stream(t testing.TB, model registry.Model, request *messages.ModelRequest) (messages.ModelReply, error) {
	return model.Provider.Stream(t.Context(), request, func(messages.Delta) {})
}

func mustStream(t testing.TB, model registry.Model, request *messages.ModelRequest) messages.ModelReply {
	t.Helper()
	reply, err := stream(t, model, request)
	require.NoError(t, err)
	return reply
}

func failureOf(t *testing.T, model registry.Model, request *messages.ModelRequest) *messages.Failure {
	t.Helper()
	_, err := stream(t, model, request)
	var failure *messages.Failure
	require.ErrorAs(t, err, &failure)
	return failure
}

func newModel(t testing.TB, config provider.Config) registry.Model {
	t.Helper()
	model, err := provider.New("main", config)
	require.NoError(t, err)
	return model
}

func answering(t *testing.T, api mock.API, handler func(*mock.Call)) registry.Model {
	return mock.New(t, mock.Options{Handler: handler}).Model("main", api)
}

var fullUsage = messages.Usage{InputTokens: 100, OutputTokens: 20, CachedTokens: 60, CacheWriteTokens: 30}

// fullReply has every kind of block.
func fullReply(call *mock.Call) {
	call.Reason("let me ", "think")
	call.Text("I will ", "look é")
	call.Tool("look", `{"at":"one"}`)
	call.Tool("look", `{"at":"two"}`)
	call.Usage(fullUsage)
}

// continued adds a reply and the results of its calls to a request.
func continued(request *messages.ModelRequest, reply messages.ModelReply) *messages.ModelRequest {
	request.Messages = append(request.Messages, assistant(reply.Content...))
	for _, block := range reply.Content {
		if block.Type == messages.BlockToolCall {
			request.Messages = append(request.Messages, result(block.CallID, messages.Text("seen")))
		}
	}
	return request
}

func withoutReplay(content []messages.Block) []messages.Block {
	var bare []messages.Block
	for _, block := range content {
		block.Replay = nil
		bare = append(bare, block)
	}
	return bare
}

func TestARequestArrivesWhole(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{Handler: mock.Chunks(1), Key: "sk-secret-key"})
		request := story()
		mustStream(t, server.Model("main", api), request)
		assert.Equal(t, story(), request)

		got := server.Requests()[0]
		assert.Equal(t, "main", got.Model)
		assert.Equal(t, request.System, got.System)
		assert.Equal(t, []mock.Tool{{Name: "look", Description: "Looks.", Schema: lookTool.InputSchema}}, got.Tools)
		assert.Equal(t, []string{"hello", "what is this?\n<é\x00>"}, got.UserTexts()[:2])
		assert.Equal(t, "a steer", got.LastText())
		assert.Equal(t, []mock.ToolCall{{ID: "a", Name: "look", Arguments: `{"at":"x"}`}, {ID: "b", Name: "gone", Arguments: "{}"}}, got.Messages[3].Calls)
		assert.Equal(t, "a screen", got.Results()[0].Text())
		assert.False(t, got.Results()[0].IsError)
		assert.Equal(t, mock.Message{Role: messages.RoleTool, CallID: "b", IsError: true, Parts: []mock.Part{{Text: "no such place"}}}, got.Results()[1])
		require.Len(t, got.Images(), 3)
		for i, image := range got.Images() {
			assert.Equal(t, mock.PNG(i+1), image.Data)
		}
	})
}

func TestAReplyStreamsAndItsReasoningGoesBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{Handler: fullReply})
		model := server.Model("main", api)
		var deltas []messages.Delta
		reply, err := model.Provider.Stream(t.Context(), hello(), func(delta messages.Delta) { deltas = append(deltas, delta) })
		require.NoError(t, err)
		assert.Equal(t, []messages.Delta{{Reasoning: "let me "}, {Reasoning: "think"}, {Text: "I will "}, {Text: "look é"}}, deltas[:4])
		assert.Equal(t, messages.CallDelta{Index: 3, ID: "call_1_2", Name: "look", Arguments: `"two"}`}, deltas[len(deltas)-1].Call)
		assert.Equal(t, []messages.Block{
			{Type: messages.BlockReasoning, Text: "let me think"}, messages.Text("I will look é"),
			toolCall("call_1_1", "look", `{"at":"one"}`), toolCall("call_1_2", "look", `{"at":"two"}`),
		}, withoutReplay(reply.Content))
		assert.Equal(t, fullUsage, reply.Usage)
		assert.False(t, reply.Truncated)

		stored, err := messages.Marshal(reply.Content)
		require.NoError(t, err)
		require.NoError(t, messages.Unmarshal(stored, &reply.Content))
		mustStream(t, model, continued(hello(), reply))
		assert.Equal(t, "let me think", server.Requests()[1].Messages[1].Reasoning)
	})
}

func TestReasoningThatCannotGoBackStaysOut(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		model := answering(t, api, func(call *mock.Call) {
			call.Text("so far")
			call.Reason("and then")
		})
		request := continued(hello(), mustStream(t, model, hello()))
		cutOff := messages.Block{Type: messages.BlockReasoning, Text: "never signed"}
		request.Messages = append(request.Messages, user(messages.Text("go on")), assistant(cutOff, messages.Text("stopped")), user(messages.Text("again")))
		got, err := mock.Validate(api, request)
		require.NoError(t, err)
		assert.Empty(t, got.Messages[1].Reasoning+got.Messages[3].Reasoning)
	})
}

func TestEndings(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		assert.Empty(t, mustStream(t, answering(t, api, func(*mock.Call) {}), hello()).Content)

		reply := mustStream(t, answering(t, api, func(call *mock.Call) {
			call.Tool("look", `{"at":"on`)
			call.Truncate()
		}), hello())
		assert.True(t, reply.Truncated)
		assert.Equal(t, `{"at":"on`, reply.Content[0].Arguments)

		reply = mustStream(t, answering(t, api, func(call *mock.Call) { call.Tool("look", "") }), hello())
		assert.Equal(t, "{}", reply.Content[0].Arguments)
	})
}

func TestFailures(t *testing.T) {
	midStream := func(end func(*mock.Call)) func(*mock.Call) {
		return func(call *mock.Call) {
			call.Text("half")
			end(call)
		}
	}
	fail := func(status int) func(*mock.Call) { return func(call *mock.Call) { call.Fail(status, "the reason") } }
	raw := func(contentType, body string) func(*mock.Call) {
		return func(call *mock.Call) { call.Raw(http.StatusOK, contentType, body) }
	}
	cases := map[string]struct {
		handler func(*mock.Call)
		kind    messages.FailureKind
		status  int
		says    string
	}{
		"400":             {fail(400), messages.FailureRequest, 400, "the reason"},
		"401":             {fail(401), messages.FailureAuth, 401, "the reason"},
		"402":             {fail(402), messages.FailureQuota, 402, "the reason"},
		"413":             {fail(413), messages.FailureRequest, 413, "the reason"},
		"429":             {fail(429), messages.FailureRateLimit, 429, "the reason"},
		"500":             {fail(500), messages.FailureServer, 500, "the reason"},
		"529":             {fail(529), messages.FailureOverloaded, 529, "the reason"},
		"overflow":        {(*mock.Call).Overflow, messages.FailureOverflow, 400, "tokens"},
		"late overflow":   {midStream((*mock.Call).Overflow), messages.FailureOverflow, 0, "tokens"},
		"late overload":   {midStream(fail(529)), messages.FailureOverloaded, 0, "the reason"},
		"late 400":        {midStream(fail(400)), messages.FailureRequest, 0, "the reason"},
		"late 500":        {midStream(fail(500)), messages.FailureServer, 0, "the reason"},
		"filter":          {midStream((*mock.Call).Decline), messages.FailureRefused, 0, "declined"},
		"broken":          {midStream((*mock.Call).Break), messages.FailureStream, 0, "EOF"},
		"broken at once":  {(*mock.Call).Break, messages.FailureStream, 0, "EOF"},
		"no events":       {raw("text/event-stream", ": hello\n\n"), messages.FailureStream, 0, "ended before"},
		"garbled":         {raw("text/event-stream", "data: {\"cho\n\n"), messages.FailureStream, 0, "can't be read"},
		"a web page":      {raw("text/html", "<html>"), messages.FailureRequest, 0, "base_url"},
		"an error as 200": {raw("application/json", "\n \n"+`{"error":{"code":402,"message":"no credit"}}`), messages.FailureQuota, 402, "no credit"},
		"an error field":  {raw("text/event-stream", ": ping\n\ndata:\n\n"+`error: {"code":400,"message":"bad grammar"}`+"\n\ndata: [DONE]\n\n"), messages.FailureRequest, 400, "bad grammar"},
		"an endless line": {raw("text/event-stream", "data: "+strings.Repeat("x", 9<<20)), messages.FailureReplyTooLarge, 0, "8 MiB"},
		"an endless reply": {func(call *mock.Call) {
			call.Text(strings.Split(strings.Repeat(strings.Repeat("x", 1<<20)+" ", 9), " ")...)
			<-call.Closed()
		}, messages.FailureReplyTooLarge, 0, "8 MiB"},
	}
	eachAPI(t, func(t *testing.T, api mock.API) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				failure := failureOf(t, answering(t, api, c.handler), hello())
				assert.Equal(t, c.kind, failure.Kind)
				assert.Equal(t, c.status, failure.Status)
				assert.Contains(t, failure.Message, c.says)
			})
		}
		model := answering(t, api, func(call *mock.Call) { call.FailRetryAfter(429, 7*time.Second) })
		assert.Equal(t, 7*time.Second, failureOf(t, model, hello()).RetryAfter)
	})
}

func TestLimitsOfTheMock(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for status, all := range map[int][]mock.Options{
			400: {{TextOnly: true}, {MaxImages: 2}, {ContextWindow: 10}},
			413: {{MaxBodyBytes: 100}},
			500: {{TextOnly: true, Dialect: "llama.cpp"}},
		} {
			for _, options := range all {
				server := mock.New(t, options)
				failure := failureOf(t, server.Model("main", api), story())
				assert.Equal(t, status, failure.Status)
				assert.Equal(t, options.ContextWindow > 0, failure.Kind == messages.FailureOverflow)
				assert.Len(t, server.Refused(), 1)
			}
		}
	})
}

func TestCancelClosesTheStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{})
		model := server.Model("main", api)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := make(chan error)
		go func() {
			_, err := model.Provider.Stream(ctx, hello(), func(messages.Delta) { cancel() })
			done <- err
		}()
		call := server.Next()
		call.Text("one")
		call.WaitClosed()
		require.ErrorIs(t, <-done, context.Canceled)
	})
}

func TestAStalledServiceFails(t *testing.T) {
	for _, chunks := range [][]string{nil, {"one"}} {
		server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
			call.Text(chunks...)
			<-call.Closed()
		}})
		config := server.Config("main", mock.OpenAI)
		config.StallTimeout = 30 * time.Millisecond
		failure := failureOf(t, newModel(t, config), hello())
		assert.Equal(t, messages.FailureStream, failure.Kind)
		assert.Contains(t, failure.Message, "stall_timeout")
	}
}

func TestRequestsKeepTheirPrefix(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		request := story()
		before, err := mock.Validate(api, request)
		require.NoError(t, err)
		request.Messages = append(request.Messages, assistant(messages.Text("done")), user(messages.Text("more")))
		after, err := mock.Validate(api, request)
		require.NoError(t, err)
		unmarked := func(body []byte) string {
			return string(bytes.ReplaceAll(body, []byte(`,"cache_control":{"type":"ephemeral"}`), nil))
		}
		prefix := strings.TrimSuffix(unmarked(before.Body), "]}")
		assert.Equal(t, prefix, unmarked(after.Body)[:len(prefix)])
	})
}

func TestSettingsReachTheService(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{Handler: mock.Chunks(1), ExtraFields: []string{"top_a"}})
		config := server.Config("claude-opus-5", api)
		config.MaxTokens, config.ReasoningEffort = 4000, "low"
		config.Headers, config.ExtraBody = map[string]string{"x-team": "blue"}, map[string]any{"top_a": 0.5}
		mustStream(t, newModel(t, config), hello())
		got := server.Requests()[0]
		assert.Equal(t, 4000, got.MaxTokens)
		assert.Equal(t, "blue", got.Header.Get("X-Team"))
		assert.Contains(t, string(got.Body), `"top_a":0.5`)
		assert.Contains(t, string(got.Body), `effort":"low"`)
	})
}
