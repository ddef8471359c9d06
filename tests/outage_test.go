package tests

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// quickRetries begins a [sessions] table.
const quickRetries = "[sessions]\nretry_delay = '10ms'"

// unreliable is a model service that repeats what it is told, unless it is away.
type unreliable struct {
	*mock.Server
	// away, unless nil, fails a call.
	away atomic.Pointer[func(*mock.Call)]
}

func newUnreliable(t *testing.T, options mock.Options) *unreliable {
	u := &unreliable{}
	options.Probes, options.Handler = true, func(call *mock.Call) {
		if fail := u.away.Load(); fail != nil {
			(*fail)(call)
		} else {
			call.Text("re: ", call.LastText())
		}
	}
	u.Server = mock.New(t, options)
	return u
}

func (u *unreliable) leave(fail func(*mock.Call)) { u.away.Store(&fail) }
func (u *unreliable) comeBack()                   { u.away.Store(nil) }

func overloaded(call *mock.Call) { call.Fail(http.StatusServiceUnavailable, "away") }

func awaitWaiting(s *harness.Session) *messages.StepRetried {
	return harness.Await(s, func(retry *messages.StepRetried) bool { return retry.WaitsFor != nil })
}

func replyTexts(s *harness.Session) (texts []string) {
	for _, reply := range harness.Logged[*messages.AssistantMessage](s) {
		texts = append(texts, messages.TextOf(reply.Content))
	}
	return texts
}

// eachAPI runs a test once for each of the model APIs.
func eachAPI(t *testing.T, test func(t *testing.T, api mock.API)) {
	for _, api := range mock.APIs {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			test(t, api)
		})
	}
}

func TestTurnsWaitOutAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, api mock.API) {
		model := newUnreliable(t, mock.Options{})
		h := harness.Start(t, model.TOML("main", api), quickRetries)
		for name, fail := range map[string]func(*mock.Call){
			"503":    overloaded,
			"429":    func(call *mock.Call) { call.FailRetryAfter(http.StatusTooManyRequests, time.Second) },
			"broken": func(call *mock.Call) { call.Text("half"); call.Break() },
		} {
			model.leave(fail)
			s, goal := h.NewSession(), h.NewSession()
			s.Queue("one")
			s.Queue("two")
			goal.Run("/goal build it")
			require.Equal(t, []string{"main"}, awaitWaiting(s).WaitsFor, name)
			awaitWaiting(goal)
			if name == "503" {
				h.Crash()
			}
			view := s.View()
			require.Equal(t, messages.Running, view.Status, name)
			require.NotNil(t, view.Retry, name)
			require.Equal(t, messages.GoalActive, goal.View().Goal.Phase, name)
			goal.Run("/goal pause")

			model.comeBack()
			require.Nil(t, s.AwaitIdle().Retry, name)
			require.Equal(t, []string{"re: one", "re: two"}, replyTexts(s), name)
			goal.AwaitIdle()
			require.Len(t, replyTexts(goal), 1, name)
		}
		h.AwaitMetric(`troupe_model_waiting_turns{model="main"}`, 0)
	})
}

func TestACallerCanEndAWait(t *testing.T) {
	t.Parallel()
	main, other := newUnreliable(t, mock.Options{}), newUnreliable(t, mock.Options{})
	h := harness.Start(t, main.TOML("main", mock.OpenAI), other.TOML("other", mock.Anthropic))
	main.leave(func(call *mock.Call) { call.FailRetryAfter(http.StatusTooManyRequests, time.Hour) })
	retried, patched, switched := h.NewSession(), h.NewSession(), h.NewSession()
	for _, s := range []*harness.Session{retried, patched, switched} {
		s.Queue("hello")
		harness.Await[*messages.StepRetried](s)
		require.WithinDuration(t, time.Now().Add(time.Hour), s.View().Retry.NextAt, time.Minute)
	}
	_, err := h.Update(h.Context(), patched.ID, messages.UpdateRequest{Model: new("other")})
	require.NoError(t, err)
	switched.Run("/model other")
	require.Equal(t, "other", harness.Await[*messages.AssistantMessage](patched).Model)
	require.Equal(t, "other", harness.Await[*messages.AssistantMessage](switched).Model)

	main.leave(func(call *mock.Call) { call.Fail(http.StatusUnauthorized, "wrong key") })
	retry := func(rpcID string) error {
		_, err := h.Retry(h.Context(), retried.ID, messages.RetryRequest{RPCID: rpcID})
		return err
	}
	require.NoError(t, retry("first"))
	require.Equal(t, messages.FailureAuth, harness.Await[*messages.TurnEnded](retried).Error.Kind)
	require.Equal(t, 4, main.Count(), "a wrong key fails at once")

	main.comeBack()
	require.NoError(t, retry("second"))
	retried.AwaitIdle()
	require.Equal(t, []string{"re: hello"}, replyTexts(retried))
	require.NoError(t, retry("second"))
	harness.Refused(t, retry("third"), http.StatusConflict, messages.RequestConflict)
}

