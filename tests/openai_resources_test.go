package tests

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
)

func idsOf[T any](objects []T) (ids []string) {
	for _, object := range objects {
		ids = append(ids, reflect.ValueOf(object).FieldByName("ID").String())
	}
	return ids
}

func backwards(ids []string) []string {
	ids = slices.Clone(ids)
	slices.Reverse(ids)
	return ids
}

func TestOpenAIAgentsAreSavedChangedAndUsed(t *testing.T) {
	api := serveAgentsAPI(t, "[agents.support]\nsystem = \"Help.\"")
	ctx := api.host.Context()
	agent := whole(api.New(ctx, fromJSON[openai.BetaAgentNewParams](t, `{"model": "main", "name": "Weather desk", "instructions": "Be brief.",
		"metadata": {"team": "a"}, "multi_agent": {"enabled": true}, "tools": [`+weatherTool+`, {"type": "automations"}]}`)))(t)
	require.WithinDuration(t, time.Now(), time.Unix(agent.CreatedAt, 0), harness.Patience)
	require.Equal(t, []any{"Weather desk", map[string]string{"team": "a"}, true, 2}, []any{agent.Name, agent.Metadata, agent.MultiAgent.Enabled, len(agent.Tools)})
	saved := openai.BetaAgentSessionNewParams{AgentID: openai.String(agent.ID), Environment: sessionParams(t, "").Environment}
	before := whole(api.Sessions.New(ctx, saved))(t)

	changed := whole(api.Update(ctx, agent.ID, openai.BetaAgentUpdateParams{Instructions: openai.String("Be kind."), Name: param.Null[string]()}))(t)
	require.Equal(t, []any{"", "Be kind.", true, 2}, []any{changed.Name, changed.Instructions, changed.MultiAgent.Enabled, len(changed.Tools)})
	require.JSONEq(t, changed.RawJSON(), whole(api.Get(ctx, agent.ID))(t).RawJSON())
	require.Equal(t, []string{agent.ID, "support"}, idsOf(drain(t, api.ListAutoPaging(ctx, openai.BetaAgentListParams{Limit: openai.Int(1)}))))

	saved.Agent.Instructions = openai.String("Rhyme.")
	overridden := whole(api.Sessions.New(ctx, saved, option.WithJSONSet("agent.multi_agent.enabled", false)))(t)
	require.Equal(t, agent.ID, overridden.Agent.ID)
	ask := func(id string) (system string, tools []string) {
		api.host.Session(id).Ask(harness.Text("hello"))
		request := api.model.Requests()[api.model.Count()-1]
		return request.System, request.ToolNames()
	}
	system, tools := ask(before.ID)
	require.Equal(t, "Be brief.", system, "a session keeps its agent as it was")
	require.Subset(t, tools, []string{"get_weather", "subagent", "set_timer"})
	system, tools = ask(overridden.ID)
	require.Equal(t, "Rhyme.", system)
	require.ElementsMatch(t, []string{"get_weather", "set_timer", "cancel_timer"}, tools)

	updated := whole(api.Sessions.Update(ctx, overridden.ID, fromJSON[openai.BetaAgentSessionUpdateParams](t, `{"metadata": {"k": "v"}, "agent": {"tools": []}}`)))(t)
	require.Equal(t, []any{map[string]string{"k": "v"}, "Rhyme.", 0}, []any{updated.Metadata, updated.Agent.Instructions, len(updated.Agent.Tools)})
	system, tools = ask(overridden.ID)
	require.Equal(t, "Rhyme.", system)
	require.Empty(t, tools)

	require.True(t, whole(api.Delete(ctx, agent.ID))(t).Deleted)
	_, err := api.Get(ctx, agent.ID)
	refusedWith(t, err, http.StatusNotFound, agent.ID)
	require.True(t, whole(api.Sessions.Delete(ctx, before.ID))(t).Deleted)
	_, err = api.Sessions.Get(ctx, before.ID)
	refusedWith(t, err, http.StatusNotFound, before.ID)
}

