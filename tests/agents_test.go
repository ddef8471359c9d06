package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// repeatsItsPrompt answers with the model and the system prompt that it was called with.
func repeatsItsPrompt(call *mock.Call) { call.Text(call.Model, ": ", call.System) }

func modelTable(server *mock.Server, name string) string {
	return fmt.Sprintf("[models.%s]\napi = \"openai\"\nbase_url = %q\nmodel = %q\n", name, server.BaseURL(mock.OpenAI), name)
}

func putAgent(t *testing.T, h *harness.Host, agent messages.Agent) messages.Agent {
	t.Helper()
	stored, err := h.PutAgent(h.Context(), agent)
	require.NoError(t, err)
	return stored
}

func TestAnAgentWithNoToolsSendsItsPromptAndTheConversation(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text("hello") }})
	var config []string
	for _, api := range mock.APIs {
		config = append(config, server.TOML(api, api))
	}
	h := harness.Start(t, config...)
	for _, api := range mock.APIs {
		putAgent(t, h, messages.Agent{Name: api, Model: api, System: "Be brief."})
		s := h.NewSession(messages.CreateRequest{Agent: api})
		s.Ask(harness.Text("one"))
		s.Ask(harness.Text("two"))
		request := server.Requests()[server.Count()-1]
		require.Equal(t, api, request.API)
		require.NotContains(t, string(request.Body), `"tools"`)
		require.Equal(t, "Be brief.", request.System)
		require.Equal(t, []string{"one", "two"}, request.UserTexts())
		require.Len(t, request.Messages, 3)
		t.Logf("%s: %d bytes", api, len(request.Body))
	}
}

func TestSessionsTakeUpNewVersionsUnlessPinned(t *testing.T) {
	t.Parallel()
	if harness.Clustered() {
		t.Skip("on a cluster, a new version takes some seconds to reach the other nodes")
	}
	server := mock.New(t, mock.Options{Handler: repeatsItsPrompt})
	h := harness.Start(t, modelTable(server, "small"), modelTable(server, "large"))
	first := putAgent(t, h, messages.Agent{Name: "support", System: "First."})
	require.Equal(t, 1, first.Version)
	require.Equal(t, first, putAgent(t, h, first))

	following := h.NewSession(messages.CreateRequest{Agent: "support", System: "Added."})
	pinned := h.NewSession(messages.CreateRequest{Agent: "support@1"})
	overridden := h.NewSession(messages.CreateRequest{Agent: "support", Model: "small"})
	switched := h.NewSession(messages.CreateRequest{Agent: "support"})
	switched.Run("/model small")
	says := func(s *harness.Session) string { return s.Ask(harness.Text("hi")).Text }
	require.Equal(t, "small: First.\n\nAdded.", says(following))

	require.Equal(t, 2, putAgent(t, h, messages.Agent{Name: "support", System: "Second.", Model: "large"}).Version)
	require.Equal(t, "large: Second.\n\nAdded.", says(following))
	require.Equal(t, "small: First.", says(pinned))
	require.Equal(t, "small: Second.", says(overridden))
	require.Equal(t, "small: Second.", says(switched))
	old, err := h.Agent(h.Context(), "support@1")
	require.NoError(t, err)
	require.Equal(t, first, old)

	h.Crash()
	says(following)
	require.NoError(t, h.DeleteAgent(h.Context(), "support"))
	require.Equal(t, "large: Second.\n\nAdded.", says(following))
	require.Equal(t, "First.", harness.Logged[*messages.SessionCreated](following)[0].Agent.System)
	updates := harness.Logged[*messages.SessionUpdated](following)
	require.Len(t, updates, 1, "a definition is logged once")
	require.Equal(t, "Second.", updates[0].Agent.System)
	view := following.View()
	require.Equal(t, &messages.AgentID{Name: "support", Version: 2}, view.Agent)
	require.Equal(t, "Second.\n\nAdded.", view.Settings.System)

	fork, err := h.Fork(h.Context(), pinned.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.Equal(t, 3, putAgent(t, h, messages.Agent{Name: "support", System: "Third."}).Version)
	require.Equal(t, "small: First.", says(h.Session(fork.ID)))
}

func TestANewVersionWaitsForImagesThatItsModelWouldNotSee(t *testing.T) {
	t.Parallel()
	if harness.Clustered() {
		t.Skip("on a cluster, a new version takes some seconds to reach the other nodes")
	}
	server := mock.New(t, mock.Options{})
	h := harness.Start(t, modelTable(server, "seeing"), modelTable(server, "blind"), "images = false")
	putAgent(t, h, messages.Agent{Name: "support", Model: "seeing"})
	s := h.NewSession(messages.CreateRequest{Agent: "support"})
	s.Queue("first")
	busy := server.Next()
	s.Send(messages.Queue, harness.Image(imagetest.SmallPNG(1)))
	putAgent(t, h, messages.Agent{Name: "support", Model: "blind"})
	busy.Reply("done")
	call := server.Next()
	require.Equal(t, "seeing", call.Model)
	require.Len(t, call.Images(), 1)
	call.Reply("a picture")
	s.AwaitIdle()

	_, err := h.Prompt(h.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Image(imagetest.SmallPNG(2))}})
	require.Equal(t, messages.ModelDoesNotSupportImages, messages.ReasonOf(err))
}

