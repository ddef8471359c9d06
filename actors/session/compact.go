package session

import (
	"errors"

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
		if d.Draining {
			return "", errors.New(shuttingDown)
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
	window := p.trusted(start.Trigger)
	if p.scaled(p.summary) > window/4 {
		// It was written for a larger window.
		freed += p.summary
	}
	if freed == 0 || start.Trigger == byThreshold && p.scaled(freed) < window/10 {
		return false
	}
	d.emit(&start)
	d.summarise(model, p, window, cut, keep)
	return true
}

// scaled corrects an estimate of some history by the provider's own count.
func (p *projection) scaled(tokens int) int {
	return int(float64(tokens) * float64(p.size()-p.fixed) / float64(max(p.history, 1)))
}

// trusted is the window as far as it can be trusted. After an overflow, all that
// is known is that the present request is too much.
func (p *projection) trusted(trigger string) int {
	if trigger == byOverflow {
		return min(p.window(), p.size())
	}
	return p.window()
}

// tail returns how many tokens of the latest history a compaction may spare: a
// quarter, or more of what the model has not yet seen. After an overflow there is
// no second try, and the real window may be far smaller than the history.
func (p *projection) tail(trigger string) (seen, unseen int) {
	quarter := min(p.scaled(p.history), p.window()) / 4
	if trigger == byOverflow {
		return min(quarter, 2*smallMessage), quarter
	}
	return quarter, p.window() * 3 / 5
}

// cutPoint returns how many entries to replace. It spares the tail, a last
// message that is still to be answered, and a reply whose calls are open.
func (d *decision) cutPoint(p *projection, trigger string) int {
	entries, last := d.Transcript.Entries, d.Transcript.lastReply()
	seenLimit, unseenLimit := p.tail(trigger)
	cut, tail := len(entries), 0
	for ; cut > 0; cut-- {
		i := cut - 1
		tail += p.scaled(p.spans[i].tokens)
		limit := seenLimit
		switch unseen := d.Turn != nil && (i > last || i == last && len(entries[i].Results) > 0); {
		case !unseen:
		case i > last && cut == len(entries):
			continue
		case trigger == byOverflow && entries[i].Seq < d.Last.Start:
			// An earlier turn may have failed on it, however small it looks.
			return cut
		default:
			limit = unseenLimit
		}
		if tail > limit {
			break
		}
	}
	if last >= 0 && entries[last].open() {
		return min(cut, last)
	}
	return cut
}

// keepers picks the entries before cut that stay as they are: the goal's
// reference images, and what the open turn was asked to do. freed is the size of the rest.
func (d *decision) keepers(p *projection, cut int, trigger string) (keep []uint64, freed int) {
	spare := max(p.trusted(trigger)/4, smallMessage)
	for i := range cut {
		entry, size := &d.Transcript.Entries[i], p.spans[i].tokens
		task := d.Turn != nil && entry.Seq > d.Last.Start && !entry.isReply() && entry.Source != messages.FromNotice
		switch {
		case d.isGoalReference(entry):
			keep = append(keep, entry.Seq)
		case task && p.scaled(size) <= spare:
			keep, spare = append(keep, entry.Seq), spare-p.scaled(size)
		default:
			freed += size
		}
	}
	return keep, freed
}
