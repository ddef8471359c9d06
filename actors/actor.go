package actors

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/actors/internal/runner"
	"troupe/actors/session"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
)

// Messages from the table.
type (
	withdrawal messages.Ticket
	// deleted says that the session is no longer in the store.
	deleted struct{}
	// drain starts nothing new, and halt stops what is under way.
	drain struct{}
	halt  struct{}
)

var errRestarted = messages.Errorf(messages.HostUnavailable, "the session is restarting; try again with the same rpcId")

// Crash is the reason with which a session's actor fails.
type Crash struct {
	Key messages.Key
	// Err is a commit that failed. If it is nil, Panic and Stack describe a panic.
	Err   error
	Panic any
	Stack []byte
}

// sessionActor runs one session, from a spawn or a restart to the next stop. It loads
// its machine at the first request, so a session that can't be loaded refuses each at once.
type sessionActor struct {
	node  *Node
	entry *entry
	self  *actor.PID

	machine  *session.Machine
	payer    runner.Payer
	journal  journal
	callers  callers
	drivers  map[session.Job]*driver
	observer observer
	turns    sessionTurns
	// reportedBytes is the size of the state as the table knows it.
	reportedBytes int64
	// deciding says that a piece of the tenant's CPU work is under way in this actor.
	deciding bool
	// urgent lets commits use a full disk's reserve, from a request that stops work
	// until the mail that it leads to has settled.
	urgent bool
	// unattended says that the session is in memory for the host, which ended a wait or delivers its events, and not for a caller.
	unattended bool
	// draining and halted are the two stages of a shutdown or a handover.
	draining, halted bool
}

func (a *sessionActor) key() messages.Key { return a.entry.key }

// rootID returns the id of a child's root, or "" for a top-level session.
func (a *sessionActor) rootID() string {
	if ancestors := a.machine.Settings.Ancestors; len(ancestors) > 0 {
		return ancestors[0]
	}
	return ""
}

// Receive implements [actor.Actor].
func (a *sessionActor) Receive(ctx actor.Context) {
	message, deliveries := ctx.Message(), 0
	switch m := message.(type) {
	case *actor.Started:
		// An actor that restarted after a crash stops again unless a delivery waits for it.
		a.self = ctx.Self()
		a.node.table.handled(a.entry, 0, finished)
		return
	case *actor.Stopping, *actor.Restarting:
		return
	case *actor.Stopped:
		handedOver := a.draining && a.machine != nil
		a.unload(refusal.Closing)
		if handedOver {
			a.node.config.Supervisor.Wake(a.key())
		}
		a.node.table.actors.Done()
		return
	case delivery:
		deliveries = 1
		message = m.message
	}
	defer func() {
		if reason := recover(); reason != nil {
			a.crash(reason, deliveries)
		}
	}()
	a.handle(message)
	a.node.table.handled(a.entry, deliveries, a.state())
}

func (a *sessionActor) handle(message any) {
	switch message := message.(type) {
	case *caller:
		a.request(message)
	case withdrawal:
		a.callerLeft(messages.Ticket(message))
	case *driver:
		a.driverDone(message)
	case *batch:
		a.committed(message)
	case deleted:
		a.unload(refusal.NotFound(a.key().ID))
	case drain:
		a.draining = true
	case halt:
		a.draining, a.halted = true, true
		a.stopDrivers()
	}
}

// paced runs a decision as its tenant's work, unless ctx ends while that waits. A decision that
// follows from another, as a repeat does from the answer to its first try, is part of the same work.
func (a *sessionActor) paced(ctx context.Context, decide func()) error {
	if !a.deciding {
		work, err := a.node.config.CPU.Begin(ctx, a.key().Tenant)
		if err != nil {
			return err
		}
		a.deciding = true
		defer func() {
			a.deciding = false
			work.End()
		}()
	}
	decide()
	return nil
}

func (a *sessionActor) state() actorState {
	switch {
	case a.machine == nil:
		return finished
	case a.journal.busy():
		return busy
	case a.draining && !a.driving():
		return finished
	case a.machine.Quiet() && (a.machine.WaitsFor() != nil || a.unattended && a.machine.Status() == messages.Idle):
		// An outage or a crowded model can hold any number of sessions, which all resume in the end.
		return finished
	case a.machine.Quiet():
		return quiet
	default:
		return busy
	}
}

// crash answers everyone who waits, and leaves the rest to the supervisor.
// Proto.Actor would drop the current message unanswered and log no stack.
func (a *sessionActor) crash(reason any, deliveries int) {
	crash, refused := &Crash{Key: a.key(), Panic: reason, Stack: debug.Stack()}, errRestarted
	if failed, ok := reason.(commitFailed); ok {
		crash = &Crash{Key: a.key(), Err: failed.err}
		if errors.Is(failed.err, store.ErrFull) {
			refused = refusal.Full
		}
		if errors.Is(failed.err, store.ErrBroken) {
			refused = refusal.Broken
		}
		if errors.Is(failed.err, store.ErrDamaged) {
			refused = refusal.Damaged
		}
	}
	a.unload(refused)
	a.node.table.handled(a.entry, deliveries, busy)
	panic(crash)
}

// load reads the session from the store, and takes up its unfinished work.
func (a *sessionActor) load(ctx context.Context) *messages.Error {
	if refused := a.node.config.Supervisor.Hold(a.key()); refused != nil && (!a.urgent || refused.Code != messages.HostStorageFull) {
		return refused
	}
	loaded, epoch, err := history.Load(ctx, a.node.config.Store, a.key())
	if err != nil {
		return a.node.refusal(a.key(), err)
	}
	a.machine = session.New(a.key().Tenant, loaded.State)
	a.payer = runner.Payer{Tenant: a.key().Tenant, User: loaded.UserID}
	a.journal = journal{epoch: epoch + 1, snapshots: loaded.Snapshots}
	a.observer.start(a)
	a.node.hub.Reached(a.key(), a.machine.Seq)
	a.record(a.machine.Resume(a.env()))
	return nil
}

// unload throws the machine away. Only a commit that is already with the store still counts.
func (a *sessionActor) unload(refused *messages.Error) {
	a.stopDrivers()
	batches := a.journal.batches
	last := a.journal.abandon()
	a.chargeAbandoned(batches, last)
	if last != nil && last.err == nil {
		a.node.hub.Publish(a.key(), last.builder.Commit.Events)
		a.answer(last.replies)
	}
	a.refuseAll(refused)
	if a.machine != nil {
		a.observer.stop(a)
		a.machine = nil
		a.countTurns()
	}
	a.urgent = false
}

func (a *sessionActor) env() session.Env {
	return session.Env{
		Agents:   a.findAgent,
		Now:      history.Now(),
		Offer:    a.node.config.Registry.Offer(a.key().Tenant),
		Limits:   &a.node.config.Limits,
		Jitter:   rand.Float64(),
		Draining: a.draining,
		Draft:    a.draft,
		Bill:     a.bill,
		Quota:    a,
		Tracer:   a.node.config.Tracer,
	}
}

func (a *sessionActor) findAgent(id messages.AgentID) (*messages.Agent, *messages.Error) {
	return a.node.Catalog.AgentsOf(context.Background(), a.key().Tenant)(id)
}
