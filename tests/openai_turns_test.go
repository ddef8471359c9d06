package tests

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v3"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var weatherHandlers = map[string]openai.AgentToolHandler{
	"get_weather": func(_ context.Context, arguments map[string]any) (any, error) {
		return fmt.Sprint("sunny in ", arguments["city"]), nil
	},
}

func (a *agentsAPI) items(id string) []openai.AgentSessionItemUnion {
	return drain(a.t, a.Sessions.Items.ListAutoPaging(a.host.Context(), id, openai.BetaAgentSessionItemListParams{Order: "asc", Limit: openai.Int(3)}))
}

func itemTypes(items []openai.AgentSessionItemUnion) (types []string) {
	for _, item := range items {
		types = append(types, item.Type)
	}
	return types
}

// requireStreamAgrees requires the last that a stream said of each of a turn's items to be what the list has.
func requireStreamAgrees(t *testing.T, events []openai.AgentSessionEventUnion, listed []openai.AgentSessionItemUnion) {
	t.Helper()
	streamed, ids, deltas := map[string]string{}, map[string]bool{}, map[string]string{}
	for _, event := range events {
		require.False(t, ids[event.EventID], "the id %s comes twice", event.EventID)
		ids[event.EventID] = true
		deltas[event.ItemID] += event.Delta
		switch {
		case strings.HasPrefix(event.Type, "agent.session.turn.item."):
			streamed[event.Item.ID] = event.JSON.Item.Raw()
		case strings.HasSuffix(event.Type, "_text.done"):
			require.Equal(t, event.Text, deltas[event.ItemID])
		}
	}
	for _, item := range listed {
		require.JSONEq(t, item.RawJSON(), streamed[item.ID])
	}
}

func TestOpenAIHelpersRunTurnsWithLocalTools(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, params := api.host.Context(), sessionParams(t, "weather")
	params.ToolHandlers = weatherHandlers
	stream := openai.BetaAgentSessionWithResultCollection(api.Sessions.NewStreaming(ctx, params))
	events := drain(t, stream)
	result, err := openai.BetaAgentSessionFinalResult(stream)
	require.NoError(t, err)
	require.Equal(t, "re: sunny in Oslo", result.OutputText())
	require.Positive(t, result.Turn.Usage.TotalTokens)
	types := eventTypes(events)
	require.Equal(t, strings.Fields("created turn.created in_progress turn.in_progress turn.item.added"), types[:5])
	require.Equal(t, strings.Fields("turn.output_text.done turn.content_part.done turn.item.done turn.completed idle"), types[len(types)-5:])
	id := result.SessionID()
	items := api.items(id)
	require.Equal(t, strings.Fields("message reasoning message function_call function_call_output message"), itemTypes(items))
	requireStreamAgrees(t, events, items)
	require.JSONEq(t, whole(api.Sessions.Turns.Get(ctx, id, result.TurnID()))(t).RawJSON(), result.Turn.RawJSON())
	require.JSONEq(t, whole(api.Sessions.Get(ctx, id))(t).RawJSON(), events[len(events)-1].Session.RawJSON())

	next := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: "weather", ToolHandlers: weatherHandlers}).WithResultCollection()
	events = drain(t, next)
	result, err = next.FinalResult()
	require.NoError(t, err)
	require.Equal(t, "re: sunny in Oslo", result.OutputText())
	requireStreamAgrees(t, events, drain(t, api.Sessions.Turns.Items.ListAutoPaging(ctx, id, result.TurnID(), openai.BetaAgentSessionTurnItemListParams{Limit: openai.Int(2)})))

	// It is an ordinary session.
	view := api.host.Session(id).View()
	require.Equal(t, []any{"inline", 2, "re: sunny in Oslo"}, []any{view.Agent.Name, view.LastRun.Run, view.LastRun.Text})
}

