package provider_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/tests/mock"
)

func TestConfigErrorsNameTheirFieldAndNoKey(t *testing.T) {
	type edit = func(*provider.Config)
	for field, edits := range map[string][]edit{
		"api":             {func(c *provider.Config) { c.API = "" }, func(c *provider.Config) { c.API = "gemini" }},
		"model":           {func(c *provider.Config) { c.Model = " " }},
		"api_key":         {func(c *provider.Config) { c.APIKey = "secret\nkey" }},
		"profile":         {func(c *provider.Config) { c.Profile = "other" }},
		"context_window":  {func(c *provider.Config) { c.ContextWindow = -1 }},
		"max_images":      {func(c *provider.Config) { c.MaxImages = -1 }},
		"max_image_bytes": {func(c *provider.Config) { c.MaxImageBytes = -1 }},
		"max_tokens":      {func(c *provider.Config) { c.MaxTokens = -1 }},
		"stall_timeout":   {func(c *provider.Config) { c.StallTimeout = -1 }},
		"headers":         {func(c *provider.Config) { c.Headers = map[string]string{"a": "secret\r\nb: c"} }},
		"extra_body": {
			func(c *provider.Config) { c.ExtraBody = map[string]any{"stream": false} },
			func(c *provider.Config) { c.ExtraBody = map[string]any{"f": func() {}} },
		},
		"base_url": {
			func(c *provider.Config) { c.BaseURL = "127.0.0.1:8080?key=secret" },
			func(c *provider.Config) { c.BaseURL = "http://me:secret@127.0.0.1" },
			func(c *provider.Config) { c.BaseURL = "http://127.0.0.1/v1/chat/completions" },
			func(c *provider.Config) { c.API, c.BaseURL = provider.Anthropic, "http://127.0.0.1/v1/" },
		},
	} {
		for _, edit := range edits {
			config := provider.Config{API: provider.OpenAI, BaseURL: "http://127.0.0.1/v1", Model: "m"}
			edit(&config)
			_, err := provider.New("main", config)
			var wrong *provider.FieldError
			require.ErrorAs(t, err, &wrong)
			assert.Equal(t, field, wrong.Field)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestOriginTellsServicesApart(t *testing.T) {
	origin := func(api, url, model string) string {
		return newModel(t, provider.Config{API: api, BaseURL: url, Model: model}).Origin
	}
	first := origin(mock.OpenAI, "http://127.0.0.1:1/v1", "m")
	assert.Equal(t, first, origin(mock.OpenAI, "http://127.0.0.1:1/v1/?key=secret", "m"))
	assert.NotEqual(t, first, origin(mock.Responses, "http://127.0.0.1:1/v1", "m"))
	assert.NotEqual(t, first, origin(mock.OpenAI, "http://127.0.0.1:2/v1", "m"))
	assert.NotEqual(t, first, origin(mock.OpenAI, "http://127.0.0.1:1/v1", "n"))
}

func TestTheCatalogueFillsWhatIsUnset(t *testing.T) {
	model := newModel(t, provider.Config{API: provider.OpenAI, Model: "gpt-4o"})
	assert.Equal(t, 128_000, model.ContextWindow)
	assert.Equal(t, new(true), model.Images)

	model = newModel(t, provider.Config{API: provider.OpenAI, Model: "gpt-4o", Images: new(false), ContextWindow: 5})
	assert.Equal(t, 5, model.ContextWindow)
	assert.True(t, model.TextOnly())

	model = newModel(t, provider.Config{API: provider.Anthropic, Model: "claude-sonnet-4-5"})
	assert.Equal(t, 200_000, model.ContextWindow, "the catalogue has it under a dated id")

	model = newModel(t, provider.Config{API: provider.OpenAI, BaseURL: "https://models.example/v1", Model: "gpt-4o"})
	assert.Zero(t, model.ContextWindow)
	assert.Nil(t, model.Images)
}

func TestPricesComeFromTheCatalogue(t *testing.T) {
	for spec, want := range map[string]*messages.Price{
		"anthropic/claude-mythos-5":       {Input: 10, Cached: new(1.0), CacheWrite: new(12.5), Output: 50},
		"deepseek/deepseek-v4-flash":      {Input: 0.14, Cached: new(0.0028), CacheWrite: new(0.14), Output: 0.28},
		"gemini/gemini-3.7-flash":         {Input: 0.75, Cached: new(0.075), CacheWrite: new(0.75), Output: 3.75},
		"kimi-coding/kimi-for-coding":     nil,
		"openai/newer-than-the-catalogue": nil,
	} {
		model, err := provider.FromCatalog(spec, func(name string) string { return map[bool]string{true: "key"}[strings.HasSuffix(name, "KEY")] })
		require.NoError(t, err)
		require.Equal(t, want, model.Price, spec)
	}
}

func TestACacheThatLastsAnHourIsDearerToWrite(t *testing.T) {
	model, err := provider.New("main", provider.Config{API: provider.Anthropic, Model: "claude-mythos-5", CacheTTL: time.Hour})
	require.NoError(t, err)
	require.Equal(t, new(20.0), model.Price.CacheWrite)
}

func TestFromCatalog(t *testing.T) {
	server := mock.New(t, mock.Options{Handler: mock.Chunks(1), Key: "sk-the-key"})
	env := map[string]string{
		"ANTHROPIC_API_KEY": "sk-the-key", "ANTHROPIC_BASE_URL": server.BaseURL(mock.Anthropic),
		"OPENAI_API_KEY": "sk-the-key\n", "OPENAI_BASE_URL": server.BaseURL(mock.Responses),
		"DEEPSEEK_API_KEY": "k", "OPENROUTER_API_KEY": "k",
	}
	getenv := func(name string) string { return env[name] }
	for spec, api := range map[string]mock.API{"anthropic/claude-sonnet-4-6": mock.Anthropic, "openai/gpt-5.4": mock.Responses} {
		model, err := provider.FromCatalog(spec, getenv)
		require.NoError(t, err)
		assert.Equal(t, spec, model.Name)
		assert.GreaterOrEqual(t, model.ContextWindow, 200_000)
		mustStream(t, model, hello())
		assert.Equal(t, api, server.Requests()[server.Count()-1].API)
	}
	for spec, origin := range map[string]string{
		"deepseek/deepseek-v4-pro": "openai:api.deepseek.com/v1:deepseek-v4-pro",
		"openrouter/maker/newest":  "openai:openrouter.ai/api/v1:maker/newest",
		"ollama/qwen3":             "openai:127.0.0.1:11434/v1:qwen3",
	} {
		model, err := provider.FromCatalog(spec, getenv)
		require.NoError(t, err)
		assert.Equal(t, origin, model.Origin)
	}
	for spec, says := range map[string]string{"gpt-5": "anthropic, ", "openai": "write openai/gpt-", "gemini/x": "GEMINI_API_KEY"} {
		_, err := provider.FromCatalog(spec, getenv)
		require.ErrorContains(t, err, says)
	}
}

func TestCheckExplains(t *testing.T) {
	eachAPI(t, func(t *testing.T, api mock.API) {
		require.NoError(t, provider.Check(t.Context(), answering(t, api, func(call *mock.Call) {
			call.Text("OK")
			call.WaitClosed()
		})))
		config := mock.New(t, mock.Options{Key: "sk-the-right-key"}).Config("main", api)
		config.APIKey = "sk-the-wrong-key"
		err := provider.Check(t.Context(), newModel(t, config))
		require.ErrorContains(t, err, "provided: [hidden] (check the key")
	})
	require.ErrorContains(t, provider.Check(t.Context(), answering(t, mock.OpenAI, func(*mock.Call) {})), "empty")
	require.ErrorContains(t, provider.Check(t.Context(), answering(t, mock.OpenAI, func(call *mock.Call) { call.Fail(404, "what?") })), "check model, base_url")

	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	err := provider.Check(t.Context(), newModel(t, provider.Config{API: mock.OpenAI, BaseURL: gone.URL + "?key=secret-in-query", Model: "m"}))
	require.ErrorContains(t, err, "that the server is running")
	assert.NotContains(t, err.Error(), "secret")
}

func TestEcho(t *testing.T) {
	model, request := provider.Echo(), hello()
	image := attach(request, mock.PNG(1))
	image.Attachment.Name, image.Attachment.Bytes = "photo.png", 77
	request.Messages = append(request.Messages, assistant(messages.Text("hi")), user(messages.Text("what is this?"), image))
	var pieces []string
	reply, err := model.Provider.Stream(t.Context(), request, func(delta messages.Delta) { pieces = append(pieces, delta.Text) })
	require.NoError(t, err)
	const want = "I am echo, not a language model: I only repeat what I am sent.\n\nYou said: what is this?\n\nImage 1 (photo.png): image/png, 32×1 pixels, 77 bytes."
	assert.Equal(t, want, messages.TextOf(reply.Content))
	assert.Equal(t, want, strings.Join(pieces, ""))
	assert.Greater(t, len(pieces), 1)

	request.Messages = []messages.ModelMessage{user(messages.Text(strings.Repeat("é ", 200_000)))}
	reply = mustStream(t, model, request)
	assert.Less(t, reply.Usage.OutputTokens, int64(model.ContextWindow/10))
	assert.Contains(t, messages.TextOf(reply.Content), "576000 more bytes")

	ctx, cancel := context.WithCancel(t.Context())
	_, err = model.Provider.Stream(ctx, request, func(messages.Delta) { cancel() })
	require.ErrorIs(t, err, context.Canceled)
}
