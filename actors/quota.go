package actors

import (
	"sync"

	"troupe/messages"
)

// runningTurns counts each tenant's running sessions on this node.
type runningTurns struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *runningTurns) add(tenant string, delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[tenant] += delta
}

func (t *runningTurns) of(tenant string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[tenant]
}

// setRunning keeps the session's share of its tenant's count up to date.
func (a *sessionActor) setRunning(running bool) {
	switch {
	case running && !a.running:
		a.node.turns.add(a.key().Tenant, 1)
	case !running && a.running:
		a.node.turns.add(a.key().Tenant, -1)
	}
	a.running = running
}

// overQuota refuses a request that would start more turns than the tenant may run.
// Messages that were accepted, and work that agents start, always run.
func (a *sessionActor) overQuota(request messages.Request, limit int) *messages.Error {
	switch request.(type) {
	case *messages.Prompt, *messages.RunCommand, *messages.Retry:
		if a.machine.Status() != messages.Idle {
			return nil
		}
	case *messages.StartChild:
	default:
		return nil
	}
	if limit == 0 || a.node.turns.of(a.key().Tenant) < limit {
		return nil
	}
	return messages.Errorf(messages.TenantLimit, "this tenant has reached its limit of %d running turns; try again when one has ended", limit)
}
