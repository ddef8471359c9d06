package actors

import (
	"context"
	"maps"
	"sync"

	"troupe/internal/fair"
	"troupe/internal/history"
	"troupe/internal/store"
)

// runningTurns counts running turns: those of this node's actors, and those that wait in
// the store. For the latter it keeps a figure that is never too low, and so has to ask the
// store only when a tenant seems to be at its limit.
type runningTurns struct {
	store store.Wakes

	mu   sync.Mutex
	live fair.Counts
	// stored is the store's count by [history.TenantTag], or nil until it has been read. Each
	// tenant's figure in handed, which only grows, was at readAt when that reading began.
	stored         map[string]int
	handed, readAt map[string]int
}

func newRunningTurns(db store.Wakes) *runningTurns {
	return &runningTurns{store: db, live: fair.Counts{}, handed: map[string]int{}}
}

// add changes the count of live turns. With toStore, one has passed to the store.
func (t *runningTurns) add(tenant string, delta int, toStore bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live.Add(tenant, int64(delta))
	if toStore {
		t.handed[tenant]++
	}
}

// take counts one more turn, unless the tenant is at a limit other than 0.
func (t *runningTurns) take(tenant string, limit int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit > 0 && int(t.live[tenant])+t.waiting(tenant) >= limit {
		return false
	}
	t.live.Add(tenant, 1)
	return true
}

func (t *runningTurns) waiting(tenant string) int {
	waiting := t.handed[tenant] - t.readAt[tenant]
	if len(t.stored) > 0 {
		waiting += t.stored[history.TenantTag(tenant)]
	}
	return waiting
}

// recountIfFull asks the store if its answer could decide the tenant's next turn.
func (t *runningTurns) recountIfFull(ctx context.Context, tenant string, limit int) error {
	t.mu.Lock()
	live := int(t.live[tenant])
	matters := live < limit && (t.stored == nil || live+t.waiting(tenant) >= limit)
	t.mu.Unlock()
	if !matters {
		return nil
	}
	_, err := t.recount(ctx)
	return err
}

// recount reads the store's waits, and returns them.
func (t *runningTurns) recount(ctx context.Context) (map[string]int, error) {
	t.mu.Lock()
	before := maps.Clone(t.handed)
	t.mu.Unlock()
	waits, err := t.store.Waits(ctx)
	if err != nil {
		return nil, err
	}
	stored := map[string]int{}
	for key, count := range waits {
		stored[history.ParseWait(key).Tenant] += count
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stored, t.readAt = stored, before
	return waits, nil
}
