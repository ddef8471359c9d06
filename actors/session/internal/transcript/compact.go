package transcript

import "troupe/messages"

// What can start a compaction.
const (
	ByCommand   = "command"
	ByThreshold = "threshold"
	ByOverflow  = "overflow"
)

// smallMessage is a size, in tokens, that is not worth summarising or blaming.
const smallMessage = 512

// Compaction says why the history is to be summarised, and what must be spared.
type Compaction struct {
	Trigger string
	// TurnStart is the seq at which the open turn began, or 0 if none is open.
	TurnStart uint64
	// Pinned reports whether an entry must stay as it is.
	Pinned func(*Entry) bool
}

// Compact returns the job of summarising the older entries, or nil if too little
// would be gained. Entries only come at the end, so a step may go on meanwhile.
func (p *Projection) Compact(c Compaction) *Summariser {
	cut := p.cutPoint(c)
	keep, freed := p.keepers(c, cut)
	window := p.trusted(c.Trigger)
	if p.scaled(p.summary) > window/4 {
		// The last summary was written for a larger window.
		freed += p.summary
	}
	if freed == 0 || c.Trigger == ByThreshold && p.scaled(freed) < window/10 {
		return nil
	}
	s := p.summariser(window, cut, keep)
	if c.Trigger != ByOverflow {
		s.inPlace = p.askInPlace(cut, s.summaryBytes())
	}
	return s
}

// scaled corrects an estimate of some history by the provider's own count.
func (p *Projection) scaled(tokens int) int {
	return int(float64(tokens) * float64(p.size()-p.fixed) / float64(max(p.history, 1)))
}

// trusted is the window as far as it can be trusted. After an overflow, all that
// is known is that the present request is too much.
func (p *Projection) trusted(trigger string) int {
	if trigger == ByOverflow {
		return min(p.window(), p.size())
	}
	return p.window()
}

// tail returns how many tokens of the latest history a compaction may spare: a
// quarter, or more of what the model has not yet seen. After an overflow there is
// no second try, and the real window may be far smaller than the history.
func (p *Projection) tail(trigger string) (seen, unseen int) {
	quarter := min(p.scaled(p.history), p.window()) / 4
	if trigger == ByOverflow {
		return min(quarter, 2*smallMessage), quarter
	}
	return quarter, p.window() * 3 / 5
}

// cutPoint returns how many entries to replace. It spares the tail, the
// messages that are still to be answered, and a reply whose calls are open.
func (p *Projection) cutPoint(c Compaction) int {
	entries, last := p.from.Entries, p.from.lastReply()
	seenLimit, unseenLimit := p.tail(c.Trigger)
	cut, tail := len(entries), 0
	for ; cut > 0; cut-- {
		i := cut - 1
		tail += p.scaled(p.spans[i].tokens)
		limit := seenLimit
		switch unseen := c.TurnStart > 0 && (i > last || i == last && len(entries[i].Results) > 0); {
		case !unseen:
		case i > last && (cut == len(entries) || entries[i].Seq > c.TurnStart):
			continue
		case c.Trigger == ByOverflow && entries[i].Seq < c.TurnStart:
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

// keepers picks the entries before cut that stay as they are: those that are
// pinned, and what the open turn was asked to do. freed is the size of the rest.
func (p *Projection) keepers(c Compaction, cut int) (keep []uint64, freed int) {
	spare := max(p.trusted(c.Trigger)/4, smallMessage)
	for i := range cut {
		entry, size := &p.from.Entries[i], p.spans[i].tokens
		task := c.TurnStart > 0 && entry.Seq > c.TurnStart && !entry.IsReply() && entry.Source != messages.FromNotice
		switch {
		case c.Pinned(entry):
			keep = append(keep, entry.Seq)
		case task && p.scaled(size) <= spare:
			keep, spare = append(keep, entry.Seq), spare-p.scaled(size)
		default:
			freed += size
		}
	}
	return keep, freed
}

// Largest returns the largest message, if large messages are most of what
// compaction has left, and otherwise nil.
func (p *Projection) Largest() (entry *Entry) {
	largest, large := 0, 0
	for i, span := range p.spans {
		if !p.from.Entries[i].IsReply() && span.tokens > smallMessage {
			large += span.tokens
			if span.tokens >= largest {
				entry, largest = &p.from.Entries[i], span.tokens
			}
		}
	}
	if large*2 < p.history-p.summary {
		return nil
	}
	return entry
}