func TestOpenAITypedOutputAndImages(t *testing.T) {
	api := serveAgentsAPI(t)
	type forecast struct {
		City    string `json:"city"`
		Degrees int    `json:"degrees"`
	}
	schema, err := messages.SchemaFor[forecast]()
	require.NoError(t, err)
	output, err := openai.NewBetaAgentOutput(schema, func(text []byte) (value forecast, _ error) { return value, json.Unmarshal(text, &value) })
	require.NoError(t, err)
	params := sessionParams(t, "")
	params.Agent.Text.Format = output.Format()
	params.Input.OfArrayOfInputMessages = []openai.AgentSessionInputMessageParam{
		{Content: []openai.InputContentParamUnion{openai.InputContentParamOfParamInputImage("data:image/png;base64," + base64.StdEncoding.EncodeToString(mock.PNG(1)))}},
		{Content: []openai.InputContentParamUnion{openai.InputContentParamOfParamInputText("typed")}},
	}
	result, err := output.FinalResult(api.Sessions.NewStreaming(api.host.Context(), params))
	require.NoError(t, err)
	require.Equal(t, forecast{"Oslo", 3}, result.OutputParsed)
	require.Equal(t, [][]byte{mock.PNG(1)}, imageData(api.model.Requests()[0].Images()))

	shown := api.items(result.SessionID())[0].AsMessage().Content[0].ImageURL
	data, err := api.host.Bytes(api.host.Context(), http.MethodGet, shown, nil)
	require.NoError(t, err)
	require.Equal(t, mock.PNG(1), data)
}

func TestOpenAISteerJoinsTheTurnAndALateStreamSeesWhatItWaitsFor(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, id := api.host.Context(), api.idleSession()
	first := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: "weather"})
	until(t, first, "agent.session.requires_action")
	require.NoError(t, first.Close())

	stream := api.Sessions.Events.StreamStreaming(ctx, id)
	defer stream.Close()
	action := until(t, stream, "agent.session.requires_action")[0].Session.RequiredActions[0]
	require.JSONEq(t, action.RawJSON(), whole(api.Sessions.Get(ctx, id))(t).RequiredActions[0].RawJSON())
	require.EqualValues(t, "waiting", whole(api.Sessions.Turns.Get(ctx, id, action.TurnID))(t).Status)

	require.NoError(t, api.submit(id, messageEvent("and tomorrow?")+","+resultEvent(action, "null")))
	events := until(t, stream, "agent.session.idle")
	require.NotContains(t, eventTypes(events), "turn.created")
	items := api.items(id)
	requireStreamAgrees(t, events, items[3:])
	require.Equal(t, "re: and tomorrow?", items[len(items)-1].AsMessage().OutputText())
	require.Equal(t, action.TurnID, items[len(items)-1].TurnID)

	require.NoError(t, api.submit(id, resultEvent(action, "null")), "the same result again changes nothing")
	refusedWith(t, api.submit(id, resultEvent(action, `"rain"`)), http.StatusBadRequest, "Unknown pending tool call: "+action.CallID)
}

func TestOpenAITurnsThatAreCancelledOrFail(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, id := api.host.Context(), api.idleSession()
	stream := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: "forever"})
	events := until(t, stream, "agent.session.turn.output_text.delta")
	require.NoError(t, api.submit(id, `{"type": "agent.session.input.cancel"}`))
	events = append(events, drain(t, stream)...)
	require.Equal(t, []string{"turn.cancelled", "idle"}, eventTypes(events[len(events)-2:]))
	items := api.items(id)
	requireStreamAgrees(t, events, items)
	require.Equal(t, []string{"half a sen", "incomplete"}, []string{items[1].AsMessage().OutputText(), items[1].Status})

	events = drain(t, api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: "too long"}))
	require.Equal(t, []string{"error", "turn.failed", "idle"}, eventTypes(events[len(events)-3:]))
	require.EqualValues(t, "max_output_tokens", events[len(events)-2].Turn.Error.Code)

	// Arguments that don't fit the schema reach no handler.
	never := map[string]openai.AgentToolHandler{"get_weather": func(context.Context, map[string]any) (any, error) { panic("it was called") }}
	result, err := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: "call get_weather {}", ToolHandlers: never}).FinalResult()
	require.NoError(t, err)
	require.Contains(t, result.OutputText(), "city")
}

func TestOpenAIStreamWithdrawsTheTextOfAFailedAttempt(t *testing.T) {
	if testenv.Race {
		t.Skip("this test only drives the built binary")
	}
	t.Parallel()
	h, model := serve(t, mock.Options{})
	api := &agentsAPI{agentsSDK(h.URL, h.HTTP), t, h, model}
	stream := api.Sessions.Stream(h.Context(), api.idleSession(), openai.AgentSessionStreamParams{Input: "hello"}).WithResultCollection()
	call := model.Next()
	call.Text("half a sen")
	until(t, stream, "agent.session.turn.output_text.delta")
	call.Break()
	events := until(t, stream, "agent.session.turn.item.done")
	require.Equal(t, "incomplete", events[len(events)-1].Item.Status)
	model.Next().Reply("A whole sentence.")
	result, err := stream.FinalResult()
	require.NoError(t, err)
	require.Equal(t, "A whole sentence.", result.OutputText())
}

