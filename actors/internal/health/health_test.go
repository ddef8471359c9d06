package health

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"troupe/messages"
)

var (
	away     = &messages.Failure{Kind: messages.FailureOverloaded}
	wrongKey = &messages.Failure{Kind: messages.FailureAuth}
	tooMany  = &messages.Failure{Kind: messages.FailureRateLimit, RetryAfter: time.Second}
)

func watch(t *testing.T, probe func() *messages.Failure) *Model {
	return New(Config{
		Probe: func(context.Context) *messages.Failure { return probe() }, Delay: 500 * time.Millisecond,
		Go: func(task func(context.Context)) { go task(t.Context()) }, OnChange: func(*messages.Failure) {},
	})
}

func TestOneProbeWatchesForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			probes  atomic.Int32
			failure atomic.Pointer[messages.Failure]
		)
		failure.Store(away)
		m := watch(t, func() *messages.Failure { probes.Add(1); return failure.Load() })
		m.Failed(away, false)
		var sessions sync.WaitGroup
		for range 100 {
			sessions.Go(func() {
				verdict, _ := m.Check(t.Context())
				assert.Equal(t, away, verdict.Failure)
			})
		}
		sessions.Wait()
		require.EqualValues(t, 1, probes.Load())
		require.Equal(t, away, m.Admit(t.Context(), true).Failure)

		queue, began := Queue{m}, time.Now()
		queue.Open()
		defer queue.Close()
		time.AfterFunc(time.Hour, func() { failure.Store(nil) })
		require.Zero(t, queue.Next(t.Context()))
		require.InDelta(t, time.Hour, time.Since(began), float64(9*time.Second))
		require.InDelta(t, 3600/8, probes.Load(), 5)
	})
}

func TestBadLuckAtAnUnreliableModelIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Int32
		m := watch(t, func() *messages.Failure {
			if failing.Add(-1) >= 0 {
				return away
			}
			return nil
		})
		for range 200 {
			m.Answered(time.Now(), 1)
		}
		for _, c := range []struct {
			probes int32
			want   *messages.Failure
		}{{8, nil}, {30, away}} {
			failing.Store(c.probes)
			m.Failed(away, false)
			verdict, _ := m.Check(t.Context())
			require.Equal(t, c.want, verdict.Failure, "%d probes fail", c.probes)
		}
	})
}

func TestARefusedProbeIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := watch(t, func() *messages.Failure { return wrongKey })
		m.Failed(wrongKey, false)
		verdict, _ := m.Check(t.Context())
		require.Equal(t, wrongKey, verdict.Failure)
		require.Nil(t, m.Admit(t.Context(), false).Failure)
	})
}

func TestOnlyAWaitThatTheProbeIsAskedForHoldsEveryoneForLong(t *testing.T) {
	const hour, soon = time.Hour, 8 * time.Second
	for name, c := range map[string]struct {
		asked, askedOfProbe time.Duration
		probes              []time.Duration
	}{
		"a short wait":          {3 * time.Second, 0, []time.Duration{3 * time.Second}},
		"some requests' wait":   {hour, 0, []time.Duration{soon}},
		"the whole model's too": {hour, hour, []time.Duration{soon, soon + hour}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var probes []time.Duration
				began := time.Now()
				m := watch(t, func() *messages.Failure {
					probes = append(probes, time.Since(began))
					if time.Since(began) < c.askedOfProbe {
						return &messages.Failure{Kind: messages.FailureRateLimit, RetryAfter: c.askedOfProbe}
					}
					return nil
				})
				for range suspiciousRun {
					m.Failed(&messages.Failure{Kind: messages.FailureRateLimit, RetryAfter: c.asked}, false)
				}
				queue := Queue{m}
				queue.Open()
				defer queue.Close()
				queue.Next(t.Context())
				require.Equal(t, c.probes, probes)
			})
		})
	}
}

func TestNoSessionIsToldTheWordsOfAnothersFailure(t *testing.T) {
	for _, failures := range []int{1, suspiciousRun} {
		synctest.Test(t, func(t *testing.T) {
			m := watch(t, func() *messages.Failure { return nil })
			m.Answered(time.Now(), 0)
			for range failures {
				m.Failed(&messages.Failure{Kind: messages.FailureRateLimit, Status: 429, RetryAfter: time.Second, Message: "a secret"}, false)
			}
			queue := Queue{m}
			queue.Open()
			defer queue.Close()
			told := m.Admit(t.Context(), false).Failure
			require.Equal(t, 429, told.Status)
			require.NotContains(t, told.Message, "secret")
		})
	}
}

func TestASuspectRequestHoldsNoOtherBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, began := watch(t, func() *messages.Failure { return away }), time.Now()
		m.Answered(began, 0)
		for range 100 {
			m.Failed(tooMany, true)
			require.Nil(t, m.Admit(t.Context(), false).Failure)
		}
		require.Zero(t, time.Since(began))
		verdict, _ := m.Check(t.Context())
		require.Equal(t, away, verdict.Failure)
	})
}

func TestRepliesThatAServiceFinishesAsItLeavesDoNotShowItWell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, began := watch(t, func() *messages.Failure { return away }), time.Now()
		m.Answered(began, 0)
		time.Sleep(time.Second)
		m.Failed(away, false)
		m.Answered(began, 0)
		verdict, _ := m.Check(t.Context())
		require.Equal(t, away, verdict.Failure)
	})
}

// The clock is simulated, so the figures are the same on any machine.
func TestThePaceStaysCloseToALimit(t *testing.T) {
	bucket := func(perSecond, burst int) func() bool { return rate.NewLimiter(rate.Limit(perSecond), burst).Allow }
	window := func(perSecond int) func() bool {
		var second, taken int64
		return func() bool {
			if now := time.Now().Unix(); now != second {
				second, taken = now, 0
			}
			taken++
			return taken <= int64(perSecond)
		}
	}
	for name, c := range map[string]struct {
		perSecond int
		allow     func() bool
	}{"bucket": {50, bucket(50, 50)}, "small bucket": {50, bucket(50, 2)}, "window": {50, window(50)}, "slow": {5, bucket(5, 5)}, "fast": {1000, bucket(1000, 1000)}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				answered, refused := 0, 0
				send := func() *messages.Failure {
					mu.Lock()
					defer mu.Unlock()
					if !c.allow() {
						refused++
						return tooMany
					}
					answered++
					return nil
				}
				m := watch(t, send)
				m.Answered(time.Now(), 0)
				queue := Queue{m}
				queue.Open()
				defer queue.Close()
				const seconds = 40
				for began := time.Now(); time.Since(began) < seconds*time.Second; time.Sleep(100 * time.Microsecond) {
					queue.Next(t.Context())
					at := time.Now()
					m.Calling(at)
					if failure := send(); failure != nil {
						// The news comes between two calls, since the order of timers that fire together is random.
						time.AfterFunc(950*time.Microsecond, func() { m.Failed(failure, false) })
					} else {
						time.AfterFunc(300*time.Millisecond, func() { m.Answered(at, 0) })
					}
				}
				mu.Lock()
				defer mu.Unlock()
				t.Logf("%d%% of the limit, %d%% refused", 100*answered/(seconds*c.perSecond), 100*refused/(answered+refused))
				assert.GreaterOrEqual(t, answered, seconds*c.perSecond*8/10)
				assert.Less(t, refused*10, answered+refused)
			})
		})
	}
}
