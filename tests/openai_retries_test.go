package tests

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
)

// killHeader marks a request whose first try the host is not to survive.
const killHeader = "X-Test-Kill"

// killingProxy passes requests on. At a marked one it kills the host at the worst moment,
// when the request has been committed and its caller has not heard, and starts it again.
func killingProxy(t *testing.T, h *harness.Host) (address string, kills *atomic.Int32) {
	if harness.Clustered() {
		t.Skip("this test restarts one process")
	}
	proxy, kills := h.Proxy(), new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(killHeader) == "" || r.Header.Get("X-Stainless-Retry-Count") != "0" {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		h.Crash()
		kills.Add(1)
		// A connection that broke after some of its answer is one that net/http leaves to the SDK.
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = connection.Write([]byte("HTTP"))
			_ = connection.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, kills
}

// heardOnce waits for a number of runs, and requires the session to have been given exactly some messages.
func heardOnce(t *testing.T, session *harness.Session, runs int, want ...string) {
	t.Helper()
	harness.Await(session, func(end *messages.RunEnded) bool { return end.Run == runs })
	var heard []string
	for _, item := range harness.Logged[*messages.InboxAdded](session) {
		heard = append(heard, messages.TextOf(item.Content))
	}
	require.Equal(t, want, heard)
}

func TestOpenAIRetryWithAKeyAfterAKillGetsTheFirstAnswer(t *testing.T) {
	api := serveAgentsAPI(t)
	address, kills := killingProxy(t, api.host)
	api.BetaAgentService = agentsSDK(address, api.host.HTTP)
	ctx := api.host.Context()
	keyed := func(key string) []option.RequestOption {
		return []option.RequestOption{option.WithHeader(killHeader, "1"), option.WithHeader("Idempotency-Key", key)}
	}
	params := sessionParams(t, "weather")
	id := whole(api.Sessions.New(ctx, params, keyed("a")...))(t).ID
	session := api.host.Session(id)
	harness.Await[*messages.QuestionAsked](session)
	action := whole(api.Sessions.Get(ctx, id))(t).RequiredActions[0]
	require.NoError(t, api.submit(id, resultEvent(action, `"sunny"`)+","+messageEvent("thanks"), keyed("b")...))
	require.NoError(t, api.submit(id, messageEvent("thanks"), option.WithHeader("Idempotency-Key", "c")), "an equal message under another key is another message")

	require.EqualValues(t, 2, kills.Load())
	heardOnce(t, session, 1, "weather", "thanks", "thanks")
	require.Len(t, harness.Logged[*messages.ToolResult](session), 1)
	params.Input.OfString = openai.String("something else")
	_, err := api.Sessions.New(ctx, params, option.WithHeader("Idempotency-Key", "a"))
	refusedWith(t, err, http.StatusConflict, "Idempotency-Key was already used")
	refusedWith(t, api.submit(id, messageEvent("other"), option.WithHeader("Idempotency-Key", "c")), http.StatusConflict, "Idempotency-Key was already used")
	require.Equal(t, []string{id}, idsOf(drain(t, api.Sessions.ListAutoPaging(ctx, openai.BetaAgentSessionListParams{}))))
}

func TestOpenAIRetryWithoutAKeyAfterAKillIsRefused(t *testing.T) {
	api := serveAgentsAPI(t)
	address, _ := killingProxy(t, api.host)
	api.BetaAgentService = agentsSDK(address, api.host.HTTP)
	ctx, kill := api.host.Context(), option.WithHeader(killHeader, "1")
	_, err := api.Sessions.New(ctx, sessionParams(t, "one"), kill)
	made := idsOf(drain(t, api.Sessions.ListAutoPaging(ctx, openai.BetaAgentSessionListParams{})))
	require.Len(t, made, 1)
	refusedWith(t, err, http.StatusConflict, made[0])
	session := api.host.Session(made[0])
	heardOnce(t, session, 1, "one")
	refusedWith(t, api.submit(session.ID, messageEvent("two"), kill), http.StatusConflict, "Idempotency-Key")
	heardOnce(t, session, 2, "one", "two")

	// A retry whose first try never arrived is carried out, and so is a request that is sent twice on purpose.
	retry := option.WithHeader("X-Stainless-Retry-Count", "1")
	require.NoError(t, api.submit(session.ID, messageEvent("three"), retry))
	require.NoError(t, api.submit(session.ID, messageEvent("three")))
	heardOnce(t, session, 3, "one", "two", "three", "three")
	whole(api.Sessions.New(ctx, sessionParams(t, "other"), retry))(t)
	require.NotEqual(t, session.ID, whole(api.Sessions.New(ctx, sessionParams(t, "one")))(t).ID)

	// Requests for empty sessions are all alike, so a session that is in use stands in no retry's way.
	empty := api.idleSession()
	_, err = api.Sessions.New(ctx, sessionParams(t, ""), retry)
	refusedWith(t, err, http.StatusConflict, empty)
	require.NoError(t, api.submit(empty, messageEvent("mine")))
	require.NotEqual(t, empty, whole(api.Sessions.New(ctx, sessionParams(t, ""), retry))(t).ID)
}

func TestOpenAIRetriesMakeNoSecondAgentOrAutomation(t *testing.T) {
	api := serveAgentsAPI(t)
	ctx, key, retry := api.host.Context(), option.WithHeader("Idempotency-Key", "a"), option.WithHeader("X-Stainless-Retry-Count", "1")
	agent := openai.BetaAgentNewParams{Model: "main"}
	id := whole(api.New(ctx, agent, key))(t).ID
	require.Equal(t, id, whole(api.New(ctx, agent, key, retry))(t).ID)
	_, err := api.New(ctx, agent, retry)
	refusedWith(t, err, http.StatusConflict, id)

	automation := fromJSON[openai.BetaAgentAutomationNewParams](t, `{"type": "periodic", "name": "Leap day", "expression": "0 7 29 2 *", "timezone": "UTC",
		"target": {"type": "new_session", "agent_id": "`+id+`", "environment": {"type": "none"}, "input": [{"role": "user", "content": [{"type": "input_text", "text": "go"}]}]}}`)
	id = whole(api.Automations.New(ctx, automation, key))(t).ID
	require.Equal(t, id, whole(api.Automations.New(ctx, automation, key, retry))(t).ID)
	_, err = api.Automations.New(ctx, automation, retry)
	refusedWith(t, err, http.StatusConflict, id)
}
