// Package usechat tests the built binary against the AI SDK's own client, and examples/support in Chromium.
// The SDK comes from that example's node_modules.
package usechat

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

//go:embed client.mjs
var clientScript string

func TestMain(m *testing.M) { harness.Main(m) }

const agents = `
[limits]
user_requests_per_second = 1000000

[agents.support]
system = "The system prompt is secret."
allowed_tools = ["shop__*", "ask_user_question"]
visible_tools = ["shop__orders", "shop__refund", "locate", "ask_user_question"]
subagents = ["clerk"]
[[agents.support.tools]]
name = "locate"
user_runs = true

[agents.clerk]
allowed_tools = ["ask_user_question"]
`

// shop serves three tools over MCP, and returns its config.
func shop(t testing.TB) string {
	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	for name, result := range map[string]string{"orders": `{"count":2}`, "refund": "refunded", "audit": "secret"} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result}}}, nil
		})
	}
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	return fmt.Sprintf("[mcp.shop]\nurl = %q\napprove = { refund = \"ask-user\", \"*\" = \"allow\" }", web.URL)
}

func skipUnderRace(t testing.TB) {
	if testenv.Race {
		t.Skip("this test only drives other programs")
	}
}

func serve(t testing.TB, options mock.Options) (*harness.Host, *mock.Server) {
	skipUnderRace(t)
	model := mock.New(t, options)
	return harness.Start(t, model.TOML("main", mock.OpenAI), agents, shop(t)), model
}

func tokenFor(t testing.TB, h *harness.Host, user string) string {
	token, err := h.NewUserToken(h.Context(), messages.TokenRequest{User: user, Agents: []string{"support"}})
	require.NoError(t, err)
	return token.Token
}

// node prepares a run of Node in the example's folder.
func node(t *testing.T, args ...string) *exec.Cmd {
	skipUnderRace(t)
	command := exec.CommandContext(t.Context(), testenv.Node22(t), args...)
	command.Dir, command.Stderr = filepath.Join(testenv.Root(), "examples", "support"), os.Stderr
	if _, err := os.Stat(filepath.Join(command.Dir, "node_modules")); err != nil {
		testenv.Missing(t, `this test needs "npm ci --prefix examples/support"`)
	}
	return command
}

// start runs a command until the test ends, and returns its output.
func start(t *testing.T, command *exec.Cmd) *bufio.Reader {
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return bufio.NewReader(output)
}

// sdkProcess runs client.mjs.
type sdkProcess struct {
	input  io.Writer
	output *bufio.Reader
}

func startSDK(t *testing.T) sdkProcess {
	command := node(t, "--input-type=module", "-e", clientScript)
	input, err := command.StdinPipe()
	require.NoError(t, err)
	return sdkProcess{input, start(t, command)}
}

// script fills in a format with values as JSON.
func script(format string, values ...any) string {
	for i, value := range values {
		text, _ := json.Marshal(value)
		values[i] = string(text)
	}
	return fmt.Sprintf(format, values...)
}

// tab is one Chat of the SDK's.
type tab struct {
	t *testing.T
	sdkProcess
}

// do runs JavaScript in which chat is the tab's, and returns what that returns.
func (p tab) do(format string, values ...any) string {
	p.t.Helper()
	require.NoError(p.t, json.NewEncoder(p.input).Encode("const { chat } = tabs; "+script(format, values...)))
	line, err := p.output.ReadBytes('\n')
	require.NoError(p.t, err)
	var result struct{ Value, Error string }
	require.NoError(p.t, json.Unmarshal(line, &result))
	require.Empty(p.t, result.Error)
	return result.Value
}

// load opens the test's chat anew, as a reload does.
func (p tab) load(h *harness.Host, token string) {
	p.t.Helper()
	p.do(`await chat?.stop(); tabs.chat = await open(%v, %v, encodeURIComponent(%v).replaceAll('%%', '')); tabs.chat.resuming = tabs.chat.resume && tabs.chat.resumeStream()`,
		h.URL+"/v1/agents/support/chat", token, p.t.Name())
}

func (p tab) send(text string) {
	p.t.Helper()
	p.do(`await chat.resuming; chat.sendMessage({ text: %v })`, text)
}

// shows waits until the chat has a status, and ends with some messages as client.mjs writes them.
func (p tab) shows(status string, last ...string) {
	p.t.Helper()
	p.do(`await until(chat, %v, %v)`, status, last)
}

// settles is shows for a chat at rest, which must then equal its history.
func (p tab) settles(last ...string) {
	p.t.Helper()
	p.shows("ready", last...)
	p.do(`await matchesHistory(chat)`)
}
