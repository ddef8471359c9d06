package tests

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestAFreshTimerStartsASessionWithItsImageAfterAKill(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession(messages.CreateRequest{System: "Be brief.", ExternalID: "template"})
	request := messages.TimerRequest{RPCID: "once", At: time.Now().Add(time.Second), Fresh: true, Content: []messages.Part{harness.Image(mock.PNG(1)), harness.Text("look")}}
	timer, err := h.SetTimer(t.Context(), s.ID, request)
	require.NoError(t, err)
	h.Crash()
	repeat, err := h.SetTimer(t.Context(), s.ID, request)
	require.NoError(t, err)
	require.Equal(t, timer, repeat)

	call := model.Next()
	require.Equal(t, [][]byte{mock.PNG(1)}, imageData(call.Images()))
	fresh := h.Session(harness.Await[*messages.TimerFired](s).SessionID)
	require.Equal(t, "Be brief.", harness.Await[*messages.SessionCreated](fresh).System)
	require.Equal(t, messages.FromTimer, harness.Await[*messages.UserMessage](fresh).Source)
	require.Empty(t, fresh.View().ParentID)
	require.Empty(t, s.View().Timers)
	require.Empty(t, harness.Logged[*messages.TurnStarted](s))
	harness.Refused(t, h.RemoveTimer(t.Context(), s.ID, timer.TimerID), http.StatusNotFound, messages.TimerNotFound)
}

func TestASessionHasAtMostAHundredTimers(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, mock.Options{})
	s := h.NewSession()
	request := messages.TimerRequest{At: time.Now().Add(time.Hour), Content: texts(strings.Repeat("a", 3<<20))}
	set := func() error { _, err := h.SetTimer(t.Context(), s.ID, request); return err }
	require.NoError(t, set())
	harness.Refused(t, set(), http.StatusRequestEntityTooLarge, messages.RequestTooLarge)
	request.Content = texts("small")
	for range 99 {
		require.NoError(t, set())
	}
	harness.Refused(t, set(), http.StatusConflict, messages.RequestConflict)
	require.NoError(t, h.RemoveTimer(t.Context(), s.ID, s.View().Timers[0].TimerID))
	require.NoError(t, set())
}

func TestAStopReachesAChildThatSleeps(t *testing.T) {
	t.Parallel()
	h, agents := serveCast(t, "[sessions]", `passivate_after = "1ms"`)
	s := h.NewSession(messages.CreateRequest{AllowedTools: &[]string{"subagent", "set_timer"}})
	s.Queue("root")
	agents.delegate("root", "child")
	call := agents.next("child")
	call.Tool("set_timer", `{"after":"1h","note":"look again"}`)
	call.Finish()
	agents.next("child").Reply("asleep")
	agents.next("root").Reply("noted")
	harness.Await[*messages.RunEnded](s)
	child := childrenOf(t, s)[0]
	require.Len(t, child.View().Timers, 1)

	s.Cancel(messages.CancelRequest{Descendants: true})
	harness.Await[*messages.TimerRemoved](child)
}

func TestAQuestionTimesOutThroughAKill(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, mock.Options{Handler: func(call *mock.Call) {
		if call.LastText() == "ask" {
			call.Tool("ask_user_question", `{"question":"which?"}`)
		} else {
			call.Text("going on")
		}
	}})
	s := h.NewSession(messages.CreateRequest{QuestionTimeoutSeconds: 1})
	s.Queue("ask")
	require.NotZero(t, harness.Await[*messages.QuestionAsked](s).ExpiresAt)
	h.Crash()
	require.Equal(t, messages.ToolTimedOut, harness.Await[*messages.ToolResult](s).Code)
	require.Equal(t, "going on", harness.Await[*messages.RunEnded](s).Text)
}

func TestAnAgentGivesItsSessionsTimersAndTimeOuts(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{}, "[agents.watcher]", `allowed_tools = ["set_timer", "ask_user_question"]`, "question_timeout_seconds = 3600")
	s := h.NewSession(messages.CreateRequest{Agent: "watcher"})
	_, err := h.SetTimer(t.Context(), s.ID, messages.TimerRequest{At: time.Now(), Fresh: true, Content: texts("watch")})
	require.NoError(t, err)
	call := model.Next()
	call.Tool("set_timer", `{"after":"1h","note":"look again"}`)
	call.Tool("ask_user_question", `{"question":"which?"}`)
	call.Finish()
	fresh := h.Session(harness.Await[*messages.TimerFired](s).SessionID)
	require.NotZero(t, harness.Await[*messages.QuestionAsked](fresh).ExpiresAt)
	view := fresh.View()
	require.Equal(t, "watcher", view.Agent.Name)
	require.Len(t, view.Timers, 1)
}

func TestTimersFromTheCommandLine(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, parrot)
	s := h.NewSession()
	id := strings.TrimSpace(startCLI(t, h, "timers", "add", "-s", s.ID, "--cron", "0 9 29 2 *", "--timezone", "Europe/Paris", "--fresh", "report").exits(0).out.String())
	require.Regexp(t, id+` +\S+ +0 9 29 2 \* Europe/Paris \(fresh\) +report\n$`, startCLI(t, h, "timers", "list", s.ID).exits(0).out.String())
	startCLI(t, h, "timers", "remove", id).exits(0)
	startCLI(t, h, "timers", "list", s.ID).exits(0, "no timers")
	startCLI(t, h, "timers", "add", "--cron", "@daily", "--timezone", "Paris", "report").exits(1, `the timezone "Paris"`)
	startCLI(t, h, "timers", "add", "-s", s.ID, "--after", "1ms", "soon").exits(0)
	require.Equal(t, "re: soon", harness.Await[*messages.RunEnded](s).Text)
}
