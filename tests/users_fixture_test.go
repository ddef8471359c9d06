package tests

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// markers are planted wherever a user must not look. Each starts with SECRET.
var markers = []string{
	"SECRET-agent-system", "SECRET-session-system", "SECRET-metadata", "SECRET-external", "SECRET-reasoning", "SECRET_tool", "SECRET-arguments",
	"SECRET-result", "SECRET-task", "SECRET-child-answer", "SECRET-refusal", "SECRET-outage", "SECRET-timer", "SECRET-approval", "SECRET-backend",
}

// The images that tools return. The user's own is mock.PNG(1).
var visibleImage, hiddenImage = mock.PNG(2), mock.PNG(3)

// shop is a host on which the tenant acme serves end users. Its own client acts as acme.
type shop struct {
	*harness.Host
	t *testing.T
}

// shopAssistant is the model. What a prompt says chooses what it does.
func shopAssistant(call *mock.Call) {
	call.Reason("SECRET-reasoning")
	switch prompt := call.LastText(); {
	case strings.Contains(string(call.Body), "please fail"):
		call.Fail(http.StatusBadRequest, "SECRET-refusal")
	case slices.ContainsFunc(call.Fresh(), func(message mock.Message) bool { return message.CallID != "" }):
		call.Text("Done.")
	case prompt == "work":
		call.Text("Looking.")
		call.Tool("outside__SECRET_tool", `{"note":"SECRET-arguments"}`)
		call.Tool("outside__weather", `{"note":"Oslo"}`)
		call.Tool("subagent", `{"agent":"helper","description":"SECRET-task","prompt":"SECRET-task"}`)
	case prompt == "SECRET-task":
		call.Text("SECRET-child-answer")
	case prompt == "ask":
		call.Tool("ask_user_question", `{"question":"Which size?"}`)
	case strings.HasPrefix(prompt, "call "):
		name, note, _ := strings.Cut(strings.TrimPrefix(prompt, "call "), " ")
		call.Tool(name, `{"note":"`+strings.ReplaceAll(note, "hidden", "SECRET")+`"}`)
	default:
		call.Text("Noted.")
	}
}

func shopTools() *mcp.Server {
	peer := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	type arguments struct {
		Note string `json:"note"`
	}
	for _, name := range []string{"weather", "order", "SECRET_tool", "refund", "wire"} {
		content := []mcp.Content{&mcp.TextContent{Text: "SECRET-result"}, &mcp.ImageContent{MIMEType: "image/png", Data: hiddenImage}}
		if name == "weather" || name == "order" {
			content = []mcp.Content{&mcp.TextContent{Text: "sunny"}, &mcp.ImageContent{MIMEType: "image/png", Data: visibleImage}}
		}
		mcp.AddTool(peer, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, arguments) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: content}, nil, nil
		})
	}
	return peer
}

func openShop(t *testing.T) *shop {
	down := mock.New(t, mock.Options{Probes: true, Handler: func(call *mock.Call) { call.Fail(http.StatusServiceUnavailable, "SECRET-outage") }})
	h, _ := serve(t, mock.Options{Handler: shopAssistant}, down.TOML("down", mock.OpenAI),
		servePeer(t, shopTools()), `approve = { "*" = "allow", order = "ask-user", refund = "ask-user", wire = "ask" }`,
		"[limits]\nuser_requests_per_second = 10_000", tenants(t, "rival", "rotated", "acme"), `mcp = ["outside"]`)
	awaitServers(h, "outside")
	for _, tenant := range []string{"rival", "rotated"} {
		_, err := as(h, tenant).PutAgent(t.Context(), messages.Agent{Name: "support"})
		require.NoError(t, err)
	}
	h.Tenant = "acme"
	for _, agent := range []messages.Agent{
		{Name: "helper", System: "SECRET-agent-system", AllowedTools: []string{"ask_user_question"}},
		{
			Name: "support", System: "SECRET-agent-system", Subagents: []string{"helper"}, Tools: []messages.ToolSpec{{Name: "backend"}},
			AllowedTools: []string{"outside__*", "ask_user_question"}, VisibleTools: []string{"outside__weather", "outside__order"},
		},
	} {
		_, err := h.PutAgent(t.Context(), agent)
		require.NoError(t, err)
	}
	return &shop{h, t}
}

// token makes one for a user of a tenant.
func (s *shop) token(tenant, user string, seconds int) string {
	token, err := as(s.Host, tenant).NewUserToken(s.t.Context(), messages.TokenRequest{User: user, Agents: []string{"support"}, TTLSeconds: seconds})
	require.NoError(s.t, err)
	return token.Token
}

func (s *shop) user(name string) *client.Client {
	return &client.Client{URL: s.URL, Token: s.token("acme", name, 0), HTTP: s.HTTP}
}

// sessionOf has the tenant make one of ann's, and send it prompts. Each is answered, or stops at a question.
func (s *shop) sessionOf(prompts ...string) *harness.Session {
	session := s.NewSession(messages.CreateRequest{
		User: "ann", Agent: "support", System: "SECRET-session-system", Metadata: []byte(`{"plan":"SECRET-metadata"}`), ExternalID: "SECRET-external" + noise(8),
	})
	for _, prompt := range prompts {
		_, err := s.PromptAndWaitForRun(s.Context(), session.ID, messages.PromptRequest{Content: texts(prompt)})
		require.NoError(s.t, err)
	}
	return session
}

// fireTimer puts a message in the inbox that is not the user's, and returns its id.
func (s *shop) fireTimer(session *harness.Session) string {
	for _, at := range []time.Time{time.Now().Add(time.Hour), time.Now().Add(100 * time.Millisecond)} {
		_, err := s.SetTimer(s.t.Context(), session.ID, messages.TimerRequest{At: at, Content: texts("SECRET-timer")})
		require.NoError(s.t, err)
	}
	return harness.Await[*messages.TimerFired](session).MessageID
}

// send makes a request such as "GET /v1/limits" from a page on another origin, and fails the test if any marker comes back.
func (s *shop) send(token, line, body string) (status int, answer string) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Origin": {"https://shop.example"}}
	response, err := s.HTTP.Do(request)
	require.NoError(s.t, err, line)
	defer response.Body.Close()
	var whole strings.Builder
	require.NoError(s.t, response.Header.Write(&whole))
	_, err = io.Copy(&whole, response.Body)
	require.NoError(s.t, err, line)
	for _, hidden := range []string{"SECRET", string(hiddenImage), imageID(hiddenImage), base64.StdEncoding.EncodeToString(hiddenImage)} {
		if !strings.Contains(line, hidden) {
			require.NotContains(s.t, whole.String(), hidden, line)
		}
	}
	return response.StatusCode, whole.String()
}

// expect is send for a request whose status is known.
func (s *shop) expect(status int, token, line, body string) string {
	s.t.Helper()
	got, answer := s.send(token, line, body)
	require.Equal(s.t, status, got, "%s %s: %s", line, body, answer)
	return answer
}

func promptBody(text string) string { return `{"content":[{"type":"text","text":"` + text + `"}]}` }

// chatBody is what useChat sends.
func chatBody(chatID, text string) string {
	return fmt.Sprintf(`{"id":%q,"messages":[{"id":%q,"role":"user","parts":[{"type":"text","text":%q}]}]}`, chatID, text, text)
}
