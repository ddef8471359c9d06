package tests

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// sized returns the size of a load: full with -big, and otherwise quick.
func sized[T any](quick, full T) T {
	if *big {
		return full
	}
	return quick
}

// promptMany starts sessions, and gives each the messages in order.
func promptMany(t *testing.T, h *harness.Host, sessions int, prompts ...[]messages.Part) []string {
	ids := make([]string, sessions)
	var callers errgroup.Group
	callers.SetLimit(32)
	for i := range ids {
		callers.Go(func() error {
			created, err := h.Create(t.Context(), messages.CreateRequest{})
			ids[i] = created.ID
			for _, content := range prompts {
				if err == nil {
					_, err = h.Prompt(t.Context(), created.ID, messages.PromptRequest{Content: content})
				}
			}
			return err
		})
	}
	require.NoError(t, callers.Wait())
	return ids
}

func TestManySessionsSitThroughAnOutageWithAKillInIt(t *testing.T) {
	sessions := sized(200, 10_000)
	model := newUnreliable(t, mock.Options{Forget: true})
	model.leave(overloaded)
	h := harness.Start(t, model.TOML("main", mock.OpenAI))
	began := time.Now()
	ids := promptMany(t, h, sessions, texts("one"), texts("two"))
	waiting := float64(sessions * len(h.Nodes()))
	h.AwaitMetric(`troupe_model_waiting_turns{model="main"}`, waiting)
	h.AwaitMetric("troupe_sessions_live", 0)
	known, calls, peak := time.Now(), model.Count(), memoryMiB(t, h, "VmHWM")

	t.Logf("once all are accepted: %d MiB private", memoryMiB(t, h, "RssAnon"))
	h.Crash()
	h.AwaitMetric(`troupe_model_waiting_turns{model="main"}`, waiting)
	require.Zero(t, h.Metric("troupe_sessions_live"))
	// The length of the outage is the load, not a wait for something to happen.
	time.Sleep(time.Until(began.Add(sized(0, 2*time.Minute))))
	probes, lasted := model.Count()-calls, time.Since(known)
	require.Less(t, float64(probes), float64(len(h.Nodes()))*(2+2*lasted.Seconds()))

	t.Logf("while all wait: a peak of %d MiB since the kill", memoryMiB(t, h, "VmHWM"))
	model.comeBack()
	back := time.Now()
	h.AwaitMetric(`troupe_turns_total{reason="completed"}`, float64(2*sessions))
	t.Logf("%d calls before the outage was known and %d in the %v after; all answered %v after its end; peaks of %d and %d MiB before and after the kill",
		calls, probes, lasted.Round(time.Second), time.Since(back).Round(time.Second), peak, memoryMiB(t, h, "VmHWM"))
	t.Logf("at the end: %d MiB private", memoryMiB(t, h, "RssAnon"))
	h.AwaitMetric("troupe_sessions_live", 0)
	for _, id := range ids {
		require.Equal(t, []string{"re: one", "re: two"}, replyTexts(h.Session(id)))
	}
}

func TestNoImageIsLostWhenHalfOfAllCallsFail(t *testing.T) {
	var (
		mu       sync.Mutex
		luck     = rand.New(rand.NewPCG(1, 2))
		sessions = sized(300, 10_000)
	)
	h, model := serve(t, mock.Options{Forget: true, Probes: true, Handler: func(call *mock.Call) {
		mu.Lock()
		fails := luck.IntN(2) == 0
		mu.Unlock()
		if fails {
			call.Fail(http.StatusInternalServerError, "bad luck")
		} else {
			call.Text(fmt.Sprint(len(call.Images()), " image"))
		}
	}}, sized("[sessions]\nretry_delay = '100us'", ""))
	ids := promptMany(t, h, sessions, []messages.Part{harness.Image(mock.PNG(1)), harness.Text("look")})
	for _, id := range ids {
		s := h.Session(id)
		s.AwaitIdle()
		require.Equal(t, []string{"1 image"}, replyTexts(s))
	}
	t.Logf("%d prompts took %d calls", sessions, model.Count())
}

// Every turn must be answered. The rates depend on the machine, so they are only reported.
func TestARateLimitedModelIsKeptBusy(t *testing.T) {
	const perSecond = 50
	var (
		limit             = rate.NewLimiter(perSecond, perSecond)
		answered, refused atomic.Int64
		sessions          = sized(120, 2000)
	)
	h, _ := serve(t, mock.Options{Forget: true, Probes: true, Handler: func(call *mock.Call) {
		if limit.Allow() {
			answered.Add(1)
			call.Text("ok")
		} else {
			refused.Add(1)
			call.FailRetryAfter(http.StatusTooManyRequests, time.Second)
		}
	}})
	began := time.Now()
	promptMany(t, h, sessions, texts("hello"))
	h.AwaitMetric(`troupe_turns_total{reason="completed"}`, float64(sessions))
	t.Logf("%.1f answers a second of %d allowed; %.1f%% of requests refused",
		float64(answered.Load())/time.Since(began).Seconds(), perSecond, 100*float64(refused.Load())/float64(refused.Load()+answered.Load()))
}
