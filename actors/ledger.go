package actors

import (
	"errors"
	"slices"

	"troupe/actors/internal/runner"
	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// Usage reaches the ledger with the commit that logs it. This file counts the calls
// that no log will hold, because their session was deleted, restarted or halted.

// bill gives the machine the tab of a call that it stops.
func (a *sessionActor) bill(job session.Job) (messages.ModelReply, bool) {
	if d := a.drivers[job]; d != nil && d.call != nil {
		return d.call.tab.Take()
	}
	return messages.ModelReply{}, false
}

// modelCall is what it takes to count a driver's call of a model.
type modelCall struct {
	tab    runner.Tab
	model  messages.ModelInfo
	tokens int
}

// chargeCall counts a call that is being stopped, unless the machine has.
func (a *sessionActor) chargeCall(call *modelCall) {
	if reply, billed := call.tab.Take(); billed {
		a.charge([]store.Usage{runner.Entry(call.model, call.tokens, reply)})
	}
}

// unwritten are the errors after which a commit is known not to have happened.
var unwritten = []error{store.ErrNotFound, store.ErrFenced, store.ErrObjectGone, store.ErrFull, store.ErrInvalid}

// chargeAbandoned counts the usage in decisions that were dropped. last is the one that was with
// the store, or nil. If it may have been written it is left out, so that nothing counts twice.
func (a *sessionActor) chargeAbandoned(batches []*batch, last *batch) {
	for _, b := range batches {
		switch usage := b.builder.Commit.Usage; {
		case b != last || slices.ContainsFunc(unwritten, func(err error) bool { return errors.Is(b.err, err) }):
			a.charge(usage)
		case b.err == nil:
			a.node.runner.Charged(a.key().Tenant, usage)
		}
	}
}

func (a *sessionActor) charge(usage []store.Usage) {
	if len(usage) == 0 {
		return
	}
	for i := range usage {
		usage[i].Agent = a.machine.AgentName()
	}
	n, payer := a.node, a.payer
	n.drivers.Go(func() { n.runner.Charge(n.lifetime, payer, usage...) })
}

// checkSpending refuses a request that would set the model to work past a daily limit.
func (a *sessionActor) checkSpending(c *caller) *messages.Error {
	if !callsModel(c.Request) {
		return nil
	}
	if err := a.node.runner.CheckSpending(c.ctx, a.payer); err != nil {
		return a.node.refusal(a.key(), err)
	}
	return nil
}

func callsModel(request messages.Request) bool {
	switch request := request.(type) {
	case *messages.Prompt, *messages.StartChild, *messages.Retry:
		return true
	case *messages.Rewind:
		return request.Then != nil
	default:
		return false
	}
}