func TestASubagentHasItsOwnPromptModelAndTools(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{})
	h := harness.Start(t, modelTable(server, "large"), modelTable(server, "small"))
	putAgent(t, h, messages.Agent{Name: "other"})
	putAgent(t, h, messages.Agent{
		Name: "reader", Description: "Reads one page.", System: "You read.", Model: "small", MaxSteps: 1,
		AllowedTools: []string{"get_goal"}, Tools: []messages.ToolSpec{{Name: "fetch"}},
	})
	putAgent(t, h, messages.Agent{Name: "lead", System: "You lead.", Subagents: []string{"reader"}})
	s := h.NewSession(messages.CreateRequest{Agent: "lead", System: "Secret.", Tools: []messages.ToolSpec{{Name: "publish"}}})
	require.Equal(t, []string{"subagent", "send_message", "interrupt_agent", "list_agents"}, s.View().Settings.AllowedTools)
	s.Queue("go")

	call := server.Next()
	require.Equal(t, []string{"publish", "subagent", "send_message", "interrupt_agent", "list_agents"}, call.ToolNames())
	require.Contains(t, call.Tools[1].Description, "- reader: Reads one page.")
	call.Tool("subagent", `{"description":"d","prompt":"p"}`)
	call.Tool("subagent", `{"agent":"other","description":"d","prompt":"p"}`)
	call.Tool("create_goal", `{"objective":"o"}`)
	call.Tool("subagent", `{"agent":"reader","description":"d","prompt":"read","run_in_background":false}`)
	call.Finish()

	call = server.Next()
	require.Equal(t, "small", call.Model)
	require.True(t, strings.HasPrefix(call.System, "You read."))
	require.NotContains(t, call.System, "Secret.")
	require.Equal(t, []string{"fetch", "get_goal"}, call.ToolNames())
	call.Tool("get_goal", "{}")
	call.Finish()

	call = server.Next()
	for i, want := range []string{"name one of the agents", "choose from: reader", "no tool named", "limit on steps"} {
		require.Contains(t, call.Results()[i].Text(), want)
	}
	call.Reply("done")

	child, err := h.StartSubagent(h.Context(), s.ID, messages.SubagentRequest{Agent: "reader", Model: "large", Content: []messages.Part{harness.Text("again")}})
	require.NoError(t, err)
	require.Equal(t, &messages.AgentID{Name: "reader", Version: 1}, child.Agent)
	require.Equal(t, "large", server.Next().Model)
}

