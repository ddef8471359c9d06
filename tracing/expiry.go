package tracing

import (
	"time"

	"github.com/rs/zerolog"
)

// sweepPeriod is how often spans are checked for their age.
func sweepPeriod(keep time.Duration) time.Duration { return max(keep/4, time.Millisecond) }

// startExpiry removes the spans that have waited for longer than keep. They may hold the text of
// a deleted session, so this depends on no sender, which may be stuck on its collector.
func startExpiry(q *queue, keep time.Duration, log zerolog.Logger) (stop func()) {
	sweep := func() {
		q.adopt()
		q.flush()
		var expired int64
		for _, b := range q.batches() {
			// The clock may have been set back.
			if time.Since(b.begun).Abs() > keep {
				q.remove(b)
				expired += b.size
			}
		}
		if expired > 0 {
			log.Warn().Int64("bytes", expired).Stringer("waited", keep).Msg("spans were dropped, because no collector took them in time")
		}
	}
	sweep()
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(sweepPeriod(keep)); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
				sweep()
			}
		}
	}()
	return func() {
		close(stopping)
		<-done
	}
}
