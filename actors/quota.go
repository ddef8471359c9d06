package actors

import (
	"slices"

	"troupe/internal/store"
	"troupe/messages"
)

// checkQuotas refuses a request that the tenant has no room for. Whether a message starts
// a turn is known only when its time has come, so the machine asks about that itself.
func (a *sessionActor) checkQuotas(c *caller) (refused *messages.Error) {
	bytes, adds := textAdded(c.Request)
	if !adds {
		return nil
	}
	if bytes > 0 {
		if refused := a.node.table.checkMemory(a.entry, len(a.drivers) > 0); refused != nil {
			return refused
		}
	}
	if refused := a.checkSpending(c); refused != nil {
		return refused
	}
	if refused := a.checkUser(c, bytes); refused != nil {
		return refused
	}
	c.releaseStorage, refused = a.node.Catalog.ReserveStorage(a.key().Tenant, int64(bytes))
	if refused != nil {
		return refused
	}
	if err := a.node.turns.recountIfFull(c.ctx, a.key().Tenant, a.maxTurns()); err != nil {
		return a.node.refusal(a.key(), err)
	}
	if _, startsChild := c.Request.(*messages.StartChild); startsChild {
		return a.TakeTurn()
	}
	return nil
}

// userInboxBytes is the text in an inbox from which an end user may add no more. With their
// limit on turns, it bounds the memory that their sessions can keep from the tenant's others.
const userInboxBytes = 1 << 20

// checkUser holds an end user to their part of the tenant's memory and storage.
func (a *sessionActor) checkUser(c *caller, bytes int) *messages.Error {
	if c.User == 0 {
		return nil
	}
	_, adds := c.Request.(*messages.Prompt)
	if edit, edits := c.Request.(*messages.Edit); edits {
		adds = edit.Text != nil
	}
	if adds && a.machine.Inbox.WaitingBytes() >= userInboxBytes {
		return messages.Errorf(messages.InboxFull, "the messages that wait already hold %d MiB of text; take one back, or try again when some have been answered", userInboxBytes>>20)
	}
	return a.node.Catalog.CheckUserStorage(c.ctx, a.key().Tenant, store.UserID(c.User), int64(bytes))
}

// textAdded returns the bytes of text in a request, and false for one that is never refused
// for want of storage. Attachments are left out: they are on disk by now, and refusing them
// would let a tenant that is just under its limit upload any number.
func textAdded(request messages.Request) (bytes int, adds bool) {
	var content []messages.Block
	switch request := request.(type) {
	case *messages.Prompt:
		content = request.Content
	case *messages.StartChild:
		content = request.Content
	case *messages.SetTimer:
		content = request.Content
	case *messages.Respond:
		bytes, content = len(request.Text), request.Content
	case *messages.RunCommand:
		bytes = len(request.Args)
	case *messages.Rewind:
		if request.Then != nil {
			content = request.Then.Content
		}
	case *messages.Retry:
		return 0, request.Admitted == ""
	case *messages.Edit:
		if request.Text != nil {
			bytes = len(*request.Text)
		}
	case *messages.Update:
		if request.System != nil {
			bytes = len(*request.System)
		}
	case *messages.Reserve:
	default:
		return 0, false
	}
	for i := range content {
		bytes += len(content[i].Text)
	}
	return bytes, true
}

// CheckStorage implements [session.Quota].
func (a *sessionActor) CheckStorage() *messages.Error {
	return a.node.Catalog.CheckStorage(a.key().Tenant)
}

// sessionTurns is what one actor adds to its tenant's count of running turns.
type sessionTurns struct {
	// own says that the session's turn is counted here, and not in the store.
	own bool
	// starting holds the children that callers have started and that don't yet count themselves.
	starting []string
	counted  int
}

func (a *sessionActor) maxTurns() int { return a.node.config.Registry.Offer(a.key().Tenant).MaxTurns() }

// TakeTurn implements [session.Quota]. The next countTurns gives the turn back unless it has begun.
func (a *sessionActor) TakeTurn() *messages.Error {
	limit := a.maxTurns()
	if !a.node.turns.take(a.key().Tenant, limit) {
		return messages.Errorf(messages.TenantLimit, "this tenant has reached its limit of %d running turns; try again when one has ended", limit)
	}
	a.turns.counted++
	return nil
}

// countTurns brings the actor's part of the count up to date. A turn that waits passes to
// the store's count once that is synced, and comes back before the commit that ends the wait.
func (a *sessionActor) countTurns() {
	t, toStore := &a.turns, false
	switch {
	case a.machine == nil:
		// The last commit may have begun a wait.
		toStore, t.own, t.starting = t.own, false, nil
	case !a.machine.Waits():
		t.own = a.machine.Status() == messages.Running
	case !a.journal.busy():
		toStore, t.own = t.own, false
	}
	t.starting = slices.DeleteFunc(t.starting, func(id string) bool { return len(a.machine.Outbox[id]) == 0 })
	count := len(t.starting)
	if t.own {
		count++
	}
	if count != t.counted || toStore {
		a.node.turns.add(a.key().Tenant, count-t.counted, toStore)
		t.counted = count
	}
}
