package access

import (
	"context"
	"errors"
	"sync"
	"time"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// sweepEvery is how soon after their last turn a user is out of memory.
const sweepEvery = 5 * time.Second

// Limit returns what one user may have of something: their own limit, but at most a quarter
// of their tenant's, so that no user can use that up. A tenant's limit of 0 means none.
func Limit(own, tenants int) int {
	if tenants == 0 {
		return own
	}
	return min(own, max(tenants/4, 1))
}

// Turns bounds how many sessions each user has set to work through this node. It remembers
// the sessions, and asks the store whether they still work. A turn therefore counts while it
// waits for a model with no actor, or runs on another node, and its end costs nothing.
type Turns struct {
	Store store.Store

	mu    sync.Mutex
	users map[store.UserID]started
}

// started holds a user's sessions that may be at work.
type started map[messages.Key]requests

// requests counts those that could set a session to work.
type requests struct{ begun, ended int }

// Admit comes before a request that may set a session to work, and done after it.
func (t *Turns) Admit(ctx context.Context, head store.Head, limit int) (done func(), _ error) {
	if !t.begin(head, limit) {
		if err := t.forgetResting(ctx, head.UserID); err != nil {
			return nil, err
		}
		if !t.begin(head, limit) {
			return nil, messages.Errorf(messages.TenantLimit, "you already have %d conversations being answered; try again when one has finished", limit)
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		counts := t.users[head.UserID][head.Key]
		counts.ended++
		t.users[head.UserID][head.Key] = counts
	}, nil
}

func (t *Turns) begin(head store.Head, limit int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	user := head.UserID
	if t.users == nil {
		t.users = map[store.UserID]started{}
	}
	if t.users[user] == nil {
		t.users[user] = started{}
		t.sweepLater(user)
	}
	counts, known := t.users[user][head.Key]
	if !known && !works(head) && len(t.users[user]) >= limit {
		return false
	}
	counts.begun++
	t.users[user][head.Key] = counts
	return true
}

func (t *Turns) sweepLater(user store.UserID) {
	time.AfterFunc(sweepEvery, func() {
		err := t.forgetResting(context.Background(), user)
		t.mu.Lock()
		defer t.mu.Unlock()
		switch {
		case len(t.users[user]) == 0:
			delete(t.users, user)
		case !errors.Is(err, store.ErrClosed):
			t.sweepLater(user)
		}
	})
}

// forgetResting drops the sessions that are not at work, unless a request may be about to change that.
func (t *Turns) forgetResting(ctx context.Context, user store.UserID) error {
	settled := started{}
	t.mu.Lock()
	for key, counts := range t.users[user] {
		if counts.begun == counts.ended {
			settled[key] = counts
		}
	}
	t.mu.Unlock()
	for key, counts := range settled {
		working, err := t.treeWorks(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		t.mu.Lock()
		if !working && t.users[user][key] == counts {
			delete(t.users[user], key)
		}
		t.mu.Unlock()
	}
	return nil
}

func (t *Turns) treeWorks(ctx context.Context, root messages.Key) (bool, error) {
	top, err := t.Store.Head(ctx, root)
	if err != nil {
		return false, err
	}
	for member, err := range history.Tree(ctx, t.Store, top) {
		if err != nil || works(member.Head) {
			return err == nil, err
		}
	}
	return false, nil
}

// works is false for a session that only waits for an answer, so an abandoned question holds no place.
func works(head store.Head) bool { return head.Activity == store.Unfinished || head.WaitsFor != "" }
