package runner

import (
	"container/list"
	"context"
	"slices"
	"sync"
)

// gates bounds the calls to each model. A place that comes free goes to the
// waiting tenant that holds the fewest, so one tenant's backlog does not stand
// between another and the model.
type gates struct {
	limit int

	mu      sync.Mutex
	byModel map[string]*gate
}

type gate struct {
	inside  int
	tenants map[string]*share
	// waiting holds the shares that have a queue, least recently served first.
	waiting []*share
}

type share struct {
	inside int
	// queue holds a channel for each call that waits, closed when it may enter.
	queue list.List
}

// enter waits for a place, and reports false if ctx ends first.
func (g *gates) enter(ctx context.Context, model, tenant string) (leave func(), entered bool) {
	g.mu.Lock()
	gate, share := g.find(model, tenant)
	leave = func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		gate.leave(share)
	}
	if gate.inside < g.limit {
		gate.admit(share)
		g.mu.Unlock()
		return leave, true
	}
	turn := make(chan struct{})
	place := share.queue.PushBack(turn)
	if share.queue.Len() == 1 {
		gate.waiting = append(gate.waiting, share)
	}
	g.mu.Unlock()

	select {
	case <-turn:
		return leave, true
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-turn:
		gate.leave(share)
	default:
		gate.dequeue(share, place)
	}
	return nil, false
}

func (g *gates) find(model, tenant string) (*gate, *share) {
	if g.byModel == nil {
		g.byModel = map[string]*gate{}
	}
	if g.byModel[model] == nil {
		g.byModel[model] = &gate{tenants: map[string]*share{}}
	}
	gate := g.byModel[model]
	if gate.tenants[tenant] == nil {
		gate.tenants[tenant] = &share{}
	}
	return gate, gate.tenants[tenant]
}

func (g *gate) admit(s *share) {
	g.inside++
	s.inside++
}

func (g *gate) leave(s *share) {
	g.inside--
	s.inside--
	if len(g.waiting) == 0 {
		return
	}
	next := slices.MinFunc(g.waiting, func(a, b *share) int { return a.inside - b.inside })
	first := next.queue.Front()
	g.dequeue(next, first)
	g.admit(next)
	close(first.Value.(chan struct{}))
}

func (g *gate) dequeue(s *share, place *list.Element) {
	s.queue.Remove(place)
	g.waiting = slices.DeleteFunc(g.waiting, func(other *share) bool { return other == s })
	if s.queue.Len() > 0 {
		g.waiting = append(g.waiting, s)
	}
}
