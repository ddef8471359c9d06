package tests

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

type toolArguments struct {
	Token string `json:"token"`
}

// serveTool runs an MCP server with the one tool "outside__run", and returns its table of config.
func serveTool(t *testing.T, run func(ctx context.Context, token string) []mcp.Content) string {
	tools := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "run"}, func(ctx context.Context, _ *mcp.CallToolRequest, in toolArguments) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: run(ctx, in.Token)}, nil, nil
	})
	return servePeer(t, tools)
}

func runTool(call *mock.Call, token string) {
	call.Tool("outside__run", fmt.Sprintf(`{"token":%q}`, token))
}

func TestQuestionsSurviveAndAToolRunsOnlyIfApprovedAndOnlyOnce(t *testing.T) {
	t.Parallel()
	runs := make(chan string, 10)
	table := serveTool(t, func(_ context.Context, token string) []mcp.Content {
		if runs <- token; token == "cut off" {
			<-t.Context().Done()
		}
		return []mcp.Content{&mcp.TextContent{Text: "ran " + token}}
	})
	h, model := serve(t, mock.Options{}, table, "[sessions]", `passivate_after = "1ms"`)
	s := h.NewSession(clientTool)
	s.Queue("go")
	call := model.Next()
	for _, token := range []string{"approved", "refused", "cut off"} {
		runTool(call, token)
	}
	call.Tool("work", "{}")
	runTool(call, "unanswered")
	call.Finish()
	harness.Await[*messages.QuestionAsked](s)
	h.AwaitMetric("troupe_sessions_live", 0)
	h.Crash()

	view := s.View()
	require.Equal(t, messages.Waiting, view.Status)
	require.Equal(t, messages.AskApproval, view.Questions[0].Kind)
	require.Empty(t, runs)
	s.Answer(view.Questions[0].QuestionID, messages.AnswerRequest{Approve: new(true)})
	harness.Await[*messages.ToolResult](s)
	_, err := h.Answer(t.Context(), s.ID, view.Questions[0].QuestionID, messages.AnswerRequest{Approve: new(true)})
	harness.Refused(t, err, http.StatusConflict, messages.RequestConflict)
	next := func() string { return harness.Await[*messages.QuestionAsked](s).QuestionID }
	s.Answer(next(), messages.AnswerRequest{Approve: new(false)})
	s.Answer(next(), messages.AnswerRequest{Approve: new(true)})
	require.Equal(t, []string{"approved", "cut off"}, []string{<-runs, <-runs})
	h.Crash()

	s.Answer(next(), messages.AnswerRequest{Content: []messages.Part{harness.Image(imagetest.SmallPNG(1))}})
	s.Queue("and now?")
	s.Cancel(messages.CancelRequest{})
	call = model.Next()
	require.Equal(t, "ran approved", call.Results()[0].Text())
	require.Equal(t, [][]byte{imagetest.SmallPNG(1)}, imageData(call.Images()))
	var codes []messages.ToolCode
	for _, result := range harness.Logged[*messages.ToolResult](s) {
		codes = append(codes, result.Code)
	}
	require.Equal(t, []messages.ToolCode{"", messages.ToolDenied, messages.ToolOutcomeUnknown, "", messages.ToolAbortedBeforeDispatch}, codes)
	require.Empty(t, runs)
}

func TestASessionSwitchesBetweenAllAPIsMidTurnAndIsCompacted(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{BindThinking: true})
	// The screenshot is a PNG that says it is a JPEG.
	config := []string{serveTool(t, func(_ context.Context, token string) []mcp.Content {
		return []mcp.Content{&mcp.TextContent{Text: token}, &mcp.ImageContent{MIMEType: "image/jpeg", Data: imagetest.SmallPNG(len(token))}}
	}), `approve = "allow"`}
	for _, api := range mock.APIs {
		config = append(config, server.TOML(api, api))
	}
	s := harness.Start(t, config...).NewSession(messages.CreateRequest{Model: mock.APIs[0], System: "Be brief."})
	s.Send(messages.Queue, harness.Text("look"), harness.Image(imagetest.SmallJPEG(0)))

	compacted := make(chan messages.CommandDone, 1)
	for step := range 9 {
		call, api := server.Next(), mock.APIs[step%3]
		require.Equal(t, api, call.API)
		for _, message := range call.Messages {
			require.True(t, message.Reasoning == "" || message.Reasoning == "thought by "+api, "%s got %q", api, message.Reasoning)
		}
		if step == 4 {
			require.Len(t, call.Images(), 5)
			require.Contains(t, string(call.Body), "thought by "+api)
			go func() {
				done, _ := s.Host.Command(t.Context(), s.ID, messages.CommandRequest{Line: "/compact"})
				compacted <- done
			}()
			server.Next().Reply("what happened so far")
			require.Equal(t, messages.CommandSuccess, (<-compacted).Kind)
		}
		require.Equal(t, step > 4, strings.Contains(call.UserTexts()[0], "what happened so far"))
		s.Run("/model " + mock.APIs[(step+1)%3])
		call.Reason("thought by ", api)
		runTool(call, strings.Repeat("x", step+1))
		call.Finish()
	}
	server.Next().Reply("done")
	require.Equal(t, messages.EndCompleted, harness.Await[*messages.TurnEnded](s).Reason)
	require.Empty(t, harness.Logged[*messages.StepRetried](s))
}

