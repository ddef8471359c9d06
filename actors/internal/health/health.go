// Package health knows, for all the sessions of a node, whether each model can be
// called and at what pace.
//
// A failed call does not say whether the model or the request is at fault. So after
// failures a probe is sent: one small request that is known to be good. If it fails
// too, the model is down. Calls are then turned away, their sessions wait in the
// store, and the probe is repeated until it is answered.
package health

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"troupe/internal/retry"
	"troupe/messages"
)

const (
	// suspiciousRun is how many failures in a row bring a probe, even if no session asks for one.
	suspiciousRun = 5
	// chanceWindow is about how many of the latest calls make up [Verdict.Chance].
	chanceWindow = 64
	// maxChance keeps the evidence that a diagnosis needs, and so its calls, bounded.
	maxChance = 0.7
	// unlikely is how improbable, as bad luck, a run of failures must be to count as an outage.
	unlikely = 1e-5
	// forgetAfter ends the probing of a model that nobody has asked for in that time.
	forgetAfter = time.Minute
	// maxProbeDelays is the longest wait between probes, unless a probe is asked for a longer one.
	maxProbeDelays = 16
)

// Config is what the watch on one model needs.
type Config struct {
	// Probe sends the known good request, and returns nil if it is answered.
	Probe func(context.Context) *messages.Failure
	// Go runs a task until the node closes.
	Go func(func(context.Context))
	// OnChange is told when the model goes down, and with nil when it is back.
	OnChange func(down *messages.Failure)
	// Delay is the unit of the waits between probes.
	Delay time.Duration
}

// Verdict is what is known of a model. Without a Failure, the model is well.
type Verdict struct {
	// Failure says why the model can't be called. If it is not retryable, waiting won't help.
	Failure *messages.Failure
	// NextAt is when that may have changed.
	NextAt time.Time
	// Chance is the share of good requests that have recently failed all the same.
	Chance float64
}

// Model watches one model. It is safe for concurrent use.
type Model struct {
	config Config

	mu sync.Mutex
	// answered says that a call or a probe has shown the model to be well since the last failure.
	// A call that began before doubtedAt can't: a service that is going away finishes its replies.
	answered  bool
	doubtedAt time.Time
	// failures counts the calls that failed since one was answered.
	failures int
	chance   float64
	down     *messages.Failure
	// downSince is when the model went down, and wantedAt when it was last asked for.
	downSince, wantedAt time.Time
	probing             bool
	nextProbe           time.Time
	// checks wait for the next verdict.
	checks []chan Verdict
	pace   pace
	// resuming counts the open queues of sessions that wait for this model.
	resuming int
}

// New returns the watch on a model, which counts as well until a call fails.
func New(config Config) *Model { return &Model{config: config} }

// Answered takes a call that began at a time and was answered. The same request had
// just failed failures times, which so are known to have been bad luck.
func (m *Model) Answered(began time.Time, failures int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range min(failures, chanceWindow) {
		m.chance += (1 - m.chance) / chanceWindow
	}
	m.chance -= m.chance / chanceWindow
	if m.down == nil {
		m.failures = 0
	}
	if !began.Before(m.doubtedAt) {
		m.answered, m.failures = true, 0
		m.comeBack()
		m.announce(m.verdict())
	}
}

// Failed takes a call that was not answered. If its request is suspect, the fault is
// likely to be its own, so the next check needs a probe but no other call is held back.
func (m *Model) Failed(failure *messages.Failure, suspect bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, limited := time.Now(), failure.Kind == messages.FailureRateLimit
	if !limited && (m.answered || m.doubtedAt.IsZero()) {
		m.doubtedAt = now
	}
	m.answered, m.wantedAt = false, now
	if suspect || !failure.Kind.Retryable() {
		return
	}
	failure = m.forOthers(failure)
	if limited {
		m.pace.refused(now, failure)
	}
	m.failures++
	if m.failures < suspiciousRun || m.down != nil {
		return
	}
	if failure.RetryAfter > 0 {
		// The service has asked for a pause, so the probe waits too.
		m.goDown(failure, now, 0)
	}
	m.startProbing()
}

