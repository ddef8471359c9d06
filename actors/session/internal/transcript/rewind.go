package transcript

import (
	"slices"

	"troupe/messages"
)

// Gap is the events from From up to Through, whose messages a rewind has taken out.
type Gap struct{ From, Through uint64 }

// CheckRewind refuses a message that the conversation can't go back to.
func (t *Transcript) CheckRewind(to messages.SessionRewound) *messages.Error {
	switch {
	case to.Seq <= t.SummaryThrough:
		return messages.Errorf(messages.RequestConflict, "the message %s has gone into a summary, so the session can't be rewound to it", to.MessageID)
	case slices.ContainsFunc(t.Gaps, func(gap Gap) bool { return gap.From <= to.Seq && to.Seq <= gap.Through }):
		return messages.Errorf(messages.MessageNotFound, "the message %s has already left the conversation", to.MessageID)
	default:
		return nil
	}
}

func (t *Transcript) rewind(gap Gap) {
	cut, _ := t.index(gap.From)
	t.Entries = slices.Clone(t.Entries[:cut])
	t.Instructed = slices.Clone(t.Instructed[:t.instructedBy(gap.From)])
	t.Gaps = append(slices.DeleteFunc(t.Gaps, func(earlier Gap) bool { return earlier.From >= gap.From }), gap)
	if t.ReportedAt >= gap.From {
		t.Reported, t.ReportedAt = 0, 0
	}
}
