package actors

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"troupe/internal/store"
	"troupe/messages"
)

// callers holds the requests that have not been answered.
type callers struct {
	open map[messages.Ticket]*caller
	// byRPC holds those that a repeat must wait for.
	byRPC map[store.ReceiptKey]*caller
}

type caller struct {
	messages.Envelope
	replyTo *actor.PID
	// repeats came with the same rpcId while this request was open.
	repeats []*caller
}

func receiptKey(key messages.Key, rpc *messages.RPC) store.ReceiptKey {
	return store.ReceiptKey{Session: key, Route: rpc.Route, RPCID: rpc.ID}
}

// Recall returns the reply to a request that was committed before, if it was.
func (d *Directory) Recall(ctx context.Context, key messages.Key, rpc *messages.RPC) (messages.Reply, bool) {
	if rpc == nil {
		return messages.Reply{}, false
	}
	receipt, err := d.Store.Receipt(ctx, receiptKey(key, rpc))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return messages.Reply{}, false
	case err != nil:
		return messages.Reply{Refusal: d.Refusal(key, err)}, true
	case !bytes.Equal(receipt.Digest, rpc.Digest):
		return messages.Reply{Refusal: messages.Errorf(messages.RequestConflict,
			"the rpcId %q was already used for a different request; use a new one", rpc.ID)}, true
	default:
		return messages.Reply{JSON: receipt.Answer}, true
	}
}

func newReceipt(key messages.Key, rpc *messages.RPC, value any) (store.Receipt, error) {
	answer, err := messages.Marshal(value)
	return store.Receipt{Key: receiptKey(key, rpc), Digest: rpc.Digest, Answer: answer}, err
}

func (c *caller) reserves() bool {
	_, reserves := c.Request.(*messages.Reserve)
	return reserves
}

// guarded reports whether the request leaves a receipt. A reservation only looks for one.
func (c *caller) guarded() bool { return c.RPC != nil && !c.reserves() }

func (a *sessionActor) request(envelope messages.Envelope, replyTo *actor.PID) {
	if a.callers.open[envelope.Ticket] != nil {
		// Another node lost its call and tries again. The first try is about to be withdrawn.
		a.dir.System.Root.Send(replyTo, messages.Reply{Refusal: errStillOpen, Untaken: true})
		return
	}
	c := &caller{Envelope: envelope, replyTo: replyTo}
	if a.callers.open == nil {
		a.callers.open = map[messages.Ticket]*caller{}
	}
	a.callers.open[c.Ticket] = c
	if a.machine == nil {
		if refusal := a.load(); refusal != nil {
			a.respond(c, messages.Reply{Refusal: refusal})
			return
		}
	}
	a.take(c)
}

// take decides on a request unless it is a repeat. The receipt is looked up here,
// a read of one key, because only in the mailbox can that not race the first try.
func (a *sessionActor) take(c *caller) {
	if c.RPC != nil {
		if first := a.callers.byRPC[receiptKey(a.key(), c.RPC)]; first != nil {
			first.repeats = append(first.repeats, c)
			// The first may be in line behind this repeat's own reservation.
			a.withdraw(c.Ticket)
			return
		}
	}
	if reply, known := a.dir.Recall(context.Background(), a.key(), c.RPC); known {
		a.respond(c, reply)
		return
	}
	env := a.env()
	if refusal := a.overQuota(c.Request, env.Offer.MaxTurns()); refusal != nil {
		a.respond(c, messages.Reply{Refusal: refusal})
		return
	}
	if c.guarded() {
		if a.callers.byRPC == nil {
			a.callers.byRPC = map[store.ReceiptKey]*caller{}
		}
		a.callers.byRPC[receiptKey(a.key(), c.RPC)] = c
	}
	a.record(a.machine.Request(env, c.Ticket, c.Request))
}

// overQuota refuses a caller a further running session. What was accepted, and
// what agents start, always runs.
func (a *sessionActor) overQuota(request messages.Request, limit int) *messages.Error {
	switch request.(type) {
	case *messages.Prompt, *messages.RunCommand:
		if a.machine.Status() != messages.Idle {
			return nil
		}
	case *messages.StartChild:
	default:
		return nil
	}
	if limit == 0 || a.dir.running.of(a.key().Tenant) < limit {
		return nil
	}
	return messages.Errorf(messages.TenantLimit, "this tenant has reached its limit of %d running turns; try again when one has ended", limit)
}

// callerLeft withdraws a request, or lets go of a repeat, which the machine has not seen.
func (a *sessionActor) callerLeft(ticket messages.Ticket) {
	if c := a.callers.open[ticket]; c != nil && c.RPC != nil {
		if first := a.callers.byRPC[receiptKey(a.key(), c.RPC)]; first != nil {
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
	if delete(a.callers.open, c.Ticket); len(a.callers.open) == 0 {
		a.callers.open = nil
	}
	a.dir.System.Root.Send(c.replyTo, reply)
}

// answered is a reply that waits for its commit.
type answered struct {
	*caller
	reply messages.Reply
}

// answer gives replies, and returns the repeats that were waiting for them.
func (a *sessionActor) answer(replies []answered) (repeats []*caller) {
	for _, r := range replies {
		if r.guarded() {
			delete(a.callers.byRPC, receiptKey(a.key(), r.RPC))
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
