package troupe_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
	"troupe/troupetest"
)

func TestAskForReturnsATypedValueOrSaysWhyNot(t *testing.T) {
	type moons struct {
		Names []string `json:"names"`
	}
	script := troupetest.Replies(messages.Text(`{"names":["Phobos","Deimos"]}`), messages.Text("[1,2]"), messages.Text("no"), messages.Text("no"), messages.Text("no"))
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model()}})
	session, err := host.Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)

	value, err := troupe.AskFor[moons](t.Context(), host.Tenant, session.ID, "Which?")
	require.NoError(t, err)
	require.Equal(t, moons{[]string{"Phobos", "Deimos"}}, value)
	list, err := troupe.AskFor[[]int](t.Context(), host.Tenant, session.ID, "Count.")
	require.NoError(t, err)
	require.Equal(t, []int{1, 2}, list)
	_, err = troupe.AskFor[moons](t.Context(), host.Tenant, session.ID, "Again?")
	var failure *messages.Failure
	require.ErrorAs(t, err, &failure)
	require.Equal(t, messages.FailureInvalidOutput, failure.Kind)
}

func TestToolsAndTheLedgerKnowTheAgent(t *testing.T) {
	whose, err := registry.NewTool("whose", "Names the caller.", func(_ context.Context, call registry.ToolCall, _ struct{}) (string, error) {
		return call.Agent, nil
	})
	require.NoError(t, err)
	script := troupetest.Replies(troupetest.Call("whose", "{}"), messages.Text("Done."))
	host := troupetest.Open(t, troupe.Options{
		Models: []registry.Model{script.Model()}, Tools: []registry.Tool{whose},
		Agents: []messages.Agent{{Name: "support", AllowedTools: []string{"whose"}}},
	})
	session, err := host.Create(t.Context(), messages.CreateRequest{Agent: "support"})
	require.NoError(t, err)
	_, err = host.Ask(t.Context(), session.ID, "Go.")
	require.NoError(t, err)

	page, err := host.Messages(t.Context(), session.ID, messages.ConversationRequest{})
	require.NoError(t, err)
	require.Equal(t, "support", messages.TextOf(page.Messages[1].Content[0].Result.Content))
	var charged []string
	for usage, err := range troupe.TreeOf(host).Node.Catalog.Store.Usage(t.Context(), messages.Operator, 0, store.DayOf(time.Now())) {
		require.NoError(t, err)
		charged = append(charged, usage.Agent)
	}
	require.Equal(t, []string{"support"}, slices.Compact(charged))
}

func TestAnAgentsTurnIsTwoCommitsEvenWithANewVersionAndAValue(t *testing.T) {
	r := rig.New(t, mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text("{}") }}), troupe.Options{})
	agent := messages.Agent{Name: "support", OutputSchema: []byte("{}")}
	_, err := r.PutAgent(t.Context(), agent)
	require.NoError(t, err)
	session, err := r.Create(t.Context(), messages.CreateRequest{Agent: "support"})
	require.NoError(t, err)
	var commits atomic.Int64
	r.Store.OnAppend.Set(func(_ store.Commit, done func(int64, error), next func(func(int64, error))) {
		commits.Add(1)
		next(done)
	})
	for _, agent.System = range []string{"", "Changed.", "Changed."} {
		_, err := r.PutAgent(t.Context(), agent)
		require.NoError(t, err)
		answer, err := r.Ask(t.Context(), session.ID, "Go.")
		require.NoError(t, err)
		require.Equal(t, "{}", string(answer.Output))
		require.EqualValues(t, 2, commits.Swap(0))
	}
	require.Len(t, rig.Logged[*messages.SessionUpdated](r, session.ID), 1)
}

func TestAHostStartsAgainWithoutAToolThatItsAgentHad(t *testing.T) {
	search, err := registry.NewTool("search", "Searches.", func(context.Context, registry.ToolCall, struct{}) (string, error) { return "", nil })
	require.NoError(t, err)
	agents := []messages.Agent{{Name: "support", AllowedTools: []string{"search"}}}
	r := rig.New(t, rig.Echoing(t), troupe.Options{Tools: []registry.Tool{search}, Agents: agents})
	r.Options.Tools = nil
	r.Restart()
	agents[0].Name = "other"
	require.ErrorContains(t, r.SetAgents(t.Context(), agents), `the agent "other": allowedTools has "search"`)
	agent, err := r.Agent(t.Context(), "support")
	require.NoError(t, err)
	require.Equal(t, 1, agent.Version)
}