func TestACopyOfAnAgentHasNoMoreToolsThanItsParent(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{})
	h := harness.Start(t, modelTable(server, "main"))
	putAgent(t, h, messages.Agent{Name: "solo", System: "You work.", AllowedTools: []string{"subagent"}})
	s := h.NewSession(messages.CreateRequest{Agent: "solo"})
	require.NoError(t, h.DeleteAgent(h.Context(), "solo"))
	s.Queue("go")
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p","run_in_background":false}`)
	call.Finish()
	call = server.Next()
	require.Equal(t, "p", call.LastText())
	require.Contains(t, call.System, "You work.")
	require.Equal(t, []string{"subagent"}, call.ToolNames())
}

func TestACycleOfSubagentsEndsAtTheDepthLimit(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		if len(call.Tools) == 0 || len(call.Results()) > 0 {
			call.Text("done")
			return
		}
		call.Tool("subagent", fmt.Sprintf(`{"agent":%q,"description":"d","prompt":"p","run_in_background":false}`, call.System[:4]))
	}})
	h := harness.Start(t, modelTable(server, "main"),
		"[agents.ping]", `system = "pong"`, `subagents = ["pong"]`, "[agents.pong]", `system = "ping"`, `subagents = ["ping"]`)
	answer := h.NewSession(messages.CreateRequest{Agent: "ping"}).Ask(harness.Text("go"))
	require.Equal(t, "done", answer.Text)
	require.Equal(t, 7, server.Count(), "the root and two levels call twice each, and the third level has no tools")
}

func TestABadAgentIsRefusedByName(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	schema := func(text string) messages.Agent { return messages.Agent{OutputSchema: json.RawMessage(text)} }
	for want, agent := range map[string]messages.Agent{
		`no model "absent"`:                  {Model: "absent"},
		`allowedTools has "serach"`:          {AllowedTools: []string{"serach"}},
		`subagents has "nobody"`:             {Subagents: []string{"nobody"}},
		`"a" twice`:                          {Subagents: []string{"a", "a@1"}},
		`"a@0" needs a version`:              {Subagents: []string{"a@0"}},
		"maxSteps is -1":                     {MaxSteps: -1},
		"questionTimeoutSeconds":             {QuestionTimeoutSeconds: -1},
		"already a tool named subagent":      {Tools: []messages.ToolSpec{{Name: "subagent"}}},
		`the body names the agent "b"`:       {Name: "b"},
		"must be a JSON Schema":              schema(`[]`),
		`in "n", type can't be "int"`:        schema(`{"properties":{"n":{"type":"int"}}}`),
		`"#/$defs/gone" leads nowhere`:       schema(`{"$ref":"#/$defs/gone"}`),
		"refers to itself":                   schema(`{"$ref":"#"}`),
		`the pattern "(?=a)"`:                schema(`{"pattern":"(?=a)"}`),
		"dependentRequired can't be checked": schema(`{"dependentRequired":{"a":["b"]}}`),
	} {
		_, err := client.Call[messages.Agent](h.Context(), h.Client, http.MethodPut, "/v1/agents/a", agent)
		assert.ErrorContains(t, err, want)
	}
	_, err := client.Call[messages.Agent](h.Context(), h.Client, http.MethodPut, "/v1/agents/config%2Fa", messages.Agent{})
	require.Contains(t, harness.Refused(t, err, 422, messages.RequestInvalid).Detail, `"config/a"`)
	agents, err := h.Agents(h.Context())
	require.NoError(t, err)
	require.Empty(t, agents)

	putAgent(t, h, messages.Agent{Name: "a", Subagents: []string{"a"}})
	for _, ref := range []string{"nobody", "a@2"} {
		_, err = h.Create(h.Context(), messages.CreateRequest{Agent: ref})
		require.Contains(t, harness.Refused(t, err, 404, messages.AgentNotFound).Detail, ref)
	}
	harness.Refused(t, h.DeleteAgent(h.Context(), "nobody"), 404, messages.AgentNotFound)
}

