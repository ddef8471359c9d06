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
	// sessions and bytes bound the live sessions by their number and by the size of their states.
	sessions, bytes fair.Bound
	// quiet holds the entries that may be stopped, in the order in which they fell
	// quiet. One timer, set for the first, serves them all. large holds those of them that count towards bytes.
	quiet, large list.List
	sweeper      *time.Timer
	closed       bool
}

type entry struct {
	key messages.Key
	pid *actor.PID
	// waitingSince is the Unix time, in nanoseconds, of the oldest waiting message, or 0.
	waitingSince atomic.Int64

	// The table's lock guards the fields below.
	inFlight int
	bytes    int64
	// quiet and large are the entry's places in the table's lists, and nil while it is busy.
	quiet, large *list.Element
	passivateAt  time.Time
}

// delivery is a message that the table has counted.
type delivery struct {
	message any
}

func newTable(config *Config, newActor func(*entry) actor.Actor) *table {
	t := &table{
		config: config, newActor: newActor, live: map[messages.Key]*entry{},
		sessions: fair.NewBound(int64(config.MaxLive)), bytes: fair.NewBound(config.MaxLiveBytes),
	}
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
		if refused := t.makeRoom(key.Tenant, request.Request); refused != nil {
			return refused
		}
		e = t.spawn(key)
	}
	t.send(e, delivery{request})
	return nil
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
	t.sessions.Add(key.Tenant, 1)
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
	if e.large != nil {
		t.large.Remove(e.large)
		e.large = nil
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
		if e.bytes > 0 {
			e.large = t.large.PushBack(e)
			t.passivateWhileFull(&t.bytes, &t.large)
		}
	}
}

func (t *table) stop(e *entry) {
	t.cancelPassivation(e)
	delete(t.live, e.key)
	t.sessions.Add(e.key.Tenant, -1)
	t.bytes.Add(e.key.Tenant, -e.bytes)
	t.config.System.Root.Stop(e.pid)
}

// sweep passivates the actors whose time has come.
func (t *table) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.quiet.Len() > 0 {
		e := t.quiet.Front().Value.(*entry)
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