func TestOpenAITurnLastsUntilItsSubagentHasAnswered(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, params := api.host.Context(), sessionParams(t, "delegate")
	var calls atomic.Int32
	params.Agent.MultiAgent.Enabled = true
	params.ToolHandlers = map[string]openai.AgentToolHandler{"get_weather": func(ctx context.Context, arguments map[string]any) (any, error) {
		calls.Add(1)
		return weatherHandlers["get_weather"](ctx, arguments)
	}}
	stream := openai.BetaAgentSessionWithResultCollection(api.Sessions.NewStreaming(ctx, params))
	events := drain(t, stream)
	result, err := openai.BetaAgentSessionFinalResult(stream)
	require.NoError(t, err)
	require.Equal(t, "My helper says that it is sunny.", result.OutputText())
	require.EqualValues(t, 1, calls.Load())

	id := result.SessionID()
	items := api.items(id)
	require.Subset(t, itemTypes(items), []string{"create_subagent_call", "agent_message"})
	requireStreamAgrees(t, events, items)
	require.Len(t, drain(t, api.Sessions.Turns.ListAutoPaging(ctx, id, openai.BetaAgentSessionTurnListParams{})), 1)

	subagents := &api.Sessions.Subagents
	children := drain(t, subagents.ListAutoPaging(ctx, id, openai.BetaAgentSessionSubagentListParams{}))
	require.Len(t, children, 1)
	child := whole(subagents.Get(ctx, id, children[0].ID))(t)
	require.Equal(t, []string{"forecast", "weather"}, []string{child.Name, child.Instructions[0].Text})
	require.JSONEq(t, child.RawJSON(), events[slices.Index(eventTypes(events), "subagent.created")].Subagent.RawJSON())
	turns := drain(t, subagents.Turns.ListAutoPaging(ctx, id, child.ID, openai.BetaAgentSessionSubagentTurnListParams{}))
	require.Len(t, turns, 1)
	require.JSONEq(t, whole(subagents.Turns.Get(ctx, id, child.ID, turns[0].ID))(t).RawJSON(), events[slices.Index(eventTypes(events), "turn.completed")].Turn.RawJSON())
	items = drain(t, subagents.Items.ListAutoPaging(ctx, id, child.ID, openai.BetaAgentSessionSubagentItemListParams{Order: "asc"}))
	require.Equal(t, strings.Fields("agent_message reasoning message function_call function_call_output message"), itemTypes(items))
	requireStreamAgrees(t, events, items)
	require.Len(t, drain(t, subagents.Turns.Items.ListAutoPaging(ctx, id, child.ID, turns[0].ID, openai.BetaAgentSessionSubagentTurnItemListParams{})), len(items))

	_, err = subagents.Get(ctx, api.idleSession(), child.ID)
	refusedWith(t, err, http.StatusNotFound, "subagent")

	// A cancel ends the turn though only a subagent works.
	second := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: `call send_message {"subagent_id":"` + child.ID + `","message":"weather"}`})
	until(t, second, "agent.session.requires_action")
	waiting := whole(api.Sessions.Get(ctx, id))(t)
	require.Equal(t, child.ID, whole(api.Sessions.Turns.Get(ctx, id, waiting.RequiredActions[0].TurnID))(t).SubagentID)
	require.NoError(t, api.submit(id, `{"type": "agent.session.input.cancel"}`))
	events = drain(t, second)
	require.Equal(t, []string{"turn.cancelled", "idle"}, eventTypes(events[len(events)-2:]))
}

