package session

import (
	"errors"
	"slices"

	"troupe/messages"
	"troupe/registry"
)

// What can start a compaction.
const (
	byCommand   = "command"
	byThreshold = "threshold"
	byOverflow  = "overflow"
)

// smallMessage is a size, in tokens, that is not worth summarising or blaming.
const smallMessage = 512

var compactCommand = builtinCommand{
	CommandInfo: messages.CommandInfo{Name: "compact", Description: "Replace the older history with a summary, in requests only"},
	run: func(d *decision, call commandCall) (string, error) {
		if call.args != "" {
			return "", errors.New("/compact takes no arguments")
		}
		if d.Compaction != nil {
			return "", errors.New("a compaction is already under way")
		}
		model, failure := d.model()
		if failure != nil {
			return "", failure
		}
		if !d.compact(model, d.project(model.ModelInfo, false), messages.CompactionStarted{Trigger: byCommand, CommandID: call.id}) {
			return "There is nothing to compact yet.", nil
		}
		d.summariser.ticket = call.ticket
		return "", errUnderWay
	},
}

// compact begins to summarise the older entries, or reports false if too little
// would be gained. Entries only come at the end, so a step may go on meanwhile.
func (d *decision) compact(model registry.Model, p *projection, start messages.CompactionStarted) bool {
	cut := d.cutPoint(p, start.Trigger)
	keep, freed := d.keepers(p, cut, start.Trigger)
	if freed == 0 || start.Trigger == byThreshold && p.scaled(freed) < p.window()/10 {
		return false
	}
	d.emit(&start)
	d.summarise(model, p, cut, keep)
	return true
}

// scaled corrects an estimate of some history by the provider's own count.
func (p *projection) scaled(tokens int) int {
	return int(float64(tokens) * float64(p.size()-p.fixed) / float64(max(p.history, 1)))
}

// room is the window as far as it can be trusted. After an overflow, all that is
// known is that the present history is too much.
func (p *projection) room(trigger string) int {
	if trigger == byOverflow {
		return min(p.window(), p.scaled(p.history))
	}
	return p.window()
}

// cutPoint returns how many entries to replace. It spares the last quarter of
// the history and, as far as it fits, what the model has not yet seen.
func (d *decision) cutPoint(p *projection, trigger string) int {
	entries, room := d.Transcript.Entries, p.room(trigger)
	unseen := len(entries)
	if d.Turn != nil {
		if unseen = d.Transcript.lastReply(); unseen < 0 || len(entries[unseen].Results) == 0 {
			unseen++
		}
	}
	cut, tail := len(entries), 0
	for ; cut > 0; cut-- {
		entry := &entries[cut-1]
		tail += p.scaled(p.spans[cut-1].tokens)
		limit := min(p.scaled(p.history), room) / 4
		if cut > unseen {
			limit = room * 3 / 5
		}
		asked := cut > unseen && cut == len(entries) && !entry.isReply()
		if tail > limit && !asked {
			break
		}
	}
	if last := d.Transcript.lastReply(); last >= 0 && entries[last].open() {
		return min(cut, last)
	}
	return cut
}

// keepers picks the entries before cut that stay as they are: the goal's
// reference images, and what the open turn was asked to do. freed is the size of the rest.
func (d *decision) keepers(p *projection, cut int, trigger string) (keep []uint64, freed int) {
	spare := max(p.room(trigger)/4, smallMessage)
	for i := range cut {
		entry, size := &d.Transcript.Entries[i], p.spans[i].tokens
		task := d.Turn != nil && entry.Seq > d.Last.Start && !entry.isReply() && entry.Source != messages.FromNotice
		switch {
		case d.isGoalReference(entry):
			keep = append(keep, entry.Seq)
		case task && size <= spare:
			keep, spare = append(keep, entry.Seq), spare-size
		default:
			freed += size
		}
	}
	return keep, freed
}

// overflow answers a provider that says the context is full: once by compacting,
// and then by failing the turn. If one message is most of what is left, it is a
// note from then on, so that the next turn works.
func (d *decision) overflow(failure *messages.Failure) {
	step := d.step
	if d.Compaction != nil {
		// A command's compaction is under way; the step is tried again after it.
		d.noteRetry(failure, 0)
		return
	}
	p := d.project(step.model.ModelInfo, step.refused != nil)
	if !step.overflowed {
		step.overflowed, step.shrunk = true, true
		if d.compact(step.model, p, messages.CompactionStarted{Trigger: byOverflow}) {
			d.noteRetry(failure, 0)
			return
		}
	}
	i := slices.IndexFunc(p.spans, func(s span) bool { return s.tokens > smallMessage && s.tokens*2 >= p.history })
	if i >= 0 && !d.Transcript.Entries[i].isReply() {
		failure = d.omitMessage(&d.Transcript.Entries[i], failure.Message)
	}
	d.failTurn(failure)
}
