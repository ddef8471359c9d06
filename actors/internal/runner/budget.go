package runner

import (
	"context"
	"sync"

	"troupe/messages"
)

// outputAllowance is what a call under way is expected to write, in tokens.
const outputAllowance = 4096

// budgets makes the calls under way count towards their tree's token budget. The store
// knows only of those that have ended, and a thousand children can start at once.
type budgets struct {
	limit int64

	mu     sync.Mutex
	byRoot map[messages.Key]*account
}

// account lasts while any child of a tree has a call that is under way or waits.
type account struct {
	calls           int
	spent, reserved int64
	// largest is the dearest call so far. No later one is expected to cost less.
	largest int64
	// settled is closed, and replaced, whenever a reservation is given up.
	settled chan struct{}
}

// reserve waits until the tree can afford a call of about so many tokens. spent is the
// store's count. The reservation lasts until ctx ends, which is after the call's usage is
// committed. It returns nil if the budget is spent or ctx ends first, and otherwise a
// function that takes the call's real cost.
func (b *budgets) reserve(ctx context.Context, root messages.Key, spent, tokens int64) (settle func(cost int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.byRoot[root]
	if a == nil {
		a = &account{settled: make(chan struct{})}
		b.byRoot[root] = a
	}
	a.calls, a.spent = a.calls+1, max(a.spent, spent)
	var reservation int64
	release := func(cost int64) {
		a.reserved, a.spent, a.largest, reservation = a.reserved-reservation, a.spent+cost, max(a.largest, cost), 0
		close(a.settled)
		a.settled = make(chan struct{})
	}
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if reservation > 0 {
			release(0)
		}
		a.calls--
		if a.calls == 0 {
			delete(b.byRoot, root)
		}
	})
	for a.spent < b.limit && a.spent+a.reserved >= b.limit && ctx.Err() == nil {
		settled := a.settled
		b.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	if a.spent >= b.limit || ctx.Err() != nil {
		return nil
	}
	reservation = max(tokens+outputAllowance, a.largest)
	a.reserved += reservation
	return func(cost int64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		release(cost)
	}
}

// Refilled says that a caller has refilled a tree's budget, of which spent is now used.
func (r *Runner) Refilled(root messages.Key, spent int64) {
	r.budgets.mu.Lock()
	defer r.budgets.mu.Unlock()
	if a := r.budgets.byRoot[root]; a != nil {
		a.spent = spent
	}
}