func TestAFallbackTakesTheStepsThatItCanTakeWhole(t *testing.T) {
	t.Parallel()
	main, backup := newUnreliable(t, mock.Options{}), newUnreliable(t, mock.Options{})
	h := harness.Start(t, main.TOML("main", mock.Anthropic), `fallback = ["backup"]`, backup.TOML("backup", mock.Responses), "images = false", quickRetries)
	main.leave(overloaded)
	plain, pictured := h.NewSession(), h.NewSession()
	require.Equal(t, "re: hello", plain.Ask(harness.Text("hello")).Text)
	pictured.Send(messages.Queue, harness.Image(mock.PNG(1)), harness.Text("look"))
	require.Equal(t, []string{"main"}, awaitWaiting(pictured).WaitsFor)

	backup.leave(overloaded)
	plain.Queue("again")
	require.Equal(t, []string{"main", "backup"}, awaitWaiting(plain).WaitsFor)
	backup.comeBack()
	require.Equal(t, "backup", harness.Await[*messages.AssistantMessage](plain).Model)

	main.comeBack()
	require.Equal(t, "main", harness.Await[*messages.AssistantMessage](pictured).Model)
	require.Empty(t, harness.Logged[*messages.ImagesOmitted](pictured))
}

func TestATurnFailsAfterRetryFor(t *testing.T) {
	t.Parallel()
	model := newUnreliable(t, mock.Options{})
	model.leave(overloaded)
	h := harness.Start(t, model.TOML("main", mock.OpenAI), quickRetries, "retry_for = '1s'")
	require.Equal(t, messages.FailureOverloaded, h.NewSession().Ask(harness.Text("hello")).Error.Kind)
}

func TestPromptSaysWhatItWaitsForAndTakesATimeLimit(t *testing.T) {
	t.Parallel()
	model := newUnreliable(t, mock.Options{})
	model.leave(overloaded)
	h := harness.Start(t, model.TOML("main", mock.OpenAI), quickRetries)
	s := h.NewSession()
	s.Queue("first")
	awaitWaiting(s)
	prompt := h.CLI("prompt", "--data", h.Dir, "--session", s.ID, "--timeout", "100ms", "second")
	output, _ := prompt.CombinedOutput()
	require.Equal(t, 124, prompt.ProcessState.ExitCode(), "%s", output)
	require.Contains(t, string(output), "waiting for its model: the model's service answered 503: away")

	model.comeBack()
	s.AwaitIdle()
	require.Equal(t, []string{"re: first", "re: second"}, replyTexts(s))
}