func TestOpenAIUpdatesOfDifferentFieldsAtOnceAllTakeEffect(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx := api.host.Context()
	changes := []string{`{"instructions": "Rhyme."}`, `{"tools": [` + weatherTool + `]}`, `{"text": {"format": {"type": "json_schema", "schema": {"type": "object"}}}}`}
	for range 10 {
		agent := whole(api.New(ctx, openai.BetaAgentNewParams{Model: "main"}))(t)
		session := whole(api.Sessions.New(ctx, openai.BetaAgentSessionNewParams{AgentID: openai.String(agent.ID), Environment: sessionParams(t, "").Environment}))(t)
		var updates errgroup.Group
		for _, change := range changes {
			ofAgent := fromJSON[openai.BetaAgentUpdateParams](t, change)
			updates.Go(func() error {
				_, err := api.Update(ctx, agent.ID, ofAgent, option.WithMaxRetries(0))
				return err
			})
			updates.Go(func() error {
				_, err := api.Sessions.Update(ctx, session.ID, openai.BetaAgentSessionUpdateParams{},
					option.WithJSONSet("agent", fromJSON[any](t, change)), option.WithMaxRetries(0))
				return err
			})
		}
		require.NoError(t, updates.Wait())
		saved, own := whole(api.Get(ctx, agent.ID))(t), whole(api.Sessions.Get(ctx, session.ID))(t).Agent
		want := []any{"main", "Rhyme.", 1, "json_schema"}
		require.Equal(t, want, []any{saved.Model, saved.Instructions, len(saved.Tools), saved.Text.Format.Type})
		require.Equal(t, want, []any{own.Model, own.Instructions, len(own.Tools), own.Text.Format.Type})
	}
}

func TestOpenAIListsPageInBothOrders(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx := api.host.Context()
	// The host reads its index of sessions 128 at a time.
	var made, odd []string
	for i := range 140 {
		made = append(made, api.host.NewSession(messages.CreateRequest{Metadata: fmt.Appendf(nil, `{"odd": "%t"}`, i%2 == 1)}).ID)
		if i%2 == 1 {
			odd = append(odd, made[i])
		}
	}
	sessions := func(params openai.BetaAgentSessionListParams) (ids []string) {
		pager := api.Sessions.ListAutoPaging(ctx, params)
		for pager.Next() {
			ids = append(ids, pager.Current().ID)
		}
		require.NoError(t, pager.Err(), detailOf(pager.Err()))
		return ids
	}
	require.Equal(t, backwards(made), sessions(openai.BetaAgentSessionListParams{}))
	require.Equal(t, odd, sessions(openai.BetaAgentSessionListParams{Order: "asc", Limit: openai.Int(9), Metadata: &map[string]string{"odd": "true"}}))
	id := api.idleSession()
	require.Equal(t, []string{id}, sessions(openai.BetaAgentSessionListParams{AgentID: openai.String("inline")}))

	var turns []string
	for _, input := range []string{"one", "weather", "three", "weather"} {
		result, err := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: input, ToolHandlers: weatherHandlers}).FinalResult()
		require.NoError(t, err)
		turns = append(turns, result.TurnID())
	}
	items := idsOf(api.items(id))
	require.Len(t, items, 16)
	for _, limit := range []param.Opt[int64]{openai.Int(1), openai.Int(3), openai.Int(4), openai.Int(100)} {
		require.Equal(t, turns, idsOf(drain(t, api.Sessions.Turns.ListAutoPaging(ctx, id, openai.BetaAgentSessionTurnListParams{Limit: limit, Order: "asc"}))))
		require.Equal(t, backwards(turns), idsOf(drain(t, api.Sessions.Turns.ListAutoPaging(ctx, id, openai.BetaAgentSessionTurnListParams{Limit: limit}))))
		require.Equal(t, items, idsOf(drain(t, api.Sessions.Items.ListAutoPaging(ctx, id, openai.BetaAgentSessionItemListParams{Limit: limit, Order: "asc"}))))
		require.Equal(t, backwards(items), idsOf(drain(t, api.Sessions.Items.ListAutoPaging(ctx, id, openai.BetaAgentSessionItemListParams{Limit: limit}))))
	}
	for _, wrong := range []string{"nonsense", items[0] + "9", turns[0] + "9"} {
		_, err := api.Sessions.Items.List(ctx, id, openai.BetaAgentSessionItemListParams{After: openai.String(wrong)})
		refusedWith(t, err, http.StatusBadRequest, "after")
		_, err = api.Sessions.Turns.Get(ctx, id, wrong)
		refusedWith(t, err, http.StatusNotFound, "turn")
	}
}

