package webhook

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// paced is a receiver whose first pause is a second.
type paced struct {
	*receiver
	t       *testing.T
	changes []bool
}

func newPaced(t *testing.T) *paced {
	p := &paced{t: t}
	p.receiver = newReceiver(time.Second, func(down bool) { p.changes = append(p.changes, down) })
	return p
}

// firstTry and retry return how long a request with this outcome had to wait.
func (r *paced) firstTry(outcome *failure) time.Duration { return r.request(false, outcome) }
func (r *paced) retry(outcome *failure) time.Duration    { return r.request(true, outcome) }

func (r *paced) request(isRetry bool, outcome *failure) time.Duration {
	began := time.Now()
	p := r.enter(r.t.Context(), isRetry)
	defer p.leave()
	p.record(outcome)
	return time.Since(began)
}

func TestAReceiverThatIsDownGetsPausesUntilItsFirstSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, down := newPaced(t), &failure{unavailable: true}
		for range slowAfter {
			require.Zero(t, r.firstTry(down))
		}
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
			require.Equal(t, seconds*time.Second, r.firstTry(down))
		}
		require.Equal(t, maxPause, r.firstTry(nil))
		require.Equal(t, []bool{true, false}, r.changes)

		require.Zero(t, r.retry(&failure{unavailable: true, retryAfter: time.Hour}))
		require.Equal(t, maxRetryAfter, r.firstTry(nil))
		require.Zero(t, r.firstTry(nil))
	})
}

func TestEventsThatAreRefusedSlowOnlyRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, refused := newPaced(t), &failure{}
		for range 100 {
			require.Zero(t, r.firstTry(refused))
			r.retry(refused)
		}
		require.Equal(t, maxPause, r.retry(refused))
		// This retry hangs, and holds every place of its lane.
		hung := r.enter(t.Context(), true)
		require.Zero(t, r.firstTry(nil))
		hung.record(&failure{unavailable: true})
		hung.leave()
		require.Zero(t, r.retry(nil))
		require.Empty(t, r.changes)
	})
}

func TestAPlaceIsWantedOnlyWhileASessionWaitsForOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newPaced(t)
		var permits []*permit
		for range deliveriesAtOnce {
			permits = append(permits, r.enter(t.Context(), false))
		}
		require.False(t, permits[0].wanted())
		go r.enter(t.Context(), false)
		synctest.Wait()
		require.True(t, permits[0].wanted())
		permits[1].leave()
		synctest.Wait()
		require.False(t, permits[0].wanted())
	})
}