func TestOpenAIApprovalsOfMCPCalls(t *testing.T) {
	peer := servePeer(t, echoPeer(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}))
	api := serveAgentsAPI(t, peer+"\napprove = \"ask\"\n")
	awaitServers(api.host, "outside")
	ctx := api.host.Context()
	session := whole(api.Sessions.New(ctx, fromJSON[openai.BetaAgentSessionNewParams](t, `{"environment": {"type": "none"}, "agent": {"model": "main",
		"tools": [{"type": "mcp", "server_label": "outside", "transport": {"type": "http", "server_url": "troupe://outside"}}]}}`)))(t)
	for decision, status := range map[string]string{"approve": "completed", "deny": "failed"} {
		stream := api.Sessions.Stream(ctx, session.ID, openai.AgentSessionStreamParams{Input: `call outside__echo {"n":1}`})
		events := until(t, stream, "agent.session.requires_action")
		action := events[len(events)-1].Session.RequiredActions[0].AsMcpApprovalRequest()
		require.Equal(t, []string{"outside", "echo"}, []string{action.Request.ServerLabel, action.Request.Name})
		require.NoError(t, api.submit(session.ID, `{"type": "agent.session.input.mcp_approval_request_result", "request_id": "`+action.RequestID+`",
			"response": {"type": "mcp_tool_call", "decision": "`+decision+`"}}`))
		events = append(events, drain(t, stream)...)
		items := drain(t, api.Sessions.Turns.Items.ListAutoPaging(ctx, session.ID, action.TurnID, openai.BetaAgentSessionTurnItemListParams{}))
		requireStreamAgrees(t, events, items)
		require.Equal(t, []string{"mcp_call", status}, []string{items[1].Type, items[1].Status})
	}
}

func TestOpenAIShowsAndAnswersASessionOfTheNativeAPI(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx := api.host.Context()
	native := api.host.NewSession(messages.CreateRequest{System: "Be brief.", Metadata: json.RawMessage(`{"n": 1}`)})
	native.Ask(harness.Text(`call ask_user_question {"question":"Which city?"}`))
	session := whole(api.Sessions.Get(ctx, native.ID))(t)
	require.Equal(t, []any{"Be brief.", map[string]string{"n": "1"}}, []any{session.Agent.Instructions, session.Metadata})
	refusedWith(t, api.submit(native.ID, resultEvent(session.RequiredActions[0], `[]`)), http.StatusBadRequest, "one text")
	require.NoError(t, api.submit(native.ID, resultEvent(session.RequiredActions[0], `[{"type": "input_text", "text": "Oslo"}]`)))
	require.Contains(t, native.AwaitIdle().LastRun.Text, "Oslo")

	fork, err := api.host.Fork(ctx, native.ID, messages.ForkRequest{})
	require.NoError(t, err)
	api.host.Session(fork.ID).Ask(harness.Text("again"))
	for _, order := range []openai.BetaAgentSessionTurnListParamsOrder{"asc", "desc"} {
		turns := drain(t, api.Sessions.Turns.ListAutoPaging(ctx, fork.ID, openai.BetaAgentSessionTurnListParams{Order: order, Limit: openai.Int(1)}))
		require.Len(t, turns, 2)
		require.Equal(t, []openai.TurnStatus{"completed", "completed"}, []openai.TurnStatus{turns[0].Status, turns[1].Status})
	}
}

func TestOpenAIItemsLeaveOutWhatWasRewound(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, id := api.host.Context(), api.idleSession()
	for _, input := range []string{"weather", "two"} {
		_, err := api.Sessions.Stream(ctx, id, openai.AgentSessionStreamParams{Input: input, ToolHandlers: weatherHandlers}).FinalResult()
		require.NoError(t, err)
	}
	before := idsOf(api.items(id))
	page, err := api.host.Messages(ctx, id, messages.ConversationRequest{})
	require.NoError(t, err)
	// The second turn goes, and then the first one's answer.
	for _, message := range []messages.Message{page.Messages[3], page.Messages[2]} {
		_, err = api.host.Rewind(ctx, id, messages.RewindRequest{MessageID: message.ID})
		require.NoError(t, err)
	}
	fork, err := api.host.Fork(ctx, id, messages.ForkRequest{})
	require.NoError(t, err)

	left := api.items(id)
	require.Equal(t, before[:len(before)-3], idsOf(left))
	require.Len(t, api.items(fork.ID), len(left))
	for _, item := range left {
		require.NotContains(t, item.RawJSON(), "final_answer")
	}
	require.Len(t, drain(t, api.Sessions.Turns.ListAutoPaging(ctx, id, openai.BetaAgentSessionTurnListParams{})), 2)
}
