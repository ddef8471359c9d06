package session

import (
	"fmt"
	"net/http"
	"slices"

	"troupe/messages"
)

// isTooMuch reports whether a request was refused for its size, in tokens or in bytes.
func isTooMuch(failure *messages.Failure) bool {
	return failure.Kind == messages.FailureOverflow || failure.Status == http.StatusRequestEntityTooLarge
}

// overflow answers a provider that says the context is full: once by compacting,
// and then by failing the turn.
func (d *decision) overflow(failure *messages.Failure) {
	step := d.step
	if d.Compaction != nil || d.Draining {
		// The step is tried again after the command's compaction, or by the next machine.
		d.noteRetry(failure, 0)
		return
	}
	step.refused = nil
	p := d.project(step.model.ModelInfo, false)
	if !step.overflowed {
		step.overflowed, step.shrunk = true, true
		if d.compact(step.model, p, messages.CompactionStarted{Trigger: byOverflow}) {
			d.noteRetry(failure, 0)
			return
		}
	}
	if entry := d.culprit(p); entry != nil {
		failure = d.omitMessage(entry, failure.Message)
	}
	d.failTurn(failure)
}

// culprit returns the largest message, if large messages are most of what
// compaction has left. It is a note from then on, so that a later turn works.
func (d *decision) culprit(p *projection) *Entry {
	var culprit *Entry
	largest, large := 0, 0
	for i, span := range p.spans {
		if entry := &d.Transcript.Entries[i]; !entry.isReply() && span.tokens > smallMessage {
			if large += span.tokens; span.tokens >= largest {
				culprit, largest = entry, span.tokens
			}
		}
	}
	if large*2 < p.history-p.summary {
		return nil
	}
	return culprit
}

// freshMessagesFit tells the user of each new message that could never fit. If
// that leaves the model nothing to answer, it fails the turn and reports false.
func (d *decision) freshMessagesFit() bool {
	model, entries := d.step.model.ModelInfo, d.Transcript.Entries
	var failure *messages.Failure
	fits := d.Turn.Steps > 0
	for i := d.Transcript.lastReply() + 1; i < len(entries); i++ {
		switch entry := &entries[i]; {
		case entry.Seq < d.Last.Start:
		case !tooLarge(entry, model):
			fits = true
		case !slices.Contains(entry.TooLarge, model.Name):
			failure = d.omitMessage(entry, fmt.Sprintf("it has about %d tokens, and the context window has %d", tokens(entry.Content), windowOf(model)))
		}
	}
	if failure != nil && !fits {
		d.failTurn(failure)
		return false
	}
	return true
}

func (d *decision) omitMessage(entry *Entry, why string) *messages.Failure {
	model := d.step.model.Name
	text := fmt.Sprintf("the message is too large for the model %s: %s; send it in smaller parts, or switch with /model", model, why)
	d.emit(&messages.MessageOmitted{Model: model, Seq: entry.Seq, Text: text})
	return &messages.Failure{Kind: messages.FailureOverflow, Message: text}
}
