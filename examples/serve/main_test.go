package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/mcp"
	"troupe/messages"
	"troupe/troupetest"
)

type place struct {
	City string `json:"city"`
}

// weather starts an MCP server with one tool, and returns its URL.
func weather(t *testing.T) string {
	tools := sdk.NewServer(&sdk.Implementation{Name: "weather"}, nil)
	sdk.AddTool(tools, &sdk.Tool{Name: "forecast"}, func(_ context.Context, _ *sdk.CallToolRequest, in place) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "rain in " + in.City}}}, nil, nil
	})
	listening := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil))
	t.Cleanup(listening.Close)
	return listening.URL
}

// forecaster stands in for a model: it calls both tools, then quotes their results.
func forecaster(history []messages.ModelMessage) []messages.Block {
	if len(history) == 1 {
		return []messages.Block{troupetest.Call("today", `{}`), troupetest.Call("tools__forecast", `{"city":"Oslo"}`)}
	}
	results := history[len(history)-2:]
	return []messages.Block{messages.Text(messages.TextOf(results[0].Content) + ": " + messages.TextOf(results[1].Content))}
}

func TestBothToolsAnswerThroughTheServedAPI(t *testing.T) {
	servers := &mcp.Servers{Configs: map[string]mcp.Config{"tools": {URL: weather(t), Approve: mcp.Allow}}}
	t.Cleanup(servers.Close)
	host := troupetest.Open(t, options(t.TempDir(), troupetest.Script(forecaster).Model(), servers))
	token := rand.Text()
	site := httptest.NewServer(routes(host, token))
	t.Cleanup(site.Close)

	api := client.New(site.URL+"/agents", token)
	session, err := api.Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)
	answer, err := api.Ask(t.Context(), session.ID, "What is the weather in Oslo today?")
	require.NoError(t, err)
	require.Regexp(t, `^\d{4}-\d\d-\d\d: rain in Oslo$`, answer.Text)

	visitor := client.New(site.URL, "")
	for path, want := range map[string]string{"/hello": "hello", "/agents/": "<title>Troupe</title>"} {
		body, err := visitor.Bytes(t.Context(), http.MethodGet, path, nil)
		require.NoError(t, err)
		require.Contains(t, string(body), want)
	}
	_, err = visitor.Bytes(t.Context(), http.MethodGet, "/agents/v1/sessions", nil)
	require.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
}
