package actors

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

var errStillOpen = messages.Errorf(messages.HostUnavailable, "an earlier try of the request is under way; try again with the same rpcId")

// callers holds the requests that have not been answered.
type callers struct {
	open map[messages.Ticket]*caller
	// byRPC holds those that a repeat must wait for.
	byRPC map[store.ReceiptKey]*caller
}

type caller struct {
	messages.Envelope
	// ctx is the caller's. It ends the store's reads for this request, which hold up the mailbox.
	ctx     context.Context
	replyTo *actor.PID
	// claimed is set by whichever comes first: the actor, which then must answer, or a
	// caller that leaves while its request is still in the mailbox.
	claimed atomic.Bool
	// repeats came with the same rpcId while this request was open.
	repeats []*caller
	// releaseStorage, unless nil, gives back the bytes that were set aside for the request.
	releaseStorage func()
}

func (c *caller) reserves() bool {
	_, reserves := c.Request.(*messages.Reserve)
	return reserves
}

// leavesReceipt is false for a reservation, which only looks for a receipt.
func (c *caller) leavesReceipt() bool { return c.RPC != nil && !c.reserves() }

func (a *sessionActor) request(c *caller) {
	if c.claimed.Swap(true) {
		return
	}
	if a.callers.open[c.Ticket] != nil {
		// Another node lost its call and tries again. The first try is about to be withdrawn.
		a.node.config.System.Root.Send(c.replyTo, messages.Reply{Refusal: errStillOpen, Untaken: true})
		return
	}
	if a.callers.open == nil {
		a.callers.open = map[messages.Ticket]*caller{}
	}
	a.callers.open[c.Ticket] = c
	switch request := c.Request.(type) {
	case *messages.NextDelivery:
		a.unattended = a.unattended || a.machine == nil
	case *messages.Retry:
		a.unattended = request.Admitted != ""
	default:
		a.unattended = false
	}
	a.urgent = a.urgent || stopsWork(c.Request) && a.node.diskIsFull()
	if a.machine == nil {
		if refusal := a.load(c.ctx); refusal != nil {
			a.respond(c, messages.Reply{Refusal: refusal})
			return
		}
	}
	a.decide(c)
}

// decide hands a request to the machine unless it is a repeat. The actor looks the rpcId up
// itself, so a retry can't overtake the original request.
func (a *sessionActor) decide(c *caller) {
	if c.RPC != nil {
		if first := a.callers.byRPC[history.ReceiptKey(a.key(), c.RPC)]; first != nil {
			first.repeats = append(first.repeats, c)
			// The first may be in line behind this repeat's own reservation.
			a.withdraw(c.Ticket)
			return
		}
	}
	if reply, known := a.node.Catalog.Recall(c.ctx, a.key(), c.RPC); known {
		a.respond(c, reply)
		return
	}
	if a.machine.NeedsAncestors(c.Request) {
		if err := a.inherit(c.ctx); err != nil {
			a.respond(c, messages.Reply{Refusal: a.node.refusal(a.key(), err)})
			return
		}
	}
	if err := a.paced(c.ctx, func() { a.admit(c) }); err != nil {
		a.respond(c, messages.Reply{Refusal: a.node.refusal(a.key(), err)})
	}
}

// admit checks the quotas after the wait for CPU, since others may use them up during it.
func (a *sessionActor) admit(c *caller) {
	if refusal := a.checkQuotas(c); refusal != nil {
		a.respond(c, messages.Reply{Refusal: refusal})
		return
	}
	if c.leavesReceipt() {
		if a.callers.byRPC == nil {
			a.callers.byRPC = map[store.ReceiptKey]*caller{}
		}
		a.callers.byRPC[history.ReceiptKey(a.key(), c.RPC)] = c
	}
	env := a.env()
	env.Caller = c.Trace
	a.record(a.machine.Request(env, c.Ticket, c.Request))
}

// callerLeft withdraws a request, or lets go of a repeat, which the machine has not seen.
func (a *sessionActor) callerLeft(ticket messages.Ticket) {
	if c := a.callers.open[ticket]; c != nil && c.RPC != nil {
		if first := a.callers.byRPC[history.ReceiptKey(a.key(), c.RPC)]; first != nil {
			if i := slices.Index(first.repeats, c); i >= 0 {
				first.repeats = slices.Delete(first.repeats, i, i+1)
				a.respond(c, messages.Reply{Refusal: errStillOpen})
			}
		}
	}
	a.withdraw(ticket)
}

func (a *sessionActor) withdraw(ticket messages.Ticket) {
	if a.machine != nil {
		a.record(a.machine.Request(a.env(), ticket, &messages.Withdraw{}))
	}
}

func (a *sessionActor) respond(c *caller, reply messages.Reply) {
	if c.releaseStorage != nil {
		c.releaseStorage()
	}
	delete(a.callers.open, c.Ticket)
	if len(a.callers.open) == 0 {
		a.callers.open = nil
	}
	a.node.config.System.Root.Send(c.replyTo, reply)
}

// answered is a reply that waits for its commit.
type answered struct {
	*caller
	reply messages.Reply
}

// answer gives replies, and returns the repeats that were waiting for them.
func (a *sessionActor) answer(replies []answered) (repeats []*caller) {
	for _, r := range replies {
		if r.leavesReceipt() {
			delete(a.callers.byRPC, history.ReceiptKey(a.key(), r.RPC))
		}
		a.respond(r.caller, r.reply)
		repeats = append(repeats, r.repeats...)
	}
	if len(a.callers.byRPC) == 0 {
		a.callers.byRPC = nil
	}
	return repeats
}

func (a *sessionActor) refuseAll(refusal *messages.Error) {
	for _, c := range slices.Collect(maps.Values(a.callers.open)) {
		a.respond(c, messages.Reply{Refusal: refusal})
	}
	a.callers = callers{}
}
