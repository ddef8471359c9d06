package provider_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/tests/mock"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func greet(t *testing.T, model registry.Model) (messages.ModelReply, error) {
	request := &messages.ModelRequest{Messages: []messages.ModelMessage{{Role: messages.RoleUser, Content: []messages.Block{messages.Text("hi")}}}}
	return model.Provider.Stream(t.Context(), request, func(messages.Delta) {})
}

func TestOwnHTTPClientSendsTheRequests(t *testing.T) {
	service := mock.New(t, mock.Options{Key: "key", Handler: func(call *mock.Call) { call.Text("hello") }})
	sent := 0
	own := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		sent++
		assert.Empty(t, r.Header.Get("X-Trace"), "requests share their headers")
		r.Header.Set("X-Trace", "1")
		return http.DefaultTransport.RoundTrip(r)
	})}
	env := map[string]string{"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": service.BaseURL(mock.Anthropic)}
	fromCatalog, err := provider.FromCatalog("anthropic/any", func(name string) string { return env[name] }, func(c *provider.Config) { c.HTTPClient = own })
	require.NoError(t, err)
	models := []registry.Model{fromCatalog, fromCatalog}
	for _, api := range []string{mock.OpenAI, mock.Responses} {
		models = append(models, newModel(t, provider.Config{API: api, BaseURL: service.BaseURL(api), Model: "m", APIKey: "key", HTTPClient: own}))
	}
	for _, model := range models {
		reply, err := greet(t, model)
		require.NoError(t, err)
		assert.Equal(t, "hello", messages.TextOf(reply.Content))
	}
	assert.Equal(t, len(models), sent)
}

func TestOwnHTTPClientFollowsNoRedirectAndQuotesNoURL(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, "/elsewhere", r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer service.Close()
	config := provider.Config{API: provider.OpenAI, BaseURL: service.URL + "/private/v1", Model: "m", HTTPClient: service.Client()}
	_, err := greet(t, newModel(t, config))
	require.Error(t, err)
	assert.Nil(t, config.HTTPClient.CheckRedirect)

	config.HTTPClient = &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New("no route") })}
	_, err = greet(t, newModel(t, config))
	require.ErrorContains(t, err, "no route")
	assert.NotContains(t, err.Error(), "private")
}
