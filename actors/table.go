package actors

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/internal/fair"
	"troupe/internal/refusal"
	"troupe/messages"
)

// table holds the live sessions, and is the only way to their actors. It counts
// the deliveries that an actor has not yet handled, and stops an actor only while
// that count is 0. Proto.Actor silently drops what is queued at a stop, so
// anything less would lose a message that races passivation.
type table struct {
	config   *Config
	newActor func(*entry) actor.Actor
	// actors counts those that have not yet stopped.
	actors sync.WaitGroup

	mu   sync.Mutex
	live map[messages.Key]*entry
	// held counts the live sessions of each tenant.
	held fair.Counts
	// quiet holds the entries that may be stopped, in the order in which they fell
	// quiet. One timer, set for the first, serves them all.
	quiet   list.List
	sweeper *time.Timer
	closed  bool
}

type entry struct {
	key messages.Key
	pid *actor.PID
	// waitingSince is the Unix time, in nanoseconds, of the oldest waiting message, or 0.
	waitingSince atomic.Int64

	// The table's lock guards the fields below.
	inFlight int
	// quiet is the entry's place in the table's list, or nil while it is busy.
	quiet       *list.Element
	passivateAt time.Time
}

// delivery is a message that the table has counted.
type delivery struct {
	message any
}

func newTable(config *Config, newActor func(*entry) actor.Actor) *table {
	t := &table{config: config, newActor: newActor, live: map[messages.Key]*entry{}, held: fair.Counts{}}
	t.sweeper = time.AfterFunc(time.Hour, t.sweep)
	t.sweeper.Stop()
	return t
}

// deliver wakes the session if it is cold, and puts a request in its mailbox.
func (t *table) deliver(key messages.Key, request *caller) *messages.Error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return refusal.Closing
	}
	e := t.live[key]
	if e == nil {
		for len(t.live) >= t.config.MaxLive && t.quiet.Len() > 0 {
			t.stop(t.longestQuiet())
		}
		if !t.hasRoom(key, request.Request) {
			return messages.Errorf(messages.HostUnavailable, "all %d live sessions are busy; try again shortly", len(t.live))
		}
		e = t.spawn(key)
	}
	t.send(e, delivery{request})
	return nil
}

// hasRoom reports whether a cold session may wake. Busy sessions can't be put out, so a
// tenant that has few is let past the bound when others have filled it. So is mail: its
// sender stays live until it is delivered, and a host full of senders would wait for ever.
func (t *table) hasRoom(key messages.Key, request messages.Request) bool {
	const assured = 16
	_, isMail := request.(*messages.Mail)
	return len(t.live) < t.config.MaxLive || isMail || t.held[key.Tenant]*assured < int64(t.config.MaxLive)
}

// sendIfLive sends a message that means nothing to a cold session.
func (t *table) sendIfLive(key messages.Key, message any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.live[key]; e != nil {
		t.send(e, delivery{message: message})
	}
}

func (t *table) spawn(key messages.Key) *entry {
	e := &entry{key: key}
	props := actor.PropsFromProducer(func() actor.Actor { return t.newActor(e) }, actor.WithGuardian(t.config.Supervisor))
	t.actors.Add(1)
	e.pid = t.config.System.Root.Spawn(props)
	t.live[key] = e
	t.held.Add(key.Tenant, 1)
	return e
}

func (t *table) send(e *entry, message delivery) {
	t.cancelPassivation(e)
	e.inFlight++
	t.config.System.Root.Send(e.pid, message)
}

func (t *table) cancelPassivation(e *entry) {
	if e.quiet != nil {
		t.quiet.Remove(e.quiet)
		e.quiet = nil
	}
}

// actorState is what an actor tells the table after a message.
type actorState int

const (
	// busy has work under way.
	busy actorState = iota
	// quiet holds nothing that its log does not, and only a delivery can change that.
	quiet
	// finished holds no session, has drained or waits for a model, so it can stop at once.
	finished
)

// handled is called by an actor after each message, with 1 if that was a delivery.
func (t *table) handled(e *entry, deliveries int, state actorState) {
	if deliveries == 0 && state == busy {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e.inFlight -= deliveries
	switch {
	case state == busy || e.inFlight > 0 || t.live[e.key] != e:
	case state == finished:
		t.stop(e)
	case e.quiet == nil:
		e.quiet, e.passivateAt = t.quiet.PushBack(e), time.Now().Add(t.config.PassivateAfter)
		if t.quiet.Len() == 1 {
			t.sweeper.Reset(t.config.PassivateAfter)
		}
	}
}

func (t *table) longestQuiet() *entry { return t.quiet.Front().Value.(*entry) }

func (t *table) stop(e *entry) {
	t.cancelPassivation(e)
	delete(t.live, e.key)
	t.held.Add(e.key.Tenant, -1)
	t.config.System.Root.Stop(e.pid)
}

// sweep passivates the actors whose time has come.
func (t *table) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.quiet.Len() > 0 {
		e := t.longestQuiet()
		if wait := time.Until(e.passivateAt); wait > 0 {
			t.sweeper.Reset(wait)
			return
		}
		t.stop(e)
	}
}

func (t *table) isBusy(key messages.Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.live[key]
	return e != nil && e.quiet == nil
}

// oldestMessage returns the age, in seconds, of the oldest message that waits in a running session.
func (t *table) oldestMessage() float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now().UnixNano()
	oldest := now
	for _, e := range t.live {
		if since := e.waitingSince.Load(); since != 0 {
			oldest = min(oldest, since)
		}
	}
	return time.Duration(now - oldest).Seconds()
}
