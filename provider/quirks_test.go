package provider_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

// sent returns the body that a config makes of a request.
func sent(t *testing.T, api mock.API, request *messages.ModelRequest, edit func(*provider.Config)) string {
	server := mock.New(t, mock.Options{Handler: mock.Chunks(1), ExtraFields: []string{"reasoning", "cache_control", "providerOptions"}})
	config := server.Config("main", api)
	edit(&config)
	mustStream(t, newModel(t, config), request)
	return string(server.Requests()[0].Body)
}

func TestEachDialectTakesForeignHistoryAndItsOwn(t *testing.T) {
	for _, dialect := range []string{"deepseek", "gemini", "kimi", "mistral", "openrouter", "llama.cpp"} {
		t.Run(dialect, func(t *testing.T) {
			server := mock.New(t, mock.Options{Handler: fullReply, Dialect: dialect})
			config := server.Config("main", mock.OpenAI)
			config.MaxTokens = 50
			model := newModel(t, config)
			reply := mustStream(t, model, story())
			require.Len(t, reply.Content, 4)
			assert.Equal(t, fullUsage, reply.Usage)

			mustStream(t, model, continued(story(), reply))
			got := server.Requests()[1]
			assert.Equal(t, "let me think", got.Messages[len(got.Messages)-3].Reasoning)
			assert.Len(t, got.Images(), 3)
			body := string(got.Body)
			switch dialect {
			case "gemini":
				assert.Equal(t, 2, strings.Count(body, `"thought_signature"`))
				assert.Equal(t, 1, strings.Count(body, "skip_thought_signature_validator"))
			case "openrouter":
				assert.Regexp(t, `"reasoning":"let me think","reasoning_details":\[\{"index":0,"signature":"\w+","text":"let me think","type":"reasoning.text"\}\]`, body)
			case "mistral":
				assert.Equal(t, 8, model.MaxImages)
			}
		})
	}
}

func TestAModelsDemandsFollowItToAnyServer(t *testing.T) {
	assert.Contains(t, sent(t, mock.OpenAI, story(), func(c *provider.Config) { c.Model = "org/Devstral-Small" }), `{"role":"assistant","content":"I have the results."}`)
	assert.Contains(t, sent(t, mock.OpenAI, story(), func(c *provider.Config) { c.Model = "deepseek-v4" }), `"content":"hi","reasoning_content":""`)
}

func TestProfilesNameTheSettings(t *testing.T) {
	for profile, wants := range map[string][]string{
		"generic":    {`"max_completion_tokens":9`, `"reasoning_effort":"low"`},
		"openai":     {`"max_completion_tokens":9`, `"prompt_cache_key":"ses_1"`},
		"ollama":     {`"max_tokens":9`},
		"vercel":     {`"providerOptions":{"gateway":{"caching":"auto"}}`},
		"openrouter": {`"reasoning":{"effort":"low"}`, `"cache_control":{"type":"ephemeral"}`},
	} {
		body := sent(t, mock.OpenAI, hello(), func(c *provider.Config) {
			c.Model, c.Profile, c.MaxTokens, c.ReasoningEffort = "anthropic/claude", profile, 9, "low"
		})
		for _, want := range wants {
			assert.Contains(t, body, want)
		}
	}
	body := sent(t, mock.OpenAI, hello(), func(c *provider.Config) {
		c.Profile, c.ExtraBody = "openai", map[string]any{"prompt_cache_key": "mine", "stream_options": nil}
	})
	assert.Contains(t, body, `"prompt_cache_key":"mine"`)
	assert.NotContains(t, body, "stream_options")
}

func TestResponsesAreNotStored(t *testing.T) {
	assert.Contains(t, sent(t, mock.Responses, hello(), func(*provider.Config) {}), `{"include":["reasoning.encrypted_content"],"model":"main","store":false`)
	assert.NotContains(t, sent(t, mock.Responses, hello(), func(c *provider.Config) { c.Model = "gpt-4.1" }), "include")
}