func TestAPromptIsAnsweredOnlyWithAValueThatFitsItsOwnSchema(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	id := r.NewSession()
	prompt := func(mode messages.Mode, schema string) messages.Accepted {
		accepted, err := r.Prompt(t.Context(), id, messages.PromptRequest{Mode: mode, Content: []messages.Part{rig.TextPart("Go.")}, OutputSchema: []byte(schema)})
		require.NoError(t, err)
		return accepted
	}
	number := prompt(messages.Queue, `{"type":"number"}`)
	call := server.Next()
	replaced := prompt(messages.Queue, `{"type":"object"}`)
	call.Reply("1")
	call = server.Next()
	list := prompt(messages.Steer, `{"type":"array"}`)
	call.Reply("{}")
	server.Next().Reply("[]")

	for _, await := range []func(context.Context, string, messages.Accepted) (messages.Answer, error){r.Await, r.AwaitRun} {
		for want, accepted := range map[string]messages.Accepted{"1": number, "": replaced, "[]": list} {
			answer, err := await(t.Context(), id, accepted)
			require.NoError(t, err)
			require.Equal(t, want, string(answer.Output))
			if accepted == replaced {
				require.Equal(t, messages.FailureInvalidOutput, answer.Error.Kind)
			}
		}
	}
}

func TestAPinnedSessionKeepsItsAgentWhenTheConfigHidesIt(t *testing.T) {
	r := rig.New(t, mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text(call.System) }}), troupe.Options{})
	_, err := r.PutAgent(t.Context(), messages.Agent{Name: "support", System: "Own."})
	require.NoError(t, err)
	session, err := r.Create(t.Context(), messages.CreateRequest{Agent: "support@1"})
	require.NoError(t, err)
	require.NoError(t, r.SetAgents(t.Context(), []messages.Agent{{Name: "support", System: "Configured."}}))
	answer, err := r.Ask(t.Context(), session.ID, "Go.")
	require.NoError(t, err)
	require.Equal(t, "Own.", answer.Text)
}

func TestAVersionWithoutAModelGivesUpTheOneBefore(t *testing.T) {
	script := troupetest.Script(func([]messages.ModelMessage) []messages.Block { return []messages.Block{messages.Text("Done.")} })
	large := script.Model()
	large.Name = "large"
	host := troupetest.Open(t, troupe.Options{Models: []registry.Model{script.Model(), large}})
	agent := messages.Agent{Name: "support", Model: "large", Subagents: []string{"support"}}
	require.NoError(t, host.SetAgents(t.Context(), []messages.Agent{agent}))
	root, err := host.Create(t.Context(), messages.CreateRequest{Agent: "support"})
	require.NoError(t, err)
	child, err := host.StartSubagent(t.Context(), root.ID, messages.SubagentRequest{Agent: "support", Content: []messages.Part{rig.TextPart("Go.")}})
	require.NoError(t, err)
	after := func(id string) messages.Session {
		accepted, err := host.Prompt(t.Context(), id, messages.PromptRequest{Content: []messages.Part{rig.TextPart("Go.")}})
		require.NoError(t, err)
		_, err = host.AwaitRun(t.Context(), id, accepted)
		require.NoError(t, err)
		view, err := host.Get(t.Context(), id)
		require.NoError(t, err)
		return view
	}
	require.Equal(t, "large", after(root.ID).Model)

	agent.Model = ""
	require.NoError(t, host.SetAgents(t.Context(), []messages.Agent{agent}))
	require.Equal(t, "stand-in", after(root.ID).Model)
	require.True(t, *after(child.ID).FollowsParent)
	require.Equal(t, "stand-in", after(child.ID).Model)
}

func TestALeadsTimeOutBoundsTheQuestionsOfItsChildren(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{Agents: []messages.Agent{
		{Name: "lead", QuestionTimeoutSeconds: 60, Subagents: []string{"plain", "hasty", "patient"}},
		{Name: "plain"}, {Name: "hasty", QuestionTimeoutSeconds: 10}, {Name: "patient", QuestionTimeoutSeconds: 600},
	}})
	lead, err := r.Create(t.Context(), messages.CreateRequest{Agent: "lead"})
	require.NoError(t, err)
	for agent, want := range map[string]int{"plain": 60, "hasty": 10, "patient": 60} {
		child, err := r.StartSubagent(t.Context(), lead.ID, messages.SubagentRequest{Agent: agent, Content: []messages.Part{rig.TextPart("Go.")}})
		require.NoError(t, err)
		child, err = r.Get(t.Context(), child.ID)
		require.NoError(t, err)
		require.Equal(t, want, child.Settings.QuestionTimeoutSeconds, agent)
	}
}
