package tests

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
	"troupe/tests/mock/llamatest"
)

const smallWindow = "context_window = 8000"

func asksForSummary(request *mock.Request) bool {
	return strings.HasPrefix(request.System, "You summarise")
}

func succeed(t testing.TB, done messages.CommandDone) {
	t.Helper()
	require.Equal(t, messages.CommandSuccess, done.Kind, done.Text)
}

func TestPlanTakesImagesOrRefusesThem(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	succeed(t, s.Run("/plan", harness.Upload(mock.PNG(1)), harness.Upload(mock.PNG(2))))
	call := server.Next()
	require.Equal(t, [][]byte{mock.PNG(1), mock.PNG(2)}, imageData(call.Images()))
	require.Len(t, call.UserTexts(), 1, "only the host tells of the mode")

	// During a turn, an exit that was taken would be pending.
	done := s.Run("/plan off", harness.Upload(mock.PNG(3)))
	require.Equal(t, messages.CommandError, done.Kind)
	require.Equal(t, messages.CommandTakesNoImages, done.Reason)
	require.Equal(t, messages.Plan{Active: true}, s.View().Plan)

	h.Crash()
	call = server.Next()
	require.Contains(t, call.UserTexts()[0], "You are in plan mode")
	succeed(t, s.Run("/plan off"))
	require.Equal(t, messages.Plan{Active: true, Pending: true}, s.View().Plan)
	call.Reply("planned")
	require.Equal(t, messages.Plan{}, s.AwaitIdle().Plan)
}

func TestGoalKeepsItsPhotosThroughAKillAndACompaction(t *testing.T) {
	t.Parallel()
	const reference = "Reference images for the goal objective."
	h, server := serve(t, mock.Options{ContextWindow: 8000}, smallWindow)
	s := h.NewSession()
	photos := [][]byte{mock.PNG(4), mock.PNG(2), mock.PNG(3), mock.PNG(1)}
	var uploads []messages.Upload
	for _, photo := range photos {
		uploads = append(uploads, harness.Upload(photo))
	}
	succeed(t, s.Run("/goal rebuild the cathedral", uploads...))
	first := server.Next()
	require.Equal(t, photos, imageData(first.Images()))
	require.Contains(t, first.LastText(), "rebuild the cathedral")
	h.Crash()

	call := server.Next()
	for ; !asksForSummary(call.Request); call = server.Next() {
		// Rounds that use no tool would block the goal.
		if call.Last().Role != messages.RoleTool {
			call.Tool("list_agents", "{}")
		}
		call.Reply(strings.Repeat("stone ", 300))
	}
	h.Crash()
	for call = server.Next(); asksForSummary(call.Request); call = server.Next() {
		call.Reply("The walls are up.")
	}
	call.Tool("update_goal", `{"action":"complete"}`)
	call.Finish()
	last := server.Next()
	last.Reply("It stands.")

	require.Equal(t, messages.GoalComplete, s.AwaitIdle().Goal.Phase)
	require.Equal(t, photos, imageData(last.Images()))
	require.Contains(t, string(last.Body), "The walls are up.")
	require.Equal(t, 1, strings.Count(string(last.Body), reference))
	require.Len(t, slices.DeleteFunc(harness.Logged[*messages.UserMessage](s), func(m *messages.UserMessage) bool {
		return !strings.HasPrefix(messages.TextOf(m.Content), reference)
	}), 1)
}

func TestGoalWhoseModelAlwaysFailsIsBlocked(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{Handler: func(call *mock.Call) { call.Fail(http.StatusUnauthorized, "bad key") }})
	s := h.NewSession()
	succeed(t, s.Run("/goal rebuild the cathedral"))
	goal := s.AwaitIdle().Goal
	require.Equal(t, messages.GoalBlocked, goal.Phase)
	require.Contains(t, goal.BlockedReason, "bad key")

	h.Crash()
	require.Contains(t, s.Run("/goal").Text, "blocked")
	require.Equal(t, messages.Idle, s.View().Status)
	require.Equal(t, 1, server.Count())
}

func TestPlanReviewCanBeAnsweredAfterAKill(t *testing.T) {
	t.Parallel()
	h, server := serve(t, obedient)
	s := h.NewSession()
	succeed(t, s.Run(`/plan exit_plan_mode {"plan":"1. tiles"}`))
	question := harness.Await[*messages.QuestionAsked](s)

	h.Crash()
	require.Equal(t, []messages.Question{messages.Question(*question)}, s.View().Questions)
	require.Equal(t, messages.AskPlanReview, question.Kind)
	s.Answer(question.QuestionID, messages.AnswerRequest{Approve: new(true)})
	require.False(t, s.AwaitIdle().Plan.Active)
	require.Equal(t, 2, server.Count())
	require.Contains(t, server.Requests()[1].Results()[0].Text(), "approved")
}

func TestLongSessionNeverFailsATurn(t *testing.T) {
	t.Parallel()
	turns := 2000
	if testenv.Race {
		turns = 150
	}
	h, _ := serve(t, mock.Options{ContextWindow: 8000, Forget: true, Handler: func(call *mock.Call) {
		call.Text(strings.Repeat("reply ", 1+call.N*37%100))
	}}, smallWindow)
	s := h.NewSession()
	for i := range turns {
		answer := s.Ask(harness.Text(strings.Repeat("word ", 1+i*53%300)))
		require.Equal(t, messages.EndCompleted, answer.Reason, "turn %d: %v", i+1, answer.Error)
	}
	compactions := harness.Logged[*messages.CompactionEnded](s)
	require.Greater(t, len(compactions), turns/50)
	require.Empty(t, harness.Logged[*messages.StepRetried](s), "a request overflowed")
	t.Logf("%d turns, %d compactions", turns, len(compactions))
}

func TestBadSummariserLosesNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		summarise func(*mock.Call)
		// overflows says that the session goes on until its context is full.
		overflows bool
	}{
		"fails": {func(call *mock.Call) { call.Fail(http.StatusBadRequest, "no") }, true},
		"blank": {func(call *mock.Call) { call.Text(" \n") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mended atomic.Bool
			h, server := serve(t, mock.Options{ContextWindow: 8000, Handler: func(call *mock.Call) {
				if asksForSummary(call.Request) && !mended.Load() {
					test.summarise(call)
				} else {
					call.Text("noted")
				}
			}}, smallWindow)
			s := h.NewSession()
			var sent []string
			for test.overflows || len(harness.Logged[*messages.CompactionEnded](s)) < 2 {
				sent = append(sent, fmt.Sprintf("fact %d %s", len(sent), strings.Repeat("x", 1500)))
				if failure := s.Ask(harness.Text(sent[len(sent)-1])).Error; failure != nil {
					require.True(t, test.overflows, failure)
					require.Contains(t, failure.Message, "the context is full, and summarising it failed")
					break
				}
				require.Equal(t, sent, server.Requests()[server.Count()-1].UserTexts())
			}
			mended.Store(true)
			from := server.Count()
			succeed(t, s.Run("/compact"))
			s.Ask(harness.Text("and now?"))
			var read strings.Builder
			for _, request := range server.Requests()[from:] {
				read.Write(request.Body)
			}
			for i := range sent {
				require.Contains(t, read.String(), fmt.Sprintf("fact %d ", i), "it is neither summarised nor kept")
			}
		})
	}
}

func TestMessageLargerThanTheWindowFailsOnlyItsTurn(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"known window": smallWindow, "unknown window": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := serve(t, mock.Options{ContextWindow: 8000, Handler: func(call *mock.Call) { call.Text("ok") }}, config)
			checkOversizedMessage(t, h.NewSession(), 50_000)
		})
	}
}

func checkOversizedMessage(t *testing.T, s *harness.Session, size int) {
	answer := s.Ask(harness.Text(strings.Repeat("x", size)))
	require.Equal(t, messages.EndError, answer.Reason)
	require.Equal(t, messages.FailureOverflow, answer.Error.Kind)
	require.Contains(t, answer.Error.Message, "the message is too large for the model")
	require.Nil(t, s.Ask(harness.Text("a small one")).Error)
}

// The config names no window, so only the server's own refusal can start a compaction.
func TestOverflowOnLlamaServer(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `default_model = "tiny"`, llamatest.Start(t, 1, 2048).TOML("tiny", mock.OpenAI),
		// Left alone, the random model never ends a reply, and a summary that is cut off replaces nothing.
		"[models.tiny.extra_body]", `grammar = "root ::= [a-z]{16}"`)
	s := h.NewSession(messages.CreateRequest{AllowedTools: &[]string{}})
	for i := range 8 {
		require.Nil(t, s.Ask(harness.Text(strings.Repeat("word ", 60))).Error, "turn %d", i+1)
	}
	started := harness.Logged[*messages.CompactionStarted](s)
	require.NotEmpty(t, started)
	require.Equal(t, "overflow", started[0].Trigger)
	checkOversizedMessage(t, s, 10_000)
}

// BenchmarkCommands times a command on a new session and on one of 100,000 events,
// alternately so that both meet the same noise. The model is echo, whose window has
// 128,000 tokens. A live session is in memory; a cold one is woken by the command.
func BenchmarkCommands(b *testing.B) {
	const events = 100_000
	const sessionsLive = "troupe_sessions_live"
	h := harness.Start(b)
	long := h.NewSession()
	request := messages.PromptRequest{Content: []messages.Part{harness.Text(strings.Repeat("an ordinary message ", 10))}}
	for long.AwaitIdle().Seq < events {
		var senders errgroup.Group
		for range 100 {
			senders.Go(func() error {
				_, err := h.Prompt(b.Context(), long.ID, request)
				return err
			})
		}
		require.NoError(b, senders.Wait())
	}

	compare := func(name string, prepare func()) {
		for _, lines := range [][]string{{"/goal"}, {"/plan", "/plan off"}, {"/model", "/model echo"}} {
			b.Run(name+lines[0], func(b *testing.B) {
				var times [2][]time.Duration
				for i := 0; b.Loop(); i++ {
					for j, s := range []*harness.Session{h.NewSession(), long} {
						prepare()
						start := time.Now()
						succeed(b, s.Run(lines[i%len(lines)]))
						times[j] = append(times[j], time.Since(start))
					}
				}
				fresh, old := medianTime(times[0]), medianTime(times[1])
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(fresh.Seconds()*1000, "new-ms")
				b.ReportMetric(old.Seconds()*1000, "long-ms")
				b.ReportMetric(float64(old)/float64(fresh), "long/new")
			})
		}
	}
	compare("live", func() {})
	h.Stop()
	require.NoError(b, os.WriteFile(h.ConfigFile, []byte(`sessions.passivate_after = "1ms"`), 0o600))
	h.Start()
	compare("cold", func() { h.AwaitMetric(sessionsLive, 0) })
}

func medianTime(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
