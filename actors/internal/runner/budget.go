package runner

import (
	"context"
	"sync"

	"troupe/internal/store"
	"troupe/messages"
)

// outputAllowance is what a call under way is expected to write, in tokens.
const outputAllowance = 4096

// budgets makes the calls under way count towards their tree's token budget, and towards daily
// limits. The store knows only of those that have ended, and a thousand can start at once.
type budgets struct {
	mu       sync.Mutex
	accounts map[budgetKey]*account
}

// budgetKey names a tree's tokens by its root. With a day, it names the money of the root's tenant or of a user.
type budgetKey struct {
	root messages.Key
	user store.UserID
	day  store.Day
}

// account lasts while any call that counts towards it is under way or waits.
type account struct {
	calls           int
	spent, reserved int64
	// largest is the dearest call so far. No later one is expected to cost less.
	largest int64
	// settled is closed, and replaced, whenever a reservation is given up.
	settled chan struct{}
}

// reserve waits until a budget can afford a call of about the expected size. spent is the
// store's count. The reservation lasts until ctx ends, which is after the call's usage is
// committed. It returns nil if the budget is spent or ctx ends first, and otherwise a
// function that takes the call's real cost.
func (b *budgets) reserve(ctx context.Context, key budgetKey, limit, spent, expected int64) (settle func(cost int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[key]
	if a == nil {
		a = &account{settled: make(chan struct{})}
		b.accounts[key] = a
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
			delete(b.accounts, key)
		}
	})
	for a.spent < limit && a.spent+a.reserved >= limit && ctx.Err() == nil {
		settled := a.settled
		b.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	if a.spent >= limit || ctx.Err() != nil {
		return nil
	}
	reservation = max(expected, a.largest)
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
	if a := r.budgets.accounts[budgetKey{root: root}]; a != nil {
		a.spent = spent
	}
}
