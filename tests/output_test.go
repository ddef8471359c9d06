package tests

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
	"troupe/tests/mock/llamatest"
)

var countSchema = json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer","minimum":1}},"required":["count"]}`)

func promptFor(t *testing.T, s *harness.Session, schema json.RawMessage) {
	t.Helper()
	_, err := s.Host.Prompt(s.Host.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("count")}, OutputSchema: schema})
	require.NoError(t, err)
}

func TestTextThatDoesNotFitGoesBackWithTheReason(t *testing.T) {
	t.Parallel()
	for _, api := range mock.APIs {
		server := mock.New(t, mock.Options{})
		h := harness.Start(t, server.TOML("main", api))
		s := h.NewSession()
		promptFor(t, s, countSchema)
		call := server.Next()
		require.Contains(t, call.UserTexts()[0], string(countSchema))
		s.Queue("and now in words")
		call.Reply("There are three.")
		call = server.Next()
		require.Contains(t, call.LastText(), "it is not JSON")
		require.Contains(t, string(call.Body), `"json_schema"`)
		call.Reply(`{"count":0}`)
		call = server.Next()
		require.Contains(t, call.LastText(), "minimum")
		call.Reply("```json\n{\n  \"count\": 9007199254740993\n}\n```")
		require.Equal(t, `{"count":9007199254740993}`, string(harness.Await[*messages.TurnEnded](s).Output))

		call = server.Next()
		require.NotContains(t, string(call.Body), "json_schema", "the schema was the first prompt's alone")
		call.Reply("Many.")
		end := harness.Await[*messages.RunEnded](s)
		require.Equal(t, "Many.", end.Text)
		require.Nil(t, end.Output)
	}
}

func TestAThirdMisfitEndsTheRunEvenAcrossACrashAndCanBeRetried(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{})
	h := harness.Start(t, server.TOML("main", mock.OpenAI))
	s := h.NewSession()
	_, err := h.Prompt(h.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("go")}, OutputSchema: []byte(`{"type":"objekt"}`)})
	require.Contains(t, harness.Refused(t, err, 422, messages.RequestInvalid).Detail, `type can't be "objekt"`)

	promptFor(t, s, countSchema)
	server.Next().Reply(`{"count":1,"count":2}`)
	server.Next().Reply(`{"count":1} {"count":2}`)
	server.Next()
	h.Crash()
	server.Next().Reply(`{"count":null}`)
	end := harness.Await[*messages.RunEnded](s)
	require.Equal(t, messages.EndError, end.Reason)
	require.Equal(t, messages.FailureInvalidOutput, end.Error.Kind)
	require.Contains(t, end.Error.Message, "count")
	require.Nil(t, end.Output)

	_, err = h.Retry(h.Context(), s.ID, messages.RetryRequest{})
	require.NoError(t, err)
	server.Next().Reply(`{"count":3}`)
	require.JSONEq(t, `{"count":3}`, string(harness.Await[*messages.RunEnded](s).Output))
}

func TestAParentGetsItsChildsValueAndGivesItsOwnWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	leadWaits := make(chan struct{})
	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		switch isChild := len(call.Tools) == 0; {
		case isChild && len(call.Messages) == 1:
			<-leadWaits
			call.Text("About seven.")
		case isChild:
			call.Text(`{ "count": 7 }`)
		case len(call.Messages) == 1:
			call.Tool("subagent", `{"agent":"counter","description":"d","prompt":"count"}`)
		case len(call.Messages) == 3:
			call.Reply("I will wait.")
			close(leadWaits)
		default:
			heard, _ := json.Marshal(call.LastText())
			call.Text(`{"Heard":`, string(heard), "}")
		}
	}})
	h := harness.Start(t, server.TOML("main", mock.OpenAI))
	putAgent(t, h, messages.Agent{Name: "counter", OutputSchema: countSchema})
	putAgent(t, h, messages.Agent{Name: "lead", Subagents: []string{"counter"}})
	s := h.NewSession(messages.CreateRequest{Agent: "lead"})
	value, err := client.AskFor[struct{ Heard string }](h.Context(), h.Client, s.ID, "go")
	require.NoError(t, err)
	require.Regexp(t, `finished \(completed\):\n\n\{"count":7\}$`, value.Heard)
	require.Empty(t, harness.Logged[*messages.OutputRejected](s))
	require.NotNil(t, s.View().LastRun.Output)
}

// The model's weights are random, so only the server's own schema mode can make it fit.
func TestARealServerReturnsAValueThatFitsASchema(t *testing.T) {
	t.Parallel()
	llama := llamatest.Start(t, 1, 8192)
	h := harness.Start(t, llama.TOML("llama", mock.OpenAI), "[models.llama.extra_body]", "max_completion_tokens = 400")
	putAgent(t, h, messages.Agent{Name: "judge", OutputSchema: []byte(`{"type":"object","additionalProperties":false,"required":["verdict","score","sure"],
		"properties":{"verdict":{"enum":["buy","sell"]},"score":{"type":"integer","minimum":1,"maximum":5},"sure":{"type":"boolean"}}}`)})
	for range 3 {
		answer := h.NewSession(messages.CreateRequest{Agent: "judge"}).Ask(harness.Text("Well?"))
		value, err := messages.OutputOf[struct {
			Verdict string
			Score   int
		}](answer)
		require.NoError(t, err, answer.Text)
		require.Contains(t, []string{"buy", "sell"}, value.Verdict)
		require.InDelta(t, 3, value.Score, 2)
		t.Logf("%s", answer.Output)
	}
}
