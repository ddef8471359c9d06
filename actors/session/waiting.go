package session

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"troupe/actors/session/internal/diagnosis"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

const (
	maxBackoff = 30 * time.Second
	// suspectAfter is how many failures of a step suggest that the fault is its own.
	suspectAfter = 3
	// busyRetries are added for a service that is short of capacity, since it turns large requests
	// away while it answers small ones. With their backoff, they outlast a limit on tokens a minute.
	busyRetries = 10
)

// isBusy reports whether a service says that it lacks capacity.
func isBusy(failure *messages.Failure) bool {
	return failure.Kind == messages.FailureRateLimit || failure.Kind == messages.FailureOverloaded
}

// backoff is the wait after a model call has failed so often in a row.
func backoff(env Env, failure *messages.Failure, failures int) time.Duration {
	delay := min(env.Limits.RetryDelay<<min(failures-1, 16), maxBackoff)
	delay -= time.Duration(env.Jitter * float64(delay) / 2)
	return max(delay, failure.RetryAfter)
}

// failed takes an attempt that the provider did not answer.
func (s *step) failed(d *decision, failure *messages.Failure) {
	s.failures++
	switch {
	case failure.Kind == messages.FailureBudget:
		d.failTurn(failure)
	case failure.Final:
		s.hopeless(d, failure)
	case s.own != d.Settings.Model:
		d.logRetry(failure)
	case !failure.Kind.Retryable():
		s.refused(d, failure)
	case d.Limits.MaxRetries < 0:
		d.failTurn(failure)
	case d.Turn.Failures == 0 && s.fallbacks.next(d, s):
		d.logRetry(failure)
	default:
		if d.Turn.Failures > 0 {
			// One failure may be chance. After two, the model is checked before the request goes again.
			s.failure = failure
		}
		failures := d.Turn.Failures + 1
		if s.diagnosis.Begun() {
			failures = s.failures
		}
		d.wait(failure, backoff(d.Env, failure, failures), nil)
	}
}

// modelIsWell takes the news that the model answers other requests than the one that failed.
func (s *step) modelIsWell(d *decision, chance float64) {
	failure, failures, tries := s.failure, s.failures, d.Limits.MaxRetries+1
	s.failure = nil
	switch {
	case !s.diagnosis.Begun():
		// The log's count includes the failures from before the session last left memory.
		failures = d.Turn.Failures
		if isBusy(failure) {
			tries += busyRetries
		}
	case failure.Kind == s.refusal.Kind && failure.Kind != messages.FailureRateLimit:
		// The request has used up its retries on this very failure.
		tries = 1
	}
	if !failure.Kind.Retryable() || failures >= tries && diagnosis.Conclusive(failures, chance) {
		s.blameRequest(d, failure)
	}
}

// unavailable takes the news that the model is down, or has no room under its rate limit.
func (s *step) unavailable(d *decision, news ModelUnavailable) {
	s.failure = nil
	if !slices.Contains(s.fallbacks.down, s.model.Name) {
		s.fallbacks.down = append(s.fallbacks.down, s.model.Name)
	}
	if s.own != d.Settings.Model || s.fallbacks.next(d, s) {
		return
	}
	models := s.fallbacks.down
	if !slices.Contains(models, s.own) {
		models = append([]string{s.own}, models...)
	}
	d.step = nil
	d.wait(news.Failure, max(news.NextAt.Sub(d.Now), 0), models)
}

// queue has the turn wait in the store for a place at the step's model.
func (s *step) queue(d *decision) {
	if s.own == d.Settings.Model {
		d.Emit(&messages.StepQueued{Turn: d.Last.Number, Step: d.Turn.Steps + 1, Model: s.model.Name})
	}
	d.step = nil
}

// fallbacks is a step's way through the models that can stand in for its own.
type fallbacks struct {
	tried int
	// down names the models that were found to be unavailable.
	down []string
}

