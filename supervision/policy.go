package supervision

import (
	"errors"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"troupe/actors"
	"troupe/internal/panics"
	"troupe/internal/refusal"
	"troupe/internal/retry"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

const (
	// The first crash restarts at once. Each further one doubles the hold.
	firstHold = 100 * time.Millisecond
	maxHold   = 10 * time.Second
	// forgiveAfter is how long a session must run for its crashes to be forgotten.
	forgiveAfter = time.Minute
	// maxFaults in a row set a session aside. They are panics, and commits that no
	// store would take. A store that fails is not the session's fault.
	maxFaults = 5
	asideFor  = time.Hour
)

// policy is the restart strategy. Proto.Actor's own backoff is linear, has no
// cap, and leaves callers waiting in a suspended mailbox.
type policy struct {
	metrics *metrics.Metrics
	log     zerolog.Logger
	wake    func(messages.Key, time.Duration)

	mu      sync.RWMutex
	records map[messages.Key]*record
}

// record is a session's recent crashes.
type record struct {
	holds       backoff.BackOff
	faults      int
	heldUntil   time.Time
	refusal     *messages.Error
	forgiveness *time.Timer
}

func (r *record) aside() bool { return r.faults >= maxFaults }

func newPolicy(metrics *metrics.Metrics, log zerolog.Logger, wake func(messages.Key, time.Duration)) *policy {
	return &policy{metrics: metrics, log: log, wake: wake, records: map[messages.Key]*record{}}
}

// HandleFailure implements [actor.SupervisorStrategy]. The actor restarts at
// once, empty; the hold decides when it may load its session again.
func (p *policy) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	if crash, ok := reason.(*actors.Crash); ok {
		hold := p.note(crash)
		p.report(crash, hold)
		p.wake(crash.Key, hold)
	}
	supervisor.RestartChildren(child)
}

func (p *policy) note(crash *actors.Crash) (hold time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.records[crash.Key]
	if r == nil {
		r = &record{holds: retry.Doubling(firstHold, maxHold), forgiveness: time.AfterFunc(forgiveAfter, func() { p.forget(crash.Key) })}
		p.records[crash.Key] = r
	} else {
		hold = r.holds.NextBackOff()
	}
	r.refusal = messages.Errorf(messages.HostUnavailable, "the session is restarting; try again shortly")
	if errors.Is(crash.Err, store.ErrFull) {
		r.refusal = messages.Errorf(messages.HostStorageFull, "the session is paused because the host's disk is full")
	}
	if errors.Is(crash.Err, store.ErrBroken) {
		r.refusal = refusal.Broken
	}
	if crash.Err == nil || errors.Is(crash.Err, store.ErrInvalid) || errors.Is(crash.Err, store.ErrDamaged) {
		r.faults++
		if r.faults == maxFaults {
			p.metrics.SessionsAside.Inc()
		}
	}
	if r.aside() {
		hold = asideFor
		r.refusal = messages.Errorf(messages.HostUnavailable,
			"the session is set aside after %d failures in a row; it can be read and deleted, and is tried again in an hour or at the next start", r.faults)
	}
	if errors.Is(crash.Err, store.ErrDamaged) {
		r.refusal = refusal.Damaged
	}
	r.heldUntil = time.Now().Add(hold)
	r.forgiveness.Reset(hold + forgiveAfter)
	return hold
}

func (p *policy) report(crash *actors.Crash, hold time.Duration) {
	cause, line := "store", p.log.Error().Str("tenant", crash.Key.Tenant).Str("session", crash.Key.ID)
	if errors.Is(crash.Err, store.ErrFenced) {
		cause, line = "fenced", p.log.Info().Str("tenant", crash.Key.Tenant).Str("session", crash.Key.ID)
	}
	if crash.Err == nil {
		cause, line = "panic", line.Str("panic", panics.Text(crash.Panic)).Bytes("stack", crash.Stack)
	}
	p.metrics.Restarts.WithLabelValues(cause).Inc()
	line.Err(crash.Err).Str("cause", cause).Stringer("hold", hold).Msg("a session restarts from its log")
}

// Hold implements [actors.Supervisor].
func (p *policy) Hold(key messages.Key) *messages.Error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if r := p.records[key]; r != nil && time.Now().Before(r.heldUntil) {
		return r.refusal
	}
	return nil
}

// Crashed implements [actors.Supervisor].
func (p *policy) Crashed(key messages.Key) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.records[key] != nil
}

// Wake implements [actors.Supervisor].
func (p *policy) Wake(key messages.Key) { p.wake(key, 0) }

func (p *policy) setAsideReason(key messages.Key) string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if r := p.records[key]; r != nil && r.aside() && time.Now().Before(r.heldUntil) {
		return r.refusal.Message
	}
	return ""
}

func (p *policy) forget(key messages.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.records[key]; r != nil {
		r.forgiveness.Stop()
		delete(p.records, key)
		if r.aside() {
			p.metrics.SessionsAside.Dec()
		}
	}
}

// close stops the timers, which would keep a closed host in memory for up to an hour.
func (p *policy) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.records {
		r.forgiveness.Stop()
	}
}
