package session

import (
	"fmt"
	"slices"

	"troupe/messages"
)

// A message that a content filter refuses stays in the transcript, where it would
// fail every later turn. So a refused step is tried once more without what earlier
// turns left unanswered. Only if that works does it stay out.

// leftOver returns the seqs of the messages and results of earlier turns that the
// model has never answered, and is still sent.
func (d *decision) leftOver() []uint64 {
	var seqs []uint64
	for _, entry := range d.Transcript.Entries[max(d.Transcript.lastReply(), 0):] {
		unanswered := !entry.isReply() || len(entry.Results) > 0
		if unanswered && entry.Seq < d.Last.Start && !slices.Contains(entry.Filtered, d.step.model.Name) {
			seqs = append(seqs, entry.Seq)
		}
	}
	return seqs
}

func (d *decision) omitFiltered() {
	model := d.step.model.Name
	for _, seq := range d.step.filtered {
		d.emit(&messages.MessageOmitted{
			Model: model, Seq: seq, Filtered: true,
			Text: fmt.Sprintf("The model %s gets a note in place of an earlier message, because its provider refuses requests that hold it.", model),
		})
	}
}

// withheld returns the entry with a note for its message, or for each of its results.
func (e Entry) withheld() *Entry {
	note := say("[This is left out: the model's provider refused it.]")
	if !e.isReply() {
		e.Content, e.TooLarge = note, nil
	}
	e.Results = slices.Clone(e.Results)
	for i := range e.Results {
		e.Results[i].Content = note
	}
	return &e
}
