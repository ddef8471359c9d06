package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// commandTable returns the config of a server whose calls need no approval.
func commandTable(name string, command ...string) string {
	list, _ := json.Marshal(command)
	return fmt.Sprintf("[mcp.%s]\napprove = \"allow\"\ncommand = %s\n", name, list)
}

func referenceServer(t *testing.T, name string, args ...string) string {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-"+name+"/dist/index.js")
	return commandTable(name, append([]string{testenv.Program(t, "node"), script}, args...)...)
}

func memoryServer(t *testing.T, file string) string {
	return referenceServer(t, "memory") + fmt.Sprintf("env = { MEMORY_FILE_PATH = %q }\n", file)
}

func awaitServers(h *harness.Host, names ...string) {
	for _, node := range h.Nodes() {
		for _, name := range names {
			node.AwaitLog(`"mcp":"` + name + `","tools"`)
		}
	}
}

func TestWritesOfOneReplyToRealServersAreAllKept(t *testing.T) {
	t.Parallel()
	const rounds, writes = 20, 8
	dir := t.TempDir()
	graph := filepath.Join(dir, "graph.jsonl")
	h, model := serve(t, mock.Options{}, referenceServer(t, "filesystem", dir), memoryServer(t, graph))
	awaitServers(h, "filesystem", "memory")
	for round := range rounds {
		file := filepath.Join(dir, fmt.Sprint("file", round))
		require.NoError(t, os.WriteFile(file, []byte("one\ntwo\n"), 0o600))
		h.NewSession().Queue("go")
		call := model.Next()
		for _, edit := range [][2]string{{"one", "1"}, {"two", "2"}, {"2", "22"}} {
			call.Tool("filesystem__edit_file", fmt.Sprintf(`{"path":%q,"edits":[{"oldText":%q,"newText":%q}]}`, file, edit[0], edit[1]))
		}
		call.Tool("filesystem__read_text_file", fmt.Sprintf(`{"path":%q}`, file))
		for i := range writes {
			call.Tool("memory__create_entities", fmt.Sprintf(`{"entities":[{"name":"e%d-%d","entityType":"t","observations":[]}]}`, round, i))
		}
		call.Finish()

		call = model.Next()
		require.Equal(t, "1\n22\n", call.Results()[3].Text())
		call.Reply("done")
		kept, err := os.ReadFile(graph)
		require.NoError(t, err)
		require.Equal(t, (round+1)*writes, strings.Count(string(kept), `"entityType"`))
	}
}

func TestEveryProviderTakesTheToolsOfFiveRealServers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	plain, gemini := mock.New(t, mock.Options{}), mock.New(t, mock.Options{Dialect: "gemini"})
	models := map[string]*mock.Server{"gemini": gemini}
	config := []string{
		referenceServer(t, "filesystem", dir), memoryServer(t, filepath.Join(dir, "graph")), referenceServer(t, "everything"),
		commandTable("playwright", testenv.Program(t, "node"), testenv.NodeModule(t, "@playwright/mcp/cli.js"), "--headless", "--isolated", "--output-dir", dir),
		commandTable("python", testenv.MCPPython(t), filepath.Join(testenv.Root(), "tests", "testdata", "mcp_server.py")),
		gemini.TOML("gemini", mock.OpenAI) + `profile = "gemini"`,
	}
	for _, api := range mock.APIs {
		config, models[api] = append(config, plain.TOML(api, api)), plain
	}
	h := harness.Start(t, config...)
	awaitServers(h, "filesystem", "memory", "everything", "playwright", "python")
	listing, err := h.CLI("tools", "--config", h.ConfigFile).Output()
	require.NoError(t, err)
	require.NotContains(t, string(listing)+h.Log(), "left out")
	t.Logf("%s", listing)

	for name, model := range models {
		s := h.NewSession(messages.CreateRequest{Model: name, Metadata: []byte(`{"account":7}`)})
		s.Queue("go")
		call := model.Next()
		theirs := slices.DeleteFunc(call.ToolNames(), func(name string) bool { return !strings.Contains(name, "__") })
		require.Len(t, theirs, strings.Count(string(listing), "  allow  "))
		require.Subset(t, theirs, []string{"filesystem__edit_file", "memory__read_graph", "everything__echo", "playwright__browser_click", "python__caller"})
		require.Contains(t, call.System, "File each task under its parent.")
		call.Tool("python__file_task", `{"task":{"title":"a","children":[{"title":"b"}]}}`)
		id := call.Tool("python__caller", "{}")
		call.Tool("everything__echo", `{"message":"hi"}`)
		call.Finish()

		call = model.Next()
		require.Regexp(t, `^\{\s*"id": ?1234567890123456789\s*\}$`, call.Results()[0].Text())
		require.JSONEq(t, fmt.Sprintf(`{"tenant":"operator","sessionId":%q,"rootId":%[1]q,"callId":%q,"metadata":{"account":7}}`, s.ID, id), call.Results()[1].Text())
		require.Equal(t, "Echo: hi", call.Results()[2].Text())
		call.Reply("done")
	}
}

