package provider_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

// prose is about that many tokens long.
func prose(tokens int) string { return strings.Repeat("the cat and the dog ", tokens/5) }

func saying(texts ...string) *messages.ModelRequest {
	request := hello()
	for _, text := range texts {
		request.Messages = append(request.Messages, assistant(messages.Text("yes")), user(messages.Text(text)))
	}
	return request
}

func TestARequestThatOllamaCutIsAnOverflow(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for _, window := range []int{4096, 10_000} {
			model := mock.New(t, mock.Options{Handler: mock.Chunks(1), Dialect: "ollama", ContextWindow: window}).Model("main", api)
			for _, request := range []*messages.ModelRequest{saying(prose(23_000)), saying(prose(window), prose(window/3)), saying(prose(23_000), "and?")} {
				reply, err := stream(t, model, request)
				var failure *messages.Failure
				require.ErrorAs(t, err, &failure)
				assert.Equal(t, messages.FailureOverflow, failure.Kind)
				assert.Equal(t, window, failure.Window)
				assert.Contains(t, failure.Message, "OLLAMA_CONTEXT_LENGTH")
				assert.Positive(t, reply.Usage.InputTokens)
			}
			mustStream(t, model, saying(prose(window-100)))
		}
	})
}

func TestALowCountAloneIsNoOverflow(t *testing.T) {
	thinking := saying("go on")
	thinking.Messages[1].Content = blocks(reasoning(prose(9000)), messages.Text("yes"))
	for name, c := range map[string]struct {
		dialect string
		request *messages.ModelRequest
		read    int64
	}{
		"cached tokens were not counted": {"ollama", saying(prose(4000)), 12},
		"no usage":                       {"ollama", saying(prose(9000)), 0},
		"long tokens":                    {"ollama", saying(strings.Repeat(strings.Repeat(" ", 60)+strings.Repeat("-", 60)+"\n", 500)), 2050},
		"reasoning was left out":         {"ollama", thinking, 100},
		"a true count":                   {"ollama", saying(prose(2000)), 2050},
		"another service":                {"", saying(prose(23_000)), 2000},
	} {
		server := mock.New(t, mock.Options{Dialect: c.dialect, Handler: func(call *mock.Call) { call.Usage(messages.Usage{InputTokens: c.read}) },
			ContextWindow: map[string]int{"ollama": 4096}[c.dialect]})
		_, err := stream(t, server.Model("main", mock.OpenAI), c.request)
		require.NoError(t, err, name)
	}
}

func TestACutIsNoticedWhereTheWindowCannotBeAsked(t *testing.T) {
	for _, c := range []struct {
		profile, read string
		window        int
	}{{"generic", "2050", 4096}, {"generic", "8195", 16384}, {"ollama", "2048", 2048}} {
		mux := http.NewServeMux()
		mux.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(events(`{"usage":{"prompt_tokens":`+c.read+`}}`, "[DONE]")))
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		model := newModel(t, provider.Config{API: mock.OpenAI, BaseURL: server.URL + "/v1", Model: "m", Profile: c.profile})
		assert.Equal(t, c.window, failureOf(t, model, saying(prose(23_000))).Window)
	}
}
