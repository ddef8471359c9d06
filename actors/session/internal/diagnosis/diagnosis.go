// Package diagnosis finds out what is wrong with a request that a model refuses
// while it answers others. Every service words its errors differently, so this
// reads none of them: it sends parts of the request, and sees which are taken.
//
// The order is fixed:
//
//  1. The new messages alone. If they are refused, nothing can be left out to help.
//  2. The whole request again, so that nothing is blamed on one observation.
//  3. Each group of the other parts alone, and the halves of a group that is
//     refused, down to single parts. A part that is refused alone is at fault.
//  4. The request without the parts at fault. If it is still refused, it is too
//     much in sum, and is tried without its older images, compacted, and without any image.
package diagnosis

import (
	"math"
	"slices"

	"troupe/actors/session/internal/transcript"
)

// MaxExperiments bounds the requests of stage 3.
const MaxExperiments = 40

// Action is the kind of a [Move].
type Action int

const (
	// Send makes a real attempt. If it is answered, what it left out stays out.
	Send Action = iota
	// Experiment sends a request whose reply nobody sees.
	Experiment
	// Compact summarises the history and then sends. If there is nothing to summarise, it counts as refused.
	Compact
	// GiveUp fails the turn.
	GiveUp
)

// Move is what to do next, and which parts of the request to leave out.
type Move struct {
	Action  Action
	Without []transcript.Part
}

type stage int

const (
	notBegun stage = iota
	newMessagesAlone
	wholeAgain
	searching
	shrinking
)

// Diagnosis follows one step. Its zero value is ready for the step's first refusal.
type Diagnosis struct {
	stage stage
	parts transcript.Parts
	// queue holds the sets of parts that are still to be sent alone. The first is under way.
	queue       [][]transcript.Part
	experiments int
	atFault     []transcript.Part
	// toolsRefused says that the tools were refused together.
	toolsRefused bool
	// remaining holds the moves of the last stage.
	remaining []Move
}

// Begun reports whether the step has had a refusal.
func (d *Diagnosis) Begun() bool { return d.stage != notBegun }

// Begin takes the first refusal of a request, which has these parts.
func (d *Diagnosis) Begin(parts transcript.Parts) Move {
	*d = Diagnosis{stage: newMessagesAlone, parts: parts}
	if len(d.allBut(nil)) == 0 {
		return Move{Action: GiveUp}
	}
	return Move{Experiment, d.allBut(nil)}
}

// Next takes the outcome of the last move. A [Send] that was answered ends the diagnosis.
func (d *Diagnosis) Next(answered bool) Move {
	switch d.stage {
	case newMessagesAlone:
		if !answered {
			return Move{Action: GiveUp}
		}
		d.stage = wholeAgain
		return Move{Action: Send}
	case wholeAgain:
		d.stage = searching
		d.queue = slices.DeleteFunc(d.groups(), func(group []transcript.Part) bool { return len(group) == 0 })
	case searching:
		d.record(answered)
	default:
	}
	if len(d.queue) > 0 {
		d.experiments++
		// Beside the new messages, a sound part could be refused for the size of both.
		return Move{Experiment, append(d.allBut(d.queue[0]), d.parts.New...)}
	}
	if d.stage == searching {
		d.stage, d.remaining = shrinking, d.smallerForms()
	}
	if len(d.remaining) == 0 {
		return Move{Action: GiveUp}
	}
	move := d.remaining[0]
	d.remaining = d.remaining[1:]
	return move
}

func (d *Diagnosis) groups() [][]transcript.Part {
	return [][]transcript.Part{d.parts.NewImages, d.parts.OldImages, d.parts.Unanswered, d.parts.Tools, d.parts.History}
}

func (d *Diagnosis) allBut(kept []transcript.Part) []transcript.Part {
	keep := transcript.SetOf(kept)
	return slices.DeleteFunc(slices.Concat(d.groups()...), func(part transcript.Part) bool { return keep[part] })
}

// record takes the outcome of sending the first set in the queue alone.
func (d *Diagnosis) record(answered bool) {
	set := d.queue[0]
	d.queue = d.queue[1:]
	if answered {
		return
	}
	d.toolsRefused = d.toolsRefused || set[0].Kind == transcript.Tool
	switch {
	case len(set) == 1:
		d.atFault = append(d.atFault, set...)
	case d.experiments+len(d.queue)+2 <= MaxExperiments:
		d.queue = append(d.queue, set[:len(set)/2], set[len(set)/2:])
	case set[0].Kind == transcript.Image:
		// A model that takes no images refuses each. Text that is refused all over is left to compaction.
		d.atFault = append(d.atFault, set...)
	}
}

func (d *Diagnosis) smallerForms() (moves []Move) {
	isTool := func(part transcript.Part) bool { return part.Kind == transcript.Tool }
	if d.toolsRefused && !slices.ContainsFunc(d.atFault, isTool) {
		// There are too many tools. Which of them to do without is for the caller to say.
		return nil
	}
	var without []transcript.Part
	sendWithout := func(more []transcript.Part) {
		before, out := len(without), transcript.SetOf(without)
		without = slices.Concat(without, slices.DeleteFunc(slices.Clone(more), func(part transcript.Part) bool { return out[part] }))
		if len(without) > before {
			moves = append(moves, Move{Send, without})
		}
	}
	sendWithout(d.atFault)
	sendWithout(d.parts.OldImages)
	moves = append(moves, Move{Compact, d.atFault})
	sendWithout(d.parts.NewImages)
	return moves
}

// Conclusive reports whether a request that has failed so often in a row is at fault,
// at a model where this share of good requests fail by chance. Bad luck must be less
// likely than one in a billion.
func Conclusive(failures int, chance float64) bool {
	return math.Pow(chance, float64(failures)) < 1e-9
}
