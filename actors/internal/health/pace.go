package health

import (
	"cmp"
	"context"
	"math"
	"time"

	"troupe/internal/retry"
	"troupe/messages"
)

const (
	// maxQueue is the longest that a call waits in memory for its place under a rate limit.
	maxQueue = time.Second
	// slack lets calls catch up with a timer that fired late.
	slack = 20 * time.Millisecond
	// doubleAfter is how long after a refusal the pace has doubled. It grows ever faster,
	// and there is none after unlimitedAfter. The refusals of a first burst say little of
	// the limit, so after those it doubles sooner.
	doubleAfter      = 8 * time.Second
	doubleAfterBurst = 2 * time.Second
	unlimitedAfter   = 32 * time.Second
	// After an outage, calls begin at recoveryRate a second.
	recoveryRate = 50
	minRate      = 1
)

// pace spaces calls out after a rate limit or an outage. A refusal sets the rate
// just below what the service has been taking. The rate then grows, slowly at
// first, so that most of the time it stays close to the service's limit.
type pace struct {
	// cause is nil while there is no pace to keep.
	cause *messages.Failure
	// began is when the pace was first set.
	began time.Time
	// base is the rate, in calls a second, at the time since. It is twice that after doubling.
	base     float64
	since    time.Time
	doubling time.Duration
	// next is the first place that no call has.
	next time.Time
	// taken is the rate of the calls that were not refused, as of takenAt, averaged over about a second.
	taken   float64
	takenAt time.Time
}

func (p *pace) count(now time.Time, calls float64) {
	p.taken, p.takenAt = max(p.taken*math.Exp(-now.Sub(p.takenAt).Seconds())+calls, 0), now
}

func (p *pace) refused(now time.Time, cause *messages.Failure) {
	p.count(now, -1)
	if p.cause == nil {
		p.began = now
	}
	// At a slow service, 3% is less than the error of counting whole calls.
	margin := max(0.03*p.taken, 0.3)
	p.cause, p.base, p.since, p.doubling = cause, max(p.taken-margin, minRate), now, doubleAfter
	if now.Sub(p.began) < time.Second {
		p.doubling = doubleAfterBurst
	}
}

func (p *pace) cameBack(now time.Time, after time.Duration, cause *messages.Failure) {
	if cause.Kind == messages.FailureRateLimit && p.cause != nil && after < doubleAfter {
		// A pause does not change the service's limit.
		p.since = p.since.Add(after)
		return
	}
	p.cause, p.base, p.since, p.doubling = cause, recoveryRate/2, now.Add(-doubleAfter), doubleAfter
}

// wait returns how long a call that came now would wait for its place.
func (p *pace) wait(now time.Time) time.Duration {
	if now.Sub(p.since) > unlimitedAfter {
		p.cause = nil
	}
	if p.cause == nil {
		return 0
	}
	return max(p.next.Sub(now), 0)
}

// take gives the next place away.
func (p *pace) take(now time.Time) {
	if p.cause == nil {
		return
	}
	age := max(now.Sub(p.since), 0).Seconds() / p.doubling.Seconds()
	if earliest := now.Add(-slack); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(time.Duration(float64(time.Second) / (p.base * math.Exp2(age*age))))
}

// Admit waits for a call's place. It returns a verdict with a failure instead if the model is
// down or, unless the call must wait, if its place would be far off or behind waiting sessions.
func (m *Model) Admit(ctx context.Context, mustWait bool) Verdict {
	m.mu.Lock()
	now := time.Now()
	wait, verdict := m.pace.wait(now), m.verdict()
	m.wantedAt = now
	if m.down == nil && m.pace.cause != nil && !mustWait && (wait > maxQueue || m.resuming > 0) {
		verdict = Verdict{Failure: m.pace.cause, NextAt: now.Add(wait)}
	}
	if verdict.Failure == nil {
		m.pace.take(now)
	}
	m.mu.Unlock()
	if verdict.Failure == nil {
		retry.Sleep(ctx, wait)
	}
	return verdict
}

// Calling counts a call that is being sent.
func (m *Model) Calling(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pace.count(now, 1)
}

// Queue hands out places to the sessions that wait for one of some models. While it
// is open, new calls that need a place join the end of the wait.
type Queue []*Model

// Open opens the queue. The caller must close it.
func (q Queue) Open() {
	for _, m := range q {
		m.mu.Lock()
		m.resuming++
		if !m.answered && m.down == nil && m.pace.cause == nil {
			// After a restart nothing is known but that sessions are waiting.
			m.goDown(&messages.Failure{Kind: messages.FailureOverloaded, Message: "the model was unavailable, and has not answered since"}, time.Now(), 0)
			m.startProbing()
		}
		m.mu.Unlock()
	}
}

// Close closes the queue.
func (q Queue) Close() {
	for _, m := range q {
		m.mu.Lock()
		m.resuming--
		m.mu.Unlock()
	}
}

// Next waits for a place, and returns the index of the first model that has one, or -1 if ctx ends.
func (q Queue) Next(ctx context.Context) int {
	for {
		soonest := time.Duration(math.MaxInt64)
		for i, m := range q {
			wait := m.takeIfFree()
			if wait == 0 {
				return i
			}
			soonest = min(soonest, wait)
		}
		if !retry.Sleep(ctx, soonest) {
			return -1
		}
	}
}

// takeIfFree takes a place and returns 0, or returns when to ask again.
func (m *Model) takeIfFree() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down != nil {
		return cmp.Or(m.config.Delay/2, time.Millisecond)
	}
	now := time.Now()
	wait := m.pace.wait(now)
	if wait == 0 {
		m.pace.take(now)
	}
	return wait
}
