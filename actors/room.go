package actors

import (
	"container/list"

	"github.com/dustin/go-humanize"

	"troupe/internal/fair"
	"troupe/messages"
)

// sizeStep is the precision to which the table knows a state's size. Most decisions change a
// state by less, and so need not take the table's lock. MaxLive bounds what this leaves out.
const sizeStep = 16 << 10

// makeRoom passivates quiet sessions until a cold one fits, and refuses its request if only busy
// ones are left. Mail is let past the bounds: its sender stays live until it is delivered, and a
// host full of senders would wait for ever. A request that takes work away is let past that on bytes.
func (t *table) makeRoom(tenant string, request messages.Request) *messages.Error {
	t.passivateWhileFull(&t.sessions, &t.quiet)
	_, isMail := request.(*messages.Mail)
	switch {
	case isMail:
		return nil
	case !t.sessions.Admits(tenant):
		return messages.Errorf(messages.HostUnavailable, "all %d live sessions are busy; try again shortly", len(t.live))
	case !t.bytes.Admits(tenant) && !takesWorkAway(request):
		return t.memoryFull()
	default:
		return nil
	}
}

func takesWorkAway(request messages.Request) bool {
	switch request.(type) {
	case *messages.Remove, *messages.RemoveTimer:
		return true
	default:
		return stopsWork(request)
	}
}

func (t *table) passivateWhileFull(bound *fair.Bound, quiet *list.List) {
	for bound.Full() && quiet.Len() > 0 {
		t.stop(quiet.Front().Value.(*entry))
	}
}

func (t *table) memoryFull() *messages.Error {
	return messages.Errorf(messages.HostUnavailable, "busy sessions hold all %s of max_live_bytes; try again when some have ended, or cancel them",
		humanize.IBytes(uint64(t.config.MaxLiveBytes)))
}

// checkMemory refuses a session that may not grow. One that has no work under way is judged by
// what the others hold, since no wait would make it any smaller.
func (t *table) checkMemory(e *entry, working bool) *messages.Error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !working {
		t.bytes.Add(e.key.Tenant, -e.bytes)
		defer t.bytes.Add(e.key.Tenant, e.bytes)
	}
	if !t.bytes.Admits(e.key.Tenant) {
		return t.memoryFull()
	}
	return nil
}

// resize records the size of a session's state.
func (t *table) resize(e *entry, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[e.key] == e {
		t.bytes.Add(e.key.Tenant, bytes-e.bytes)
		e.bytes = bytes
		t.passivateWhileFull(&t.bytes, &t.large)
	}
}

// reportSize tells the table if the state has grown or shrunk by a step.
func (a *sessionActor) reportSize() {
	if bytes := a.journal.snapshots.StateBytes() / sizeStep * sizeStep; bytes != a.reportedBytes {
		a.reportedBytes = bytes
		a.node.table.resize(a.entry, bytes)
	}
}