func TestThinkingSuitsTheModel(t *testing.T) {
	const adaptive, budget = `"type":"adaptive"`, `"thinking":{"budget_tokens":4096,"type":"enabled"}`
	for model, want := range map[string]string{
		"claude-opus-5": adaptive, "claude-fable-5-1": adaptive, "claude-sonnet-4-6": adaptive, "claude-opus-4-10": adaptive,
		"claude-sonnet-4-5-20250929": budget, "claude-haiku-4-5": budget, "claude-opus-4-20250514": budget, "claude-3-7-sonnet-latest": budget, "kimi": budget,
	} {
		think := func(c *provider.Config) { c.Model, c.ReasoningEffort, c.MaxTokens = model, "high", 8192 }
		assert.Contains(t, sent(t, mock.Anthropic, hello(), think), want, model)
		assert.NotContains(t, sent(t, mock.Anthropic, story(), think), budget, "in another model's tool loop")
		assert.NotContains(t, sent(t, mock.Anthropic, hello(), func(c *provider.Config) { c.Model = model }), "thinking")
	}
	assert.Contains(t, sent(t, mock.Anthropic, hello(), func(c *provider.Config) { c.ReasoningEffort = "none" }), `"thinking":{"type":"disabled"}`)
}

func TestCacheMarks(t *testing.T) {
	const mark = `,"cache_control":{"type":"ephemeral"}`
	body := sent(t, mock.Anthropic, story(), func(*provider.Config) {})
	for _, place := range []string{mark + `}],"system"`, mark + `}],"messages"`, mark + `}]},{"role":"assistant","content":[{"type":"text","text":"looking"`, `"a steer"` + mark} {
		assert.Contains(t, body, place)
	}
}

// A provider of a program's own may wrap this one, and pass on a copy of the request with another system prompt.
func TestASystemPromptThatWasReplacedIsSentWhole(t *testing.T) {
	server := mock.New(t, mock.Options{Handler: mock.Chunks(1)})
	model, err := provider.New("main", server.Config("claude", mock.Anthropic))
	require.NoError(t, err)
	request := hello()
	request.System, request.SharedSystem = "Be brief.", "The prompt that the session has."
	mustStream(t, model, request)
	require.Equal(t, "Be brief.", server.Requests()[0].System)
}

func TestCacheLifetime(t *testing.T) {
	for _, test := range []struct {
		api, profile string
		ttl          time.Duration
		sent, fault  string
	}{
		{api: mock.Anthropic, ttl: time.Hour, sent: `"ttl":"1h"`},
		{api: mock.Anthropic, ttl: 5 * time.Minute, sent: `"cache_control":{"type":"ephemeral"}`},
		{api: mock.OpenAI, profile: "openrouter", ttl: time.Hour, sent: `"ttl":"1h"`},
		{api: mock.OpenAI, profile: "openai", ttl: 24 * time.Hour, sent: `"prompt_cache_retention":"24h"`},
		{api: mock.Responses, profile: "openai", ttl: 24 * time.Hour, sent: `"prompt_cache_retention":"24h"`},
		{api: mock.Anthropic, ttl: 24 * time.Hour, fault: `takes "5m" or "1h"`},
		{api: mock.Responses, profile: "openai", ttl: time.Hour, fault: `takes only "24h"`},
		{api: mock.OpenAI, ttl: time.Hour, fault: "can't be chosen with the profile generic"},
	} {
		server := mock.New(t, mock.Options{Handler: mock.Chunks(1), ExtraFields: []string{"cache_control", "prompt_cache_retention"}})
		config := server.Config("anthropic/claude", test.api)
		config.Profile, config.CacheTTL = test.profile, test.ttl
		model, err := provider.New("main", config)
		if test.fault != "" {
			assert.ErrorContains(t, err, test.fault)
			continue
		}
		require.NoError(t, err)
		mustStream(t, model, hello())
		assert.Contains(t, string(server.Requests()[0].Body), test.sent)
	}
}

func TestAChangedPrefixDoesNotEndASession(t *testing.T) {
	for profile, refusals := range map[string]int{"anthropic": 0, "generic": 1} {
		server := mock.New(t, mock.Options{Handler: fullReply, BindThinking: true})
		config := server.Config("claude-fable-5-1", mock.Anthropic)
		config.Profile = profile
		model := newModel(t, config)
		request := continued(story(), mustStream(t, model, story()))
		mustStream(t, model, request)
		assert.Empty(t, server.Refused())

		request.Messages[2].Content[1] = messages.Text("[an image was here]")
		mustStream(t, model, request)
		assert.Len(t, server.Refused(), refusals)
	}
}

func TestReasoningOfAnotherAccountDoesNotEndASession(t *testing.T) {
	model := answering(t, mock.Responses, func(call *mock.Call) {
		if strings.Contains(string(call.Body), `"id"`) {
			call.Fail(http.StatusBadRequest, "The encrypted content could not be verified.")
		}
		fullReply(call)
	})
	mustStream(t, model, continued(hello(), mustStream(t, model, hello())))
}

