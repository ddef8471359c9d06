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
	// IsValue says that Text is JSON that fits an output schema.
	IsValue bool `json:",omitzero"`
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
	if end.Output != nil {
		// The answers since the last value were only steps towards this one.
		u.Answers = slices.DeleteFunc(u.Answers, func(answer Answer) bool { return !answer.IsValue })
		u.Answers, u.Latest = append(u.Answers, Answer{Reason: end.Reason, Text: string(end.Output), IsValue: true}), ""
	}
	if end.Error != nil {
		u.Latest = strings.TrimSpace(fmt.Sprintf("Error: %s\n\n%s", end.Error.Message, u.Latest))
	}
	u.keep(end.Reason)
	u.Reason = end.Reason
}

// rejected forgets the last answer, which did not fit the output schema.
func (u *Unheard) rejected() {
	if last := len(u.Answers) - 1; last >= 0 && !u.Answers[last].IsValue {
		u.Answers = u.Answers[:last]
	}
}

// runEnded adds a failure that the run's last turn did not have.
func (u *Unheard) runEnded(end *messages.RunEnded) {
	if end.Reason != u.Reason {
		u.turnEnded(&messages.TurnEnded{Reason: end.Reason, Error: end.Error})
	}
}

// keep adds an answer. That a turn ended badly is news even if it said nothing.
func (u *Unheard) keep(reason messages.TurnEndReason) {
	if u.Latest != "" || reason != messages.EndCompleted {
		u.Answers, u.Latest = append(u.Answers, Answer{Reason: reason, Text: u.Latest}), ""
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
