package subagents

import (
	"fmt"
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// A child that works on sends its answers ahead once it has this many, or this much text in them.
const (
	maxUnheard      = 32
	maxUnheardBytes = 64 << 10
)

// Unheard is what a child has answered since its parent last heard from it. A
// child can answer many times before it rests: people and its own children write to it too.
type Unheard struct {
	Answers []Answer `json:",omitempty"`
	// Latest is the last text of the open turn, unless that is among the answers.
	Latest string `json:",omitempty"`
	// Reason is how the last turn ended or, once that is over, its run.
	Reason messages.TurnEndReason `json:",omitempty"`
}

// Answer is a reply that called no tool, or else the last words of a turn.
type Answer struct {
	Reason messages.TurnEndReason
	Text   string
}

// replied keeps a final reply at once, because a steer may yet prolong its turn.
func (u *Unheard) replied(reply *messages.AssistantMessage) {
	if text := messages.TextOf(reply.Content); !messages.Blank(text) {
		u.Latest = text
	}
	if !reply.Truncated && !reply.Interrupted && !slices.ContainsFunc(reply.Content, blocks.IsCall) {
		u.keep(messages.EndCompleted)
	}
}

func (u *Unheard) turnEnded(end *messages.TurnEnded) {
	if end.Error != nil {
		u.Latest = strings.TrimSpace(fmt.Sprintf("Error: %s\n\n%s", end.Error.Message, u.Latest))
	}
	u.keep(end.Reason)
	u.Reason = end.Reason
}

// runEnded adds what a run has that its last turn did not: a failure, or a value. The
// value stands alone, because the answers before it were only steps towards it.
func (u *Unheard) runEnded(end *messages.RunEnded) {
	switch {
	case end.Output != nil:
		u.Answers = []Answer{{end.Reason, string(end.Output)}}
	case end.Reason != u.Reason:
		u.turnEnded(&messages.TurnEnded{Reason: end.Reason, Error: end.Error})
	}
}

// keep adds an answer. That a turn ended badly is news even if it said nothing.
func (u *Unheard) keep(reason messages.TurnEndReason) {
	if u.Latest != "" || reason != messages.EndCompleted {
		u.Answers, u.Latest = append(u.Answers, Answer{reason, u.Latest}), ""
	}
}

func (u *Unheard) full() bool {
	size := 0
	for _, answer := range u.Answers {
		size += len(answer.Text)
	}
	return len(u.Answers) >= maxUnheard || size >= maxUnheardBytes
}

// content words the answers for the parent, each with at most limit bytes of its text.
func (u *Unheard) content(limit int) []messages.Block {
	var parts []string
	for i, answer := range u.Answers {
		text := blocks.Shorten(answer.Text, limit)
		if len(u.Answers) > 1 {
			text = strings.TrimSpace(fmt.Sprintf("[Answer %d of %d, %s]\n%s", i+1, len(u.Answers), answer.Reason, text))
		}
		parts = append(parts, text)
	}
	return blocks.Textf("%s", strings.Join(parts, "\n\n"))
}
