package actors

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"troupe/actors/session"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/messages"
)

// maxBatchBytes stops further decisions from joining a commit.
const maxBatchBytes = 8 << 20

// batch is a run of decisions that share one commit.
type batch struct {
	builder history.Builder
	bytes   int
	events  []messages.Event
	replies []answered
	effects []session.Effect
	// summary is the session after these decisions, once the batch is sealed.
	summary messages.Session
	sealed  bool
	// fence commits the batch even if it has nothing to write.
	fence bool

	// The store sets these.
	spent int64
	err   error
}

// journal holds the decisions that are not yet synced, oldest first. At most the
// first is with the store.
type journal struct {
	epoch     uint64
	snapshots history.Snapshots
	batches   []*batch
	writing   *sync.WaitGroup
	// spent is the tree's count of tokens as of the last commit.
	spent int64
	// working says that this actor's last commit left the session's head other than at rest.
	working bool
}

func (j *journal) busy() bool { return len(j.batches) > 0 }

// abandon drops every decision. It waits for the one that is with the store and
// returns it, so that the next machine loads a log that has stopped moving.
func (j *journal) abandon() (last *batch) {
	if j.writing != nil {
		j.writing.Wait()
		last = j.batches[0]
	}
	*j = journal{}
	return last
}

// commitFailed unwinds an actor whose machine is now ahead of its log.
type commitFailed struct{ err error }

func must[T any](value T, err error) T {
	if err != nil {
		panic(commitFailed{err})
	}
	return value
}

// record queues a decision behind those before it.
func (a *sessionActor) record(outcome session.Outcome) {
	j := &a.journal
	if !j.busy() || j.batches[len(j.batches)-1].sealed {
		after := a.machine.Seq - uint64(len(outcome.Events))
		j.batches = append(j.batches, &batch{builder: history.Builder{Commit: store.Commit{Key: a.key(), Epoch: j.epoch, After: after}}})
	}
	b := j.batches[len(j.batches)-1]
	for _, event := range outcome.Events {
		record := must(b.builder.Add(event))
		b.events = append(b.events, event)
		b.bytes += len(record.JSON)
		j.snapshots.Logged(record)
	}
	for _, reply := range outcome.Replies {
		c := a.callers.open[reply.Ticket]
		if c.leavesReceipt() && reply.Refusal == nil {
			if err := b.builder.AddReceipt(a.key(), c.RPC, reply.Value); err != nil {
				panic(commitFailed{err})
			}
		}
		// Another node may have written since this one loaded the session, and only
		// a commit finds that out. A reservation is checked again anyway.
		b.fence = b.fence || a.node.config.Cluster != nil && !c.reserves()
		if posted, ok := reply.Value.(messages.Posted); ok && posted.Child.ID != "" {
			a.turns.starting = append(a.turns.starting, posted.Child.ID)
		}
		if !reply.Provisional {
			b.replies = append(b.replies, answered{c, messages.Reply{Value: reply.Value, Refusal: reply.Refusal}})
		}
	}
	b.effects = append(b.effects, outcome.Effects...)
	a.recordSpans(outcome.Spans)
	if b.bytes > maxBatchBytes {
		a.seal(b)
	}
	b.builder.Commit.Urgent = b.builder.Commit.Urgent || a.urgent
	a.countTurns()
	a.observer.decided(a)
	a.flush()
	a.reportSize()
}

func (b *batch) empty() bool { return len(b.events)+len(b.builder.Commit.Receipts) == 0 && !b.fence }

// seal completes the last batch from the state, which is just as that batch leaves it.
func (a *sessionActor) seal(b *batch) {
	b.sealed = true
	b.summary = must(b.builder.Finish(&a.machine.State, &a.journal.snapshots))
	if a.urgent {
		// A snapshot is only a short cut, and can be larger than the reserve.
		b.builder.Commit.Snapshot = nil
	}
}

// flush hands the first batch to the store, unless it is there already.
func (a *sessionActor) flush() {
	j := &a.journal
	for j.busy() && j.writing == nil {
		b := j.batches[0]
		if b.empty() {
			a.release()
			continue
		}
		if !b.sealed {
			a.seal(b)
		}
		writing := new(sync.WaitGroup)
		writing.Add(1)
		a.node.config.Store.Append(b.builder.Commit, func(spent int64, err error) {
			b.spent, b.err = spent, err
			writing.Done()
			a.node.config.System.Root.Send(a.self, b)
		})
		j.writing = writing
	}
}

func (a *sessionActor) committed(b *batch) {
	j := &a.journal
	switch {
	case j.writing == nil || j.batches[0] != b:
		// It belongs to a machine that is gone.
	case errors.Is(b.err, store.ErrNotFound):
		a.unload(refusal.NotFound(a.key().ID))
	case b.err != nil:
		panic(commitFailed{b.err})
	default:
		j.writing, j.spent = nil, b.spent
		a.node.committed(&b.builder.Commit)
		a.node.runner.Charged(a.key().Tenant, b.builder.Commit.Usage)
		if b.builder.Commit.Refill {
			a.node.runner.Refilled(a.key().Sibling(cmp.Or(a.rootID(), a.key().ID)), b.spent)
		}
		a.release()
		a.inheritAgain(&b.builder.Commit)
		a.flush()
	}
}

// release sends the events, effects and replies that waited for the first batch.
func (a *sessionActor) release() {
	b := a.journal.batches[0]
	a.journal.batches = slices.Delete(a.journal.batches, 0, 1)
	if len(b.events) > 0 {
		a.node.hub.Publish(a.key(), b.builder.Commit.Events)
		a.observer.synced(a, b)
	}
	a.countTurns()
	if len(b.events) > 0 && !a.journal.busy() && len(a.machine.Outbox) == 0 {
		a.urgent = false
	}
	for _, effect := range b.effects {
		a.perform(effect, b.builder.Commit.After+uint64(len(b.events)))
	}
	for _, repeat := range a.answer(b.replies) {
		a.decide(repeat)
	}
}
