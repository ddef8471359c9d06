package webhook

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
)

func TestAReceiverThatIsDownGetsPausesUntilItsFirstSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes []bool
		r := &receiver{places: semaphore.NewWeighted(deliveriesAtOnce), firstPause: time.Second, onChange: func(down bool) { changes = append(changes, down) }}
		waitOf := func(outcome *failure) time.Duration {
			began := time.Now()
			p := r.enter(t.Context())
			defer p.leave()
			p.record(outcome)
			return time.Since(began)
		}
		for range downAfter {
			require.Zero(t, waitOf(&failure{}))
		}
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
			require.Equal(t, seconds*time.Second, waitOf(&failure{}))
		}
		require.Equal(t, maxPause, waitOf(nil))
		require.Equal(t, []bool{true, false}, changes)

		require.Zero(t, waitOf(&failure{retryAfter: time.Hour}))
		require.Equal(t, maxRetryAfter, waitOf(nil))
		require.Zero(t, waitOf(nil))
	})
}
