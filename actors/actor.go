package actors

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// Messages from the directory.
type (
	withdrawal messages.Ticket
	// deleted says that the session is no longer in the store.
	deleted struct{}
	// drain starts nothing new, and halt stops what is under way.
	drain struct{}
	halt  struct{}
)

// Crash is the reason with which a session's actor fails.
type Crash struct {
	Key messages.Key
	// Err is a commit that failed. If it is nil, Panic and Stack describe a panic.
	Err   error
	Panic any
	Stack []byte
}

// sessionActor is one life of a session's actor. It loads its machine at the
// first request, so a session that can't be loaded refuses each one at once.
type sessionActor struct {
	dir   *Directory
	entry *entry
	self  *actor.PID

	machine  *session.Machine
	log      journal
	callers  callers
	drivers  map[session.Job]*driver
	observer observer
	// draining and halted are the two stages of a shutdown or a handover.
	draining, halted bool
}

func (a *sessionActor) key() messages.Key { return a.entry.key }

// Receive implements [actor.Actor].
func (a *sessionActor) Receive(ctx actor.Context) {
	message, deliveries := ctx.Message(), 0
	switch m := message.(type) {
	case *actor.Started:
		// After a crash, nothing may be waiting for this new life.
		a.self = ctx.Self()
		a.dir.handled(a.entry, 0, toStop)
		return
	case *actor.Stopping, *actor.Restarting:
		return
	case *actor.Stopped:
		handedOver := a.draining && a.machine != nil
		a.unload(errClosing)
		if handedOver {
			a.dir.Supervisor.Wake(a.key())
		}
		a.dir.actors.Done()
		return
	case delivery:
		deliveries = 1
		if _, isRequest := m.message.(messages.Envelope); !isRequest {
			message = m.message
		}
	}
	defer func() {
		if reason := recover(); reason != nil {
			a.crash(reason, deliveries)
		}
	}()
	a.handle(message)
	a.dir.handled(a.entry, deliveries, a.need())
}

func (a *sessionActor) handle(message any) {
	switch message := message.(type) {
	case delivery:
		a.request(message.message.(messages.Envelope), message.replyTo)
	case withdrawal:
		a.callerLeft(messages.Ticket(message))
	case *driver:
		a.driverDone(message)
	case *batch:
		a.committed(message)
	case deleted:
		a.unload(notFound(a.key().ID))
	case drain:
		a.draining = true
	case halt:
		a.draining, a.halted = true, true
		a.stopDrivers()
	}
}

func (a *sessionActor) need() need {
	switch {
	case a.machine == nil:
		return toStop
	case a.log.busy():
		return toStay
	case a.draining && !a.driving():
		return toStop
	case a.machine.Quiet():
		return toRest
	default:
		return toStay
	}
}

// crash answers everyone who waits, and leaves the rest to the supervisor.
// Proto.Actor would drop the current message unanswered and log no stack.
func (a *sessionActor) crash(reason any, deliveries int) {
	crash, refusal := &Crash{Key: a.key(), Panic: reason, Stack: debug.Stack()}, errRestarted
	if failed, ok := reason.(commitFailed); ok {
		crash = &Crash{Key: a.key(), Err: failed.err}
		if errors.Is(failed.err, store.ErrFull) {
			refusal = errFull
		}
	}
	a.unload(refusal)
	a.dir.handled(a.entry, deliveries, toStay)
	panic(crash)
}

// load reads the session from the store, and takes up its unfinished work.
func (a *sessionActor) load() *messages.Error {
	if refusal := a.dir.Supervisor.Hold(a.key()); refusal != nil {
		return refusal
	}
	loaded, err := a.dir.read(context.Background(), a.key())
	if err != nil {
		return a.dir.Refusal(a.key(), err)
	}
	a.machine = session.New(a.key().Tenant, loaded.state)
	a.log = journal{epoch: loaded.epoch + 1, snapshots: loaded.snapshots}
	a.observer.start(a)
	a.dir.Hub.reached(a.key(), a.machine.Seq)
	a.record(a.machine.Resume(a.env()))
	return nil
}

// unload throws the machine away. Only a commit that is already with the store still counts.
func (a *sessionActor) unload(refusal *messages.Error) {
	a.stopDrivers()
	if last := a.log.abandon(); last != nil && last.err == nil {
		a.dir.Hub.publish(a.key(), last.commit.Events)
		a.answer(last.replies)
	}
	a.refuseAll(refusal)
	if a.machine != nil {
		a.observer.stop(a)
		a.machine = nil
	}
}

func (a *sessionActor) env() session.Env {
	return session.Env{
		Now:      now(),
		Offer:    a.dir.Registry.Offer(a.key().Tenant),
		Limits:   &a.dir.Limits,
		Jitter:   rand.Float64(),
		Draining: a.draining,
		Draft:    a.draft,
	}
}

// now is a time that is the same after a trip through the log.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
