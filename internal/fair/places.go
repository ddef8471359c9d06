package fair

import (
	"container/list"
	"context"
	"slices"
	"sync"
)

// maxLine bounds the claims of one tenant that wait in memory.
const maxLine = 128

// Places bounds how many things go on at once. A tenant that is alone gets sixteen in
// seventeen of them, and a place that comes free goes to the waiting tenant that holds
// the fewest. It is safe for concurrent use.
type Places struct {
	mu sync.Mutex
	ledger
	lines map[string]*line
	// waiting holds the lines that have claims, least recently served first.
	waiting []*line
}

// line is one tenant's claims that wait.
type line struct {
	tenant string
	claims list.List
	// kept counts the room that [Places.KeepRoom] has given out, and keepers holds a
	// channel for each call of it that waits.
	kept    int
	keepers []chan struct{}
}

// NewPlaces returns so many places.
func NewPlaces(limit int) *Places {
	// From 8 places on, the ratio is low enough to leave one free.
	ratio := int64(min(max(limit-1, 7), 16))
	return &Places{ledger: ledger{limit: int64(limit), ratio: ratio, held: Counts{}}, lines: map[string]*line{}}
}

// Claim is a place, or a wait for one.
type Claim struct {
	places *Places
	tenant string
	start  func(*Claim)
	// waits is the claim's element in its line, until it holds a place.
	waits *list.Element
	holds bool
}

// Join calls start once the tenant has a place, perhaps before it returns. start must neither
// block nor use the places. Unless mustWait is set, Join returns nil if the tenant's line is
// full: the caller is then to wait somewhere cheaper, and come back by [Places.KeepRoom].
func (p *Places) Join(tenant string, mustWait bool, start func(*Claim)) *Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &Claim{places: p, tenant: tenant, start: start}
	if p.room(tenant) > 0 {
		p.grant(c)
		return c
	}
	l := p.lineOf(tenant)
	if p.full(l) && !mustWait {
		return nil
	}
	c.waits = l.claims.PushBack(c)
	if l.claims.Len() == 1 {
		p.waiting = append(p.waiting, l)
	}
	return c
}

// Enter is [Places.Join] for a caller that blocks. It returns nil if the line is full or ctx ends.
func (p *Places) Enter(ctx context.Context, tenant string, mustWait bool) *Claim {
	started := make(chan struct{})
	c := p.Join(tenant, mustWait, func(*Claim) { close(started) })
	if c == nil {
		return nil
	}
	select {
	case <-started:
		return c
	case <-ctx.Done():
		c.Leave()
		return nil
	}
}

// Leave gives up the place or the wait. It may be called again.
func (c *Claim) Leave() {
	p := c.places
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.waits != nil {
		p.dequeue(c)
	}
	if !c.holds {
		return
	}
	c.holds = false
	p.add(c.tenant, -1)
	for next := p.next(); next != nil; next = p.next() {
		p.dequeue(next)
		p.grant(next)
	}
}

// KeepRoom waits until the tenant's line has room, ahead of any new claim, and keeps that room
// until release is called. It returns nil if ctx ends first.
func (p *Places) KeepRoom(ctx context.Context, tenant string) (release func()) {
	p.mu.Lock()
	l, kept := p.lineOf(tenant), make(chan struct{})
	l.keepers = append(l.keepers, kept)
	p.shortened(l)
	p.mu.Unlock()
	release = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(l.keepers, kept); i >= 0 {
			l.keepers = slices.Delete(l.keepers, i, i+1)
		} else {
			l.kept--
		}
		p.shortened(l)
	}
	select {
	case <-kept:
		return release
	case <-ctx.Done():
		release()
		return nil
	}
}

func (p *Places) grant(c *Claim) {
	c.holds = true
	p.add(c.tenant, 1)
	c.start(c)
}

// next returns the claim that is to have a free place, if any may.
func (p *Places) next() *Claim {
	var best *line
	for _, l := range p.waiting {
		if p.room(l.tenant) > 0 && (best == nil || p.held[l.tenant] < p.held[best.tenant]) {
			best = l
		}
	}
	if best == nil {
		return nil
	}
	return best.claims.Front().Value.(*Claim)
}

func (p *Places) lineOf(tenant string) *line {
	if p.lines[tenant] == nil {
		p.lines[tenant] = &line{tenant: tenant}
	}
	return p.lines[tenant]
}

func (p *Places) full(l *line) bool { return l.claims.Len()+l.kept >= min(int(p.limit), maxLine) }

func (p *Places) dequeue(c *Claim) {
	l := p.lines[c.tenant]
	l.claims.Remove(c.waits)
	c.waits = nil
	p.waiting = slices.DeleteFunc(p.waiting, func(other *line) bool { return other == l })
	if l.claims.Len() > 0 {
		p.waiting = append(p.waiting, l)
	}
	p.shortened(l)
}

// shortened gives a line's room to its keepers, and forgets the line once it is empty.
func (p *Places) shortened(l *line) {
	for ; len(l.keepers) > 0 && !p.full(l); l.keepers = l.keepers[1:] {
		l.kept++
		close(l.keepers[0])
	}
	if l.claims.Len()+l.kept == 0 {
		delete(p.lines, l.tenant)
	}
}