// next gives the step to the next fallback that the tenant has and that can take the whole request.
func (f *fallbacks) next(d *decision, s *step) bool {
	own, _ := d.Offer.Model(s.own)
	for f.tried < len(own.Fallback) {
		model, refusal := d.Offer.Model(own.Fallback[f.tried])
		f.tried++
		if refusal == nil && d.project(model, transcript.Trial{}).TakesWhole() {
			// A fallback is no reason to compact: its window is not the session's.
			*s = step{own: s.own, model: model, admitted: s.admitted, resumed: s.resumed, fallbacks: *f, shrunk: true}
			return true
		}
	}
	return false
}

// hopeless ends the turn, unless the model that can't go on is only a fallback.
func (s *step) hopeless(d *decision, failure *messages.Failure) {
	if s.model.Name == s.own {
		d.failTurn(failure)
		return
	}
	if !s.fallbacks.next(d, s) {
		own, _ := d.Offer.Model(s.own)
		own.Name = s.own
		*s = step{own: s.own, model: own, fallbacks: s.fallbacks}
	}
}

func (d *decision) logRetry(failure *messages.Failure) {
	d.Emit(d.retryEvent(failure, 0))
}

func (d *decision) retryEvent(failure *messages.Failure, delay time.Duration) *messages.StepRetried {
	return &messages.StepRetried{
		Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1, Error: failure, DelayMS: delay.Milliseconds(),
	}
}

// wait has the turn wait for a delay or, if models are named, until one of them can be
// called. The wait is in the log, so the session can leave memory meanwhile.
func (d *decision) wait(failure *messages.Failure, delay time.Duration, models []string) {
	giveUpAt := cmp.Or(d.Turn.FailingSince, d.Now).Add(d.Limits.RetryFor)
	if !d.Now.Add(delay).Before(giveUpAt) || d.Limits.MaxRetries < 0 {
		d.failTurn(failure)
		return
	}
	event := d.retryEvent(failure, delay)
	if models != nil {
		event.WaitsFor, event.GiveUpAt = models, giveUpAt
	}
	d.Emit(event)
}

// endWaitIfDue reports whether the turn's wait is over, and logs that.
func (d *decision) endWaitIfDue() bool {
	wait := d.Turn.Wait
	switch {
	case wait.Queued || d.Now.Before(wait.Until) || d.Draining:
		return false
	case wait.Models != nil:
		failure := *wait.Error
		failure.Message = fmt.Sprintf("the model could not be called for %v: %s", d.Now.Sub(d.Turn.FailingSince).Round(time.Second), failure.Message)
		d.failTurn(&failure)
	default:
		d.endWait("")
	}
	return true
}

// endWait lets the turn go on. admitted names a model that has kept a place for it.
func (d *decision) endWait(admitted string) {
	wait := d.Turn.Wait
	d.Emit(&messages.StepResumed{Turn: d.Last.Number, Step: d.Turn.Steps + 1})
	if d.step != nil {
		return
	}
	d.beginStep(false)
	if d.step != nil {
		d.step.resumed = wait.Models != nil
		if !wait.Queued {
			d.step.admitted = admitted
		}
		if wait.Models == nil && d.Turn.Failures > 1 {
			d.step.failure = wait.Error
		}
	}
}

// retry ends a wait now, or runs a failed turn again.
func (d *decision) retry(request *messages.Retry) *messages.Error {
	waiting, failed := d.Waits(), d.Last.Reason == messages.EndError || d.Last.Reason == messages.EndBudget
	switch {
	case request.Admitted != "":
		// The host asks, and the turn may have gone on since.
		if waiting && d.Turn.Wait.Models != nil {
			d.endWait(request.Admitted)
		}
	case d.Queued():
		return messages.Errorf(messages.RequestConflict, "there is nothing to retry: the turn is in line for a place at its model")
	case waiting:
		d.endWait(d.Settings.Model)
		if d.step != nil {
			d.step.admitted, d.step.failure = d.step.model.Name, nil
		}
	case d.Status() == messages.Idle && failed && d.Transcript.AwaitsReply():
		if refusal := d.admitTurn(); refusal != nil {
			return refusal
		}
		d.beforeTurn()
		d.startTurn(true)
	default:
		return messages.Errorf(messages.RequestConflict, "there is nothing to retry: no turn is waiting, and the last did not fail")
	}
	return nil
}