func TestAHistoryMovesThroughAllAPIs(t *testing.T) {
	server := mock.New(t, mock.Options{Handler: fullReply})
	type step struct {
		api   mock.API
		reply messages.ModelReply
	}
	var steps []step
	for i := range 7 {
		api, request := mock.APIs[i%3], story()
		for _, step := range steps {
			if step.api != api {
				step.reply.Content = withoutReplay(step.reply.Content[1:])
			}
			continued(request, step.reply)
		}
		steps = append(steps, step{api, mustStream(t, server.Model("main", api), request)})
		assert.Equal(t, i/3, strings.Count(fmt.Sprint(server.Requests()[i].Messages), "let me think"))
	}
}

func TestTextThatStrictParsersRefuseIsMended(t *testing.T) {
	request := hello()
	request.Messages[0].Content[0].Text = "bad \xff byte"
	request.Messages = append(request.Messages, assistant(toolCall("a", "look", `{"at":"\ud83d"}`)), result("a", messages.Text("ok")))
	got, err := mock.Validate(mock.Anthropic, request)
	require.NoError(t, err)
	assert.Equal(t, "bad \uFFFD byte", got.Messages[0].Text())
	assert.JSONEq(t, `{"at":"\ufffd"}`, got.Messages[1].Calls[0].Arguments)
}

func TestKimiGetsReasoningWithEveryCall(t *testing.T) {
	named := func(model string) string {
		return sent(t, mock.OpenAI, story(), func(c *provider.Config) { c.Model = model })
	}
	assert.Contains(t, named("moonshotai/Kimi-K2.6"), `"content":"looking","reasoning_content":" "`)
	assert.NotContains(t, named("moonshotai/kimi-k2-instruct"), "reasoning_content")
}

func TestKimisCallIDsGoBackUnchanged(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		server := mock.New(t, mock.Options{Dialect: "kimi", Handler: func(call *mock.Call) {
			call.Reason("hm")
			call.ToolWithID("functions.look:0", "look", "{}")
			call.ToolWithID(fmt.Sprint("functions.look:", call.N), "look", "{}")
		}})
		model, request := server.Model("main", api), hello()
		for step := range 3 {
			reply := mustStream(t, model, request)
			// A session replaces such ids.
			reply.Content[1].CallID, reply.Content[2].CallID = fmt.Sprint("a", step), fmt.Sprint("b", step)
			continued(request, reply)
		}
		var ids []string
		for _, result := range server.Requests()[2].Results() {
			ids = append(ids, result.CallID)
		}
		assert.Equal(t, []string{"functions.look:0", "functions.look:1", "a1", "functions.look:2"}, ids, "an id that came twice goes back once")
		assert.Equal(t, "a0", request.Messages[1].Content[1].CallID, "the request is not changed")
	})
}

func TestNoEffortWorksOnAModelThatAlwaysThinks(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		for refused, want := range map[string]struct {
			calls int
			holds string
		}{
			`nothing`:                     {2, `"none"|"disabled"`},
			`"none"|"disabled"`:           {3, `effort":"low"`},
			`"none"|"disabled"|effort":"`: {4, `"hello"`},
		} {
			server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
				if regexp.MustCompile(refused).Match(call.Body) {
					call.Fail(http.StatusBadRequest, "This model does not support that reasoning effort.")
				}
			}})
			config := server.Config("claude-fable-5", api)
			config.ReasoningEffort = "none"
			model := newModel(t, config)
			mustStream(t, model, hello())
			mustStream(t, model, hello())
			require.Equal(t, want.calls, server.Count(), "what worked is remembered")
			assert.Regexp(t, want.holds, string(server.Requests()[want.calls-1].Body))
		}

		server := mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Fail(http.StatusBadRequest, "A bad image.") }})
		config := server.Config("main", api)
		config.ReasoningEffort = "none"
		assert.Contains(t, failureOf(t, newModel(t, config), hello()).Message, "A bad image.")
		assert.Equal(t, 1, server.Count())
	})
}

func TestAnUnknownClaudeHasRoomToThink(t *testing.T) {
	for model, want := range map[string]string{"claude-next-9": "32000", "us.anthropic.claude-opus-5": "32000", "claude-3-5-haiku": "8192", "qwen3": "8192"} {
		assert.Contains(t, sent(t, mock.Anthropic, hello(), func(c *provider.Config) { c.Model = model }), `"max_tokens":`+want)
	}
}
