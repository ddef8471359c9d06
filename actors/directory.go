package actors

import (
	"cmp"
	"container/list"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"troupe/actors/session"
	"troupe/attachment"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// Config is what sessions run on. Only Attachments and Cluster may be left out.
type Config struct {
	// Cluster routes between the nodes that share the store.
	Cluster     Router
	System      *actor.ActorSystem
	Supervisor  Supervisor
	Store       store.Store
	Registry    *registry.Registry
	Attachments *attachment.Service
	Hub         *Hub
	Metrics     *metrics.Metrics
	Log         zerolog.Logger

	Limits session.Limits
	// PassivateAfter is how long an actor with nothing to do stays in memory.
	PassivateAfter time.Duration
	// MaxLive bounds the actors. At the bound, the one that has rested longest makes room.
	MaxLive int
	// MaxModelCalls bounds the calls to one model at once.
	MaxModelCalls int
}

// Supervisor decides what follows a [Crash].
type Supervisor interface {
	actor.SupervisorStrategy
	// Hold says why a session may not be loaded now, or returns nil.
	Hold(key messages.Key) *messages.Error
	// Crashed reports whether the session has crashed of late.
	Crashed(key messages.Key) bool
	// Wake has a session take up its unfinished work, wherever it now lives.
	Wake(key messages.Key)
}

// Directory is the only way to a session's actor. It counts the deliveries that
// an actor has not yet handled, and stops an actor only while that count is 0.
// Proto.Actor drops what is queued at a stop without a word, so anything less
// would lose the message that races passivation.
type Directory struct {
	Config
	Router
	tickets   atomic.Uint64
	creations singleflight.Group
	gates     gates
	running   tally
	// drivers counts their goroutines, and actors those that have not yet stopped.
	drivers, actors sync.WaitGroup

	mu   sync.Mutex
	live map[messages.Key]*entry
	// resting holds the entries that may be stopped, longest rested first. One
	// timer, set for the first, serves them all.
	resting list.List
	sweeper *time.Timer
	closed  bool
}

type entry struct {
	key messages.Key
	pid *actor.PID
	// waitingSince is the Unix time, in nanoseconds, of the oldest waiting message, or 0.
	waitingSince atomic.Int64

	// The directory's lock guards the rest.
	inFlight  int
	rest      *list.Element
	restUntil time.Time
}

// delivery is a message that the directory has counted.
type delivery struct {
	message any
	replyTo *actor.PID
}

// NewDirectory returns a directory in which every session is cold.
func NewDirectory(config Config) *Directory {
	d := &Directory{Config: config, live: map[messages.Key]*entry{}}
	d.Router = cmp.Or[Router](config.Cluster, Local{d})
	// Tickets cross nodes, so each node counts from a place of its own.
	d.tickets.Store(rand.Uint64())
	d.gates.limit = config.MaxModelCalls
	d.sweeper = time.AfterFunc(time.Hour, d.sweep)
	d.sweeper.Stop()
	d.Metrics.WatchOldestMessage(d.oldestMessage)
	return d
}

// deliver wakes the session if it is cold, and puts a request in its mailbox.
func (d *Directory) deliver(key messages.Key, envelope messages.Envelope, replyTo *actor.PID) *messages.Error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errClosing
	}
	e := d.live[key]
	if e == nil {
		for len(d.live) >= d.MaxLive && d.resting.Len() > 0 {
			d.retire(d.longestRested())
		}
		// Mail is let past the bound: its sender stays live until it is delivered,
		// so a host full of senders would wait for ever.
		if _, isMail := envelope.Request.(*messages.Mail); len(d.live) >= d.MaxLive && !isMail {
			return messages.Errorf(messages.HostUnavailable, "all %d live sessions are busy; try again shortly", len(d.live))
		}
		e = d.spawn(key)
	}
	d.post(e, delivery{envelope, replyTo})
	return nil
}

// nudge sends a message that means nothing to a cold session.
func (d *Directory) nudge(key messages.Key, message any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.live[key]; e != nil {
		d.post(e, delivery{message: message})
	}
}

func (d *Directory) spawn(key messages.Key) *entry {
	e := &entry{key: key}
	props := actor.PropsFromProducer(func() actor.Actor { return &sessionActor{dir: d, entry: e} }, actor.WithGuardian(d.Supervisor))
	d.actors.Add(1)
	e.pid = d.System.Root.Spawn(props)
	d.live[key] = e
	return e
}

func (d *Directory) post(e *entry, message delivery) {
	d.stir(e)
	e.inFlight++
	d.System.Root.Send(e.pid, message)
}

func (d *Directory) stir(e *entry) {
	if e.rest != nil {
		d.resting.Remove(e.rest)
		e.rest = nil
	}
}

// need is what an actor wants of the directory after a message.
type need int

const (
	// toStay has work under way.
	toStay need = iota
	// toRest holds nothing that its log does not, and only a delivery can change that.
	toRest
	// toStop is not even worth keeping.
	toStop
)

// handled is called by an actor after each message, with 1 if that was a delivery.
func (d *Directory) handled(e *entry, deliveries int, need need) {
	if deliveries == 0 && need == toStay {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	e.inFlight -= deliveries
	switch {
	case need == toStay || e.inFlight > 0 || d.live[e.key] != e:
	case need == toStop:
		d.retire(e)
	case e.rest == nil:
		e.rest, e.restUntil = d.resting.PushBack(e), time.Now().Add(d.PassivateAfter)
		if d.resting.Len() == 1 {
			d.sweeper.Reset(d.PassivateAfter)
		}
	}
}

func (d *Directory) longestRested() *entry { return d.resting.Front().Value.(*entry) }

func (d *Directory) retire(e *entry) {
	d.stir(e)
	delete(d.live, e.key)
	d.System.Root.Stop(e.pid)
}

func (d *Directory) sweep() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.resting.Len() > 0 {
		e := d.longestRested()
		if wait := time.Until(e.restUntil); wait > 0 {
			d.sweeper.Reset(wait)
			return
		}
		d.retire(e)
	}
}

func (d *Directory) oldestMessage() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now().UnixNano()
	oldest := now
	for _, e := range d.live {
		if since := e.waitingSince.Load(); since != 0 {
			oldest = min(oldest, since)
		}
	}
	return time.Duration(now - oldest).Seconds()
}
