package session

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"troupe/actors/session/internal/diagnosis"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// isTooMuch reports whether a provider says that a request is too large, in tokens or in bytes.
func isTooMuch(failure *messages.Failure) bool {
	return failure.Kind == messages.FailureOverflow || failure.Status == http.StatusRequestEntityTooLarge
}

// refused takes a failure that the same request would meet again. What the provider
// says of it is only a short cut past the check of the model and the diagnosis.
func (s *step) refused(d *decision, failure *messages.Failure) {
	first := !s.diagnosis.Begun() && s.model.Name == s.own
	if first && (failure.Kind == messages.FailureAuth || failure.Kind == messages.FailureQuota) && !d.Turn.FollowsFailure {
		// If the fault is in this message after all, the next turn fails the same way and finds it.
		d.failTurn(failure)
		return
	}
	if s.move.Action != diagnosis.Experiment {
		d.logRetry(failure)
	}
	if first && isTooMuch(failure) && !s.overflowed {
		s.window = failure.Window
		s.follow(diagnosis.Move{Action: diagnosis.Compact})
	}
	s.refusal = cmp.Or(s.refusal, failure)
	if s.move.Action != diagnosis.Compact {
		s.failure = failure
	}
}

// blameRequest takes a failure that is known to be the request's fault.
func (s *step) blameRequest(d *decision, failure *messages.Failure) {
	switch {
	case s.model.Name != s.own:
		// Nothing is left out to suit a fallback.
		s.hopeless(d, failure)
	case s.diagnosis.Begun():
		s.follow(s.diagnosis.Next(false))
	default:
		s.refusal = failure
		s.follow(s.diagnosis.Begin(s.project(d, nil).Parts(d.Last.Start)))
	}
}

func (s *step) follow(move diagnosis.Move) { s.move, s.failures = move, 0 }

// compact makes the move that summarises the history. A step has one such compaction.
func (s *step) compact(d *decision) {
	again := s.overflowed
	s.overflowed, s.shrunk, s.move.Action = true, true, diagnosis.Send
	if again || !startCompaction(d, s.model, s.project(d, s.move.Without), messages.CompactionStarted{Trigger: transcript.ByOverflow}) {
		s.failure = s.refusal
	}
}

// compactionFailed takes the news that the request is no smaller. The model is
// checked next, since it may have gone down meanwhile.
func (s *step) compactionFailed(failure *messages.Failure) {
	s.compactionFailure = &messages.Failure{
		Kind: failure.Kind, Status: failure.Status,
		Message: "the context is full, and summarising it failed: " + failure.Message,
	}
	s.failure = s.refusal
}

func (s *step) giveUp(d *decision) {
	failure := s.refusal
	if s.compactionFailure != nil && isTooMuch(failure) {
		failure = s.compactionFailure
	} else if entry := s.project(d, nil).Largest(); entry != nil && isTooMuch(failure) {
		// The message is a note from now on, so that a later turn works.
		failure = s.omitTooLarge(d, entry.Seq, failure.Message)
	}
	d.failTurn(failure)
}

// omit logs what an attempt that was answered had left out, so that it stays out.
func (s *step) omit(d *decision) {
	if len(s.move.Without) > 0 {
		for _, event := range s.project(d, nil).Omissions(s.move.Without) {
			d.Emit(event)
		}
	}
}

// newMessagesFit tells the user of each new message that could never fit. If
// that leaves the model nothing to answer, it fails the turn and reports false.
func (s *step) newMessagesFit(d *decision) bool {
	var failure *messages.Failure
	fits := d.Turn.Steps > 0
	for _, entry := range d.Transcript.Unseen() {
		switch {
		case entry.Seq < d.Last.Start:
		case !entry.Exceeds(s.model.ModelInfo):
			fits = true
		case !slices.Contains(entry.TooLarge, s.model.Name):
			failure = s.omitTooLarge(d, entry.Seq, fmt.Sprintf("it has about %d tokens, and the context window has %d",
				transcript.Tokens(entry.Content), transcript.Window(s.model.ModelInfo)))
		}
	}
	if failure != nil && !fits {
		d.failTurn(failure)
		return false
	}
	return true
}

func (s *step) omitTooLarge(d *decision, seq uint64, why string) *messages.Failure {
	text := fmt.Sprintf("the message is too large for the model %s: %s; send it in smaller parts, or switch with /model", s.model.Name, why)
	d.Emit(&messages.MessageOmitted{Model: s.model.Name, Seq: seq, Text: text})
	return &messages.Failure{Kind: messages.FailureOverflow, Message: text}
}