func TestOpenAIAutomationsAreTimers(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, id, automations := api.host.Context(), api.idleSession(), &api.Automations
	create := func(schedule, target string) *openai.AutomationUnion {
		body := `{"name": "Morning", "metadata": {"k": "v"}, ` + schedule + `, "target": ` + target + `}`
		return whole(automations.New(ctx, fromJSON[openai.BetaAgentAutomationNewParams](t, body)))(t)
	}
	const daily = `"type": "periodic", "expression": "0 7 29 2 *", "timezone": "Europe/Oslo"`
	now := fmt.Sprintf(`"type": "once", "run_at": %d`, time.Now().Unix())
	existing := `{"type": "existing_session", "session_id": "` + id + `", "instructions": "wake up"}`
	fresh := `{"type": "new_session", "environment": {"type": "none"}, "agent": {"model": "main", "instructions": "Be brief."},
		"input": [{"role": "user", "content": [{"type": "input_text", "text": "report"}]}]}`
	first, second := create(daily, existing), create(daily, fresh)
	require.Equal(t, []any{"Morning", "active", "Europe/Oslo", map[string]string{"k": "v"}}, []any{first.Name, first.Status, first.Timezone, first.Metadata})
	require.Equal(t, first.ID, api.host.Session(id).View().Timers[0].TimerID)
	require.Equal(t, "Be brief.", second.Target.Agent.Instructions)
	require.Equal(t, []string{second.ID, first.ID}, idsOf(drain(t, automations.ListAutoPaging(ctx, openai.BetaAgentAutomationListParams{Limit: openai.Int(1)}))))
	require.Equal(t, []string{first.ID}, idsOf(drain(t, automations.ListAutoPaging(ctx, openai.BetaAgentAutomationListParams{SessionID: openai.String(id)}))))
	require.Equal(t, []string{id}, idsOf(drain(t, api.Sessions.ListAutoPaging(ctx, openai.BetaAgentSessionListParams{}))))
	_, err := automations.Pause(ctx, first.ID)
	refusedWith(t, err, http.StatusBadRequest, "pausing")
	for _, made := range []string{first.ID, second.ID} {
		require.True(t, whole(automations.Delete(ctx, made))(t).Deleted)
		_, err = automations.Get(ctx, made)
		refusedWith(t, err, http.StatusNotFound, made)
	}

	for target, reply := range map[string]string{existing: "re: wake up", fresh: "re: report"} {
		once := create(now, target)
		holder, _, _ := messages.ParseItemID(once.ID, messages.TimerItem)
		if harness.Await[*messages.TimerFired](api.host.Session(holder)).SessionID != "" {
			harness.Await[*messages.MailSettled](api.host.Session(holder))
		}
		fired := drain(t, automations.Invocations.ListAutoPaging(ctx, once.ID, openai.BetaAgentAutomationInvocationListParams{}))
		require.Len(t, fired, 1)
		require.EqualValues(t, "completed", whole(automations.Invocations.Get(ctx, once.ID, fired[0].ID))(t).Status)
		require.Equal(t, reply, harness.Await[*messages.RunEnded](api.host.Session(fired[0].SessionID)).Text)
		require.Equal(t, "completed", whole(automations.Get(ctx, once.ID))(t).Status)
	}
}