// Each rule is refused in words that the host does not know.
func TestNoRefusalWedgesASession(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, api mock.API) {
		var rule atomic.Pointer[func(*mock.Call) bool]
		model := mock.New(t, mock.Options{Probes: true, Handler: func(call *mock.Call) {
			if !(*rule.Load())(call) {
				call.Text("ok")
			}
		}})
		h := harness.Start(t, model.TOML("main", api), quickRetries)
		refuse := func(status int, refuses func(*mock.Call) bool) *harness.Session {
			rule.Store(new(func(call *mock.Call) bool {
				refused := refuses(call)
				if refused {
					call.Fail(status, "zut alors")
				}
				return refused
			}))
			return h.NewSession()
		}

		for _, status := range []int{400, 403, 500} {
			s := refuse(status, func(call *mock.Call) bool { return strings.Contains(string(call.Body), "forbidden") })
			require.Nil(t, s.Ask(harness.Text("innocent")).Error)
			require.Contains(t, s.Ask(harness.Text("forbidden")).Error.Message, "zut alors")
			require.Nil(t, s.Ask(harness.Text("plain")).Error, status)
			require.Len(t, harness.Logged[*messages.MessageOmitted](s), 1)
			require.Equal(t, messages.CommandSuccess, s.Run("/compact").Kind)
		}

		s := refuse(400, func(call *mock.Call) bool { return len(call.Body) > 60_000 })
		for i := range 12 {
			require.Nil(t, s.Ask(harness.Text(fmt.Sprint(i, strings.Repeat(" word", 2000)))).Error)
		}
		require.NotEmpty(t, harness.Logged[*messages.CompactionEnded](s))
		require.Empty(t, harness.Logged[*messages.MessageOmitted](s))

		s = refuse(400, func(call *mock.Call) bool {
			return slices.ContainsFunc(call.Images(), func(image mock.Image) bool { return bytes.Equal(image.Data, mock.PNG(2)) })
		})
		require.Nil(t, s.Ask(harness.Image(mock.PNG(1)), harness.Image(mock.PNG(2)), harness.Text("look")).Error)
		require.Equal(t, []string{imageID(mock.PNG(2))}, harness.Logged[*messages.ImagesOmitted](s)[0].AttachmentIDs)

		s = refuse(422, func(call *mock.Call) bool { return slices.Contains(call.ToolNames(), "create_goal") })
		require.Nil(t, s.Ask(harness.Text("hello")).Error)
		require.Equal(t, "create_goal", harness.Logged[*messages.ToolOmitted](s)[0].Name)

		var failures atomic.Int32
		s = refuse(500, func(call *mock.Call) bool { return len(call.Images()) > 0 && failures.Add(1) <= 6 })
		require.Nil(t, s.Ask(harness.Image(mock.PNG(1)), harness.Text("look")).Error)
		require.Empty(t, harness.Logged[*messages.ImagesOmitted](s), "six failures by chance cost no image")
	})
}

func TestEveryAttemptIsCountedAndEveryLoopBounded(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, api mock.API) {
		model := mock.New(t, mock.Options{})
		s := harness.Start(t, model.TOML("main", api), quickRetries).NewSession()
		s.Queue("hello")
		empty := model.Next()
		empty.Usage(messages.Usage{InputTokens: 120_000})
		empty.Finish()
		broken := model.Next()
		broken.Text(strings.Repeat("word", 1000))
		broken.Break()
		partial := model.Next()
		partial.Usage(messages.Usage{OutputTokens: 7})
		partial.Tool("get_goal", "{}")
		partial.Finish()
		model.Next().Finish()
		model.Next().Finish()
		require.Equal(t, messages.EndCompleted, harness.Await[*messages.TurnEnded](s).Reason, "twice nothing after a result is an answer")
		added := harness.Logged[*messages.UsageAdded](s)
		require.EqualValues(t, 120_000, added[0].Usage.InputTokens)
		require.Positive(t, added[1].Usage.InputTokens)
		require.Positive(t, harness.Logged[*messages.AssistantMessage](s)[0].Usage.InputTokens)
		require.Greater(t, s.View().Usage.InputTokens, int64(120_000))

		s.Queue("control characters")
		model.Next().Reply(slices.Repeat([]string{strings.Repeat("\x01", 1<<19)}, 12)...)
		require.Equal(t, messages.FailureReplyTooLarge, harness.Await[*messages.TurnEnded](s).Error.Kind)
		s.Queue("plain")
		model.Next().Reply("fine")
		require.Nil(t, harness.Await[*messages.TurnEnded](s).Error)
	})
}

func TestCallsUnderWayCountTowardsTheBudget(t *testing.T) {
	t.Parallel()
	const children, budget, cost = 300, 20_000, 5000
	h, model := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		if call.LastText() == "begin" {
			for range children {
				call.Tool("subagent", `{"description":"d","prompt":"work","run_in_background":false}`)
			}
			call.Usage(messages.Usage{InputTokens: 1, OutputTokens: 1})
			return
		}
		call.Text("done")
		call.Usage(messages.Usage{InputTokens: cost - 1, OutputTokens: 1})
	}}, "[sessions]", fmt.Sprint("token_budget = ", budget))
	require.Equal(t, messages.EndBudget, h.NewSession().Ask(harness.Text("begin")).Reason)
	// Each node keeps its own account of the calls under way.
	require.LessOrEqual(t, (model.Count()-1)*cost, 2*budget*len(h.Nodes()))
}