// echoPeer returns an MCP server whose tools answer with their arguments.
func echoPeer(tools ...*mcp.Tool) *mcp.Server {
	peer := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	for _, tool := range tools {
		peer.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(request.Params.Arguments)}}}, nil
		})
	}
	return peer
}

// serveTools runs an echoPeer named "outside", and returns its table of config.
func serveTools(t testing.TB, tools ...*mcp.Tool) string {
	return servePeer(t, echoPeer(tools...)) + "\napprove = \"allow\"\n"
}

func servePeer(t testing.TB, peer *mcp.Server) string {
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("[mcp.outside]\nurl = %q", server.URL)
}

func TestOddToolsAndTooManyAreMendedOrNamed(t *testing.T) {
	t.Parallel()
	tools := []*mcp.Tool{
		{Name: "fetch", InputSchema: json.RawMessage(`{"type":"object","properties":{"ids[]":{"type":"array","items":{}}}}`)},
		{Name: "loop", InputSchema: json.RawMessage(`{"type":"object","$ref":"#"}`)},
	}
	for i := range 139 {
		tools = append(tools, &mcp.Tool{Name: fmt.Sprint("tool", i), InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	model := mock.New(t, mock.Options{})
	h := harness.Start(t, serveTools(t, tools...), model.TOML("chat", mock.OpenAI), model.TOML("messages", mock.Anthropic))
	awaitServers(h, "outside")
	h.AwaitLog(`"level":"warn".*"models":\["chat"\].*a request may have 128.*allowedTools`)
	h.AwaitLog(`"level":"warn".*"tool":"loop".*left out`)

	listing, err := h.CLI("tools", "--config", h.ConfigFile).Output()
	require.NoError(t, err)
	for _, line := range []string{
		"outside: 140 tools", `outside__fetch is mended for messages: the property "ids[]" is called ids`,
		`"loop" is left out: `, "Too many tools for chat: ",
	} {
		require.Contains(t, string(listing), line)
	}

	s := h.NewSession(messages.CreateRequest{Model: "messages"})
	s.Queue("hi")
	call := model.Next()
	call.Tool("outside__fetch", `{"ids":[1]}`)
	call.Finish()
	call = model.Next()
	require.Equal(t, `{"ids[]":[1]}`, call.Results()[0].Text())
	call.Reply("done")

	s = h.NewSession(messages.CreateRequest{Model: "chat"})
	s.Queue("hi")
	require.Contains(t, harness.Await[*messages.TurnEnded](s).Error.Message, "allowedTools")
	h.NewSession(messages.CreateRequest{Model: "chat", AllowedTools: &[]string{"outside__tool1*"}}).Queue("hi")
	require.Len(t, model.Next().Tools, 50)
}