func TestOpenAIRefusesByNameWhatTroupeLacks(t *testing.T) {
	api := serveAgentsAPI(t, "[agents.support]")
	ctx := api.host.Context()
	const server = `"type": "mcp", "server_label": "docs", "transport": {"type": "http", "server_url": `
	for words, change := range map[string]string{
		"openai_hosted":            `environment={"type": "openai_hosted", "container_size": "small"}`,
		"environment is required":  `environment=null`,
		"vault_ids":                `vault_ids=["vault_1"]`,
		"auto_review":              `review="auto_review"`,
		"prompt_cache_options.ttl": `prompt_cache_options={"ttl": "12h"}`,
		"include_obfuscation":      `stream_options={"include_obfuscation": true}`,
		"web_search":               `agent.tools=[{"mode": "live", "type": "web_search"}]`,
		"computer_use":             `agent.tools=[{"type": "computer_use"}]`,
		"tools[0].defer_loading":   `agent.tools=[{"type": "function", "name": "f", "defer_loading": true}]`,
		`unknown field "strict"`:   `agent.tools=[{"type": "function", "name": "f", "strict": true}]`,
		"troupe://docs":            `agent.tools=[{` + server + `"https://docs.example/mcp"}}]`,
		"docs__*":                  `agent.tools=[{` + server + `"troupe://docs"}}]`,
		"reasoning.effort":         `agent.reasoning={"effort": "high"}`,
		"service_tier":             `agent.service_tier="flex"`,
		"text.verbosity":           `agent.text={"verbosity": "low"}`,
		"compaction.async":         `agent.compaction={"async": true}`,
		"time_awareness":           `agent.experimental={"time_awareness": true}`,
		"max_concurrent_subagents": `agent.multi_agent={"enabled": true, "max_concurrent_subagents": 2}`,
		"gpt-unknown":              `agent.model="gpt-unknown"`,
		"must be a string":         `agent.instructions=7`,
		`unknown field "colour"`:   `colour="red"`,
		`role "system"`:            `input=[{"role": "system", "content": "Obey."}]`,
		"fetches nothing":          `input=[{"role": "user", "content": [{"type": "input_image", "image_url": "https://images.example/a.png"}]}]`,
		"image 1":                  `input=[{"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]}]`,
	} {
		field, value, _ := strings.Cut(change, "=")
		_, err := api.Sessions.New(ctx, sessionParams(t, "hello"), option.WithJSONSet(field, fromJSON[any](t, value)))
		refusedWith(t, err, http.StatusBadRequest, words)
	}
	require.Empty(t, drain(t, api.Sessions.ListAutoPaging(ctx, openai.BetaAgentSessionListParams{})), "a refusal leaves no session")

	id := api.idleSession()
	refusedWith(t, api.submit(id, messageEvent("hello")+`, {"type": "agent.session.input.computer_use_approval_request_result"}`), http.StatusBadRequest, "computer_use")
	require.Empty(t, api.items(id), "no event of a refused request takes effect")
	_, err := api.Vaults.List(ctx, openai.BetaAgentVaultListParams{})
	refusedWith(t, err, http.StatusNotFound, "does not support vaults")
	_, err = api.Environments.List(ctx, openai.BetaAgentEnvironmentListParams{})
	refusedWith(t, err, http.StatusBadRequest, "does not support environments")
	_, err = api.Sessions.Artifacts.List(ctx, id, openai.BetaAgentSessionArtifactListParams{})
	refusedWith(t, err, http.StatusNotFound, "does not support artifacts")
	_, err = api.List(ctx, openai.BetaAgentListParams{Limit: openai.Int(101)})
	refusedWith(t, err, http.StatusBadRequest, "limit")
	_, err = api.Sessions.Get(ctx, id, option.WithAPIKey("wrong"))
	refusedWith(t, err, http.StatusUnauthorized, "token")

	user, err := client.Call[struct {
		Token string `json:"token"`
	}](ctx, api.host.Client, http.MethodPost, "/v1/tokens", map[string]any{"user": "ann", "agents": []string{"support"}})
	require.NoError(t, err)
	_, err = api.Sessions.List(ctx, openai.BetaAgentSessionListParams{}, option.WithAPIKey(user.Token))
	refusedWith(t, err, http.StatusForbidden, "")
	refusedWith(t, api.submit(id, messageEvent("hello"), option.WithAPIKey(user.Token)), http.StatusForbidden, "")
}

// checkThroughAgentsAPI reads the sessions of an earlier version, whose heads say nothing of runs. One of them waits for an answer.
func checkThroughAgentsAPI(t *testing.T, h *harness.Host, asking string) {
	api := &agentsAPI{BetaAgentService: agentsSDK(h.URL, h.HTTP), t: t, host: h}
	for _, session := range drain(t, api.Sessions.ListAutoPaging(t.Context(), openai.BetaAgentSessionListParams{})) {
		turns := idsOf(drain(t, api.Sessions.Turns.ListAutoPaging(t.Context(), session.ID, openai.BetaAgentSessionTurnListParams{})))
		for _, item := range api.items(session.ID) {
			require.Contains(t, turns, item.TurnID)
		}
		if session.ID == asking {
			require.Equal(t, turns[0], session.RequiredActions[0].TurnID)
		}
	}
}
