package session

import (
	"fmt"
	"net/http"
	"slices"

	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// omitForGood logs what an attempt that worked had left out, so that it stays out.
func (s *step) omitForGood(d *decision) {
	if s.refused != nil {
		d.Emit(transcript.OmitImages(s.model.Name, messages.OmitRefused, s.refused))
	}
	for _, seq := range s.filtered {
		d.Emit(&messages.MessageOmitted{
			Model: s.model.Name, Seq: seq, Filtered: true,
			Text: fmt.Sprintf("The model %s gets a note in place of an earlier message, because its provider refuses requests that hold it.", s.model.Name),
		})
	}
}

// isTooMuch reports whether a request was refused for its size, in tokens or in bytes.
func isTooMuch(failure *messages.Failure) bool {
	return failure.Kind == messages.FailureOverflow || failure.Status == http.StatusRequestEntityTooLarge
}

// overflow answers a provider that says the context is full: once by compacting,
// and then by failing the turn.
func (s *step) overflow(d *decision, failure *messages.Failure) {
	if d.Compaction != nil || d.Draining {
		// The step is tried again after the command's compaction, or by the next machine.
		d.logRetry(failure, 0)
		return
	}
	s.refused = nil
	p := d.project(s.model, transcript.Trial{})
	if !s.overflowed {
		s.overflowed, s.shrunk = true, true
		if startCompaction(d, s.model, p, messages.CompactionStarted{Trigger: transcript.ByOverflow}) {
			d.logRetry(failure, 0)
			return
		}
	}
	if entry := p.Largest(); entry != nil {
		// The message is a note from now on, so that a later turn works.
		failure = s.omitTooLarge(d, entry.Seq, failure.Message)
	}
	d.failTurn(failure)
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