func TestConfiguredAgentsAreGrantedAndReloaded(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{Handler: repeatsItsPrompt})
	h := harness.New(t, modelTable(server, "main"), "[tenants.acme]", `token_env = "ACME_TOKEN"`, `agents = ["support"]`,
		"[agents.private]", "[agents.support]", `system_file = "support.md"`)
	prompt := filepath.Join(filepath.Dir(h.ConfigFile), "support.md")
	require.NoError(t, os.WriteFile(prompt, []byte("First."), 0o600))
	h.Env = append(h.Env, "ACME_TOKEN=the-token-of-acme-for-tests")
	h.Start()
	acme := client.New(h.URL, "the-token-of-acme-for-tests")
	ctx := h.Context()

	_, err := acme.PutAgent(ctx, messages.Agent{Name: "own"})
	require.NoError(t, err)
	agents, err := acme.Agents(ctx)
	require.NoError(t, err)
	require.Equal(t, []messages.Agent{{Name: "own", Version: 1}, {Name: "support", Version: 1, Configured: true, System: "First."}}, agents)
	_, err = acme.Create(ctx, messages.CreateRequest{Agent: "private"})
	harness.Refused(t, err, 404, messages.AgentNotFound)
	_, err = h.Agent(ctx, "own")
	harness.Refused(t, err, 404, messages.AgentNotFound)
	_, err = acme.PutAgent(ctx, messages.Agent{Name: "support"})
	harness.Refused(t, err, 409, messages.RequestConflict)
	harness.Refused(t, h.DeleteAgent(ctx, "support"), 409, messages.RequestConflict)

	session, err := acme.Create(ctx, messages.CreateRequest{Agent: "support"})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(prompt, []byte("Second."), 0o600))
	h.Signal(syscall.SIGHUP)
	h.AwaitLog("reloaded")
	require.Eventually(t, func() bool {
		answer, err := acme.Ask(ctx, session.ID, "hi")
		return err == nil && answer.Text == "main: Second."
	}, harness.Patience, 50*time.Millisecond)

	h.Crash()
	list, err := h.CLI("agents", "--server", h.URL).Output()
	require.NoError(t, err)
	require.Regexp(t, `\nprivate +1 +config.*\nsupport +2 +config`, string(list))
	reply, err := h.CLI("prompt", "--server", h.URL, "--agent", "support@1", "hi").Output()
	require.NoError(t, err)
	require.Equal(t, "main: First.\n", string(reply))

	config, err := os.ReadFile(h.ConfigFile)
	require.NoError(t, err)
	mistyped := strings.Replace(string(config), "[agents.support]", "[agents.support]\nallowed_tools = [\"serach\"]", 1)
	require.NoError(t, os.WriteFile(h.ConfigFile, []byte(mistyped), 0o600))
	h.Signal(syscall.SIGHUP)
	h.AwaitLog("serach.*nothing has changed")
	latest, err := h.Agent(ctx, "support")
	require.NoError(t, err)
	require.Equal(t, 2, latest.Version)
}

func TestANewVersionReachesEveryNode(t *testing.T) {
	servers, server := startServers(t), mock.New(t, mock.Options{Handler: repeatsItsPrompt, Forget: true})
	h := servers.NewCluster(t, modelTable(server, "main"))
	h.Start()
	putAgent(t, h, messages.Agent{Name: "support", System: "First."})
	// So many sessions are spread over all the nodes, each of which then holds the first version.
	var sessions []*harness.Session
	for range 12 {
		sessions = append(sessions, h.NewSession(messages.CreateRequest{Agent: "support"}))
	}
	for _, s := range sessions {
		require.Equal(t, "main: First.", s.Ask(harness.Text("hi")).Text)
	}
	putAgent(t, h, messages.Agent{Name: "support", System: "Second."})
	put, lastStale := time.Now(), time.Duration(0)
	for _, s := range sessions {
		for asked := time.Since(put); s.Ask(harness.Text("hi")).Text != "main: Second."; asked = time.Since(put) {
			require.Less(t, asked, 5*time.Second, "a turn that began this late had the old version")
			lastStale = asked
		}
	}
	t.Logf("the last turn with the old version began %v after the new one was put", lastStale)
}