// forOthers returns a call's failure as other sessions and tenants may be told it. The
// service's words may quote the request, and a long wait may be for that request alone.
func (m *Model) forOthers(failure *messages.Failure) *messages.Failure {
	return &messages.Failure{
		Kind: failure.Kind, Status: failure.Status, RetryAfter: min(failure.RetryAfter, maxProbeDelays*m.config.Delay),
		Message: fmt.Sprintf("the model's service is turning calls away (%s)", failure.Kind),
	}
}

// Check returns a verdict that is newer than the last failure, or false if ctx ends first.
func (m *Model) Check(ctx context.Context) (Verdict, bool) {
	verdict := make(chan Verdict, 1)
	m.mu.Lock()
	m.wantedAt = time.Now()
	if m.answered || m.down != nil {
		verdict <- m.verdict()
	} else {
		m.checks = append(m.checks, verdict)
		m.startProbing()
	}
	m.mu.Unlock()
	select {
	case v := <-verdict:
		return v, true
	case <-ctx.Done():
		return Verdict{}, false
	}
}

// The methods below need the lock, but for probe.

func (m *Model) verdict() Verdict {
	return Verdict{Failure: m.down, NextAt: m.nextProbe, Chance: min(m.chance, maxChance)}
}

func (m *Model) announce(verdict Verdict) {
	for _, check := range m.checks {
		check <- verdict
	}
	m.checks = nil
}

// goDown marks the model down, and sets the next probe for after a wait at least.
func (m *Model) goDown(failure *messages.Failure, now time.Time, wait time.Duration) {
	if m.down == nil {
		m.downSince, m.doubtedAt = now, now
		m.config.OnChange(failure)
	}
	m.down, m.nextProbe = failure, now.Add(max(wait, failure.RetryAfter))
	m.announce(m.verdict())
}

func (m *Model) comeBack() {
	if m.down != nil {
		now := time.Now()
		m.pace.cameBack(now, now.Sub(m.downSince), m.down)
		m.down, m.nextProbe = nil, now
		m.config.OnChange(nil)
	}
}

func (m *Model) startProbing() {
	if !m.probing {
		m.probing = true
		m.config.Go(m.probe)
	}
}

// probe repeats the probe until the model is known to be well, or is no longer wanted.
func (m *Model) probe(ctx context.Context) {
	delays := retry.Doubling(2*m.config.Delay, maxProbeDelays*m.config.Delay)
	for {
		wait, needed := m.untilProbe()
		switch {
		case !needed || !retry.Sleep(ctx, min(wait, m.config.Delay)):
			return
		case wait > 0:
			// The model may come back meanwhile, and go down again with a shorter wait.
			continue
		}
		failure := m.config.Probe(ctx)
		if ctx.Err() != nil || m.probed(failure, delays.NextBackOff) {
			return
		}
	}
}

func (m *Model) untilProbe() (wait time.Duration, needed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	wait = time.Until(m.nextProbe)
	if wait <= 0 && m.resuming == 0 && len(m.checks) == 0 && time.Since(m.wantedAt) > forgetAfter {
		m.failures = 0
		m.comeBack()
		m.probing = false
	}
	m.probing = m.probing && !m.answered
	return wait, m.probing
}

// probed takes the outcome of a probe, and reports whether it was the last.
func (m *Model) probed(failure *messages.Failure, wait func() time.Duration) (done bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	switch {
	case failure != nil && failure.Kind.Retryable() && !m.answered:
		m.failures++
		if m.down == nil && failure.RetryAfter == 0 && math.Pow(min(m.chance, maxChance), float64(m.failures)) > unlikely {
			// At a model that often fails by chance, a short run of failures is no outage.
			m.nextProbe = now.Add(m.config.Delay / 10)
		} else {
			m.goDown(failure, now, wait())
		}
		return false
	case failure == nil && m.down != nil:
		// An outage is one stroke of bad luck, however many probes it took.
		m.chance += (1 - m.chance) / chanceWindow
	case failure == nil:
		m.chance -= m.chance / chanceWindow
	}
	// If even the probe is refused for good, as with a wrong key, the turns that wait may as well fail now.
	m.comeBack()
	verdict := m.verdict()
	if failure != nil && !m.answered {
		verdict.Failure = failure
	}
	m.announce(verdict)
	m.answered, m.failures, m.probing, m.nextProbe = m.answered || failure == nil, 0, false, now.Add(m.config.Delay/10)
	return true
}