func TestARealMCPServerWorksBesideOneThatIsDown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	webp, err := os.ReadFile(testenv.Sample(t, "images/webp-lossy.webp"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "shot.webp"), webp, 0o600))
	h, model := serve(t, mock.Options{},
		"[mcp.down]", fmt.Sprintf("command = [%q]", filepath.Join(dir, "missing")),
		referenceServer(t, "filesystem", dir))
	awaitServers(h, "filesystem")
	s := h.NewSession(messages.CreateRequest{AllowedTools: &[]string{"filesystem__read_*"}})
	s.Queue("look at it")
	call := model.Next()
	for _, name := range call.ToolNames() {
		require.True(t, strings.HasPrefix(name, "filesystem__read_"), name)
	}
	call.Tool("filesystem__read_media_file", fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, "shot.webp")))
	call.Tool("filesystem__write_file", fmt.Sprintf(`{"path":%q,"content":"x"}`, filepath.Join(dir, "new")))
	call.Finish()

	call = model.Next()
	require.Len(t, call.Images(), 1)
	require.Equal(t, 600, call.Images()[0].Width)
	require.Contains(t, []string{"image/png", "image/jpeg"}, call.Images()[0].MediaType)
	require.True(t, call.Results()[1].IsError)
	require.NoFileExists(t, filepath.Join(dir, "new"))
}

func TestAToolThatACrashCutOffRunsAgainAndKnowsItsCaller(t *testing.T) {
	t.Parallel()
	callers, crashed := make(chan string, 10), make(chan struct{})
	peer := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	save := &mcp.Tool{Name: "save", Annotations: &mcp.ToolAnnotations{IdempotentHint: true}}
	mcp.AddTool(peer, save, func(_ context.Context, request *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		caller, _ := messages.Marshal(request.Params.Meta["troupe/caller"])
		callers <- string(caller)
		select {
		case <-crashed:
		case <-t.Context().Done():
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "saved"}}}, nil, nil
	})
	h, model := serve(t, mock.Options{}, servePeer(t, peer), `approve = "ask-user"`)
	root := h.NewSession(messages.CreateRequest{Metadata: []byte(`{"account":1}`)})
	started, err := h.StartSubagent(t.Context(), root.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("go")}})
	require.NoError(t, err)
	call := model.Next()
	id := call.Tool("outside__save", "{}")
	call.Finish()

	question := harness.Await[*messages.QuestionAsked](h.Session(started.ID))
	require.True(t, question.UserMayAnswer)
	_, err = h.Update(t.Context(), root.ID, messages.UpdateRequest{Metadata: []byte(`{"account":2}`)})
	require.NoError(t, err)
	root.Answer(question.QuestionID, messages.AnswerRequest{Approve: new(true)})
	want := fmt.Sprintf(`{"tenant":"operator","sessionId":%q,"rootId":%q,"callId":%q,"metadata":{"account":2}}`, started.ID, root.ID, id)
	require.JSONEq(t, want, <-callers)
	h.Kill()
	close(crashed)
	h.Start()
	require.JSONEq(t, want, <-callers)
	require.Equal(t, "saved", model.Next().Results()[0].Text())
}

func TestAllowedToolsAreCheckedAgainstWhatTheTenantHas(t *testing.T) {
	t.Parallel()
	// The tenant has the server that is down, and not the one that is up.
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("the-token-of-acme"), 0o600))
	h, _ := serve(t, mock.Options{}, serveTool(t, nil), commandTable("down", token+".missing"),
		fmt.Sprintf("[tenants.acme]\ntoken_file = %q\nmcp = [\"down\"]", token))
	awaitServers(h, "outside")
	acme := *h.Client
	acme.Token = "the-token-of-acme"
	for caller, has := range map[*client.Client]bool{h.Client: true, &acme: false} {
		list, err := caller.Tools(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{"down"}, list.ServersDown)
		require.Equal(t, has, slices.ContainsFunc(list.Tools, func(tool messages.ToolSpec) bool { return tool.Name == "outside__run" && tool.Ask }))
		for name, good := range map[string]bool{"subagent": true, "down__anything": true, "outside__run": has, "outside__rnu": false} {
			_, err := caller.Create(t.Context(), messages.CreateRequest{AllowedTools: &[]string{name}})
			if good {
				require.NoError(t, err)
			} else {
				require.Contains(t, harness.Refused(t, err, http.StatusUnprocessableEntity, messages.RequestInvalid).Detail, name)
			}
		}
	}
}
