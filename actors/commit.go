package actors

import (
	"errors"
	"slices"
	"sync"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// maxBatchBytes stops further decisions from joining a commit.
const maxBatchBytes = 8 << 20

// batch is a run of decisions that share one commit.
type batch struct {
	commit  store.Commit
	cited   citations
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
	snapshots snapshots
	batches   []*batch
	writing   *sync.WaitGroup
	// spent is the tree's count of tokens as of the last commit.
	spent int64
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
	j := &a.log
	if !j.busy() || j.batches[len(j.batches)-1].sealed {
		after := a.machine.Seq - uint64(len(outcome.Events))
		j.batches = append(j.batches, &batch{commit: store.Commit{Key: a.key(), Epoch: j.epoch, After: after}})
	}
	b := j.batches[len(j.batches)-1]
	for _, event := range outcome.Events {
		record := must(event.Record())
		b.add(event, record)
		j.snapshots.logged(record)
	}
	for _, reply := range outcome.Replies {
		c := a.callers.open[reply.Ticket]
		if c.guarded() && reply.Refusal == nil {
			b.remember(must(newReceipt(a.key(), c.RPC, reply.Value)))
		}
		// Another node may have written since this one loaded the session, and only
		// a commit finds that out. A reservation is checked again anyway.
		b.fence = b.fence || a.dir.Cluster != nil && !c.reserves()
		if !reply.Provisional {
			b.replies = append(b.replies, answered{c, messages.Reply{Value: reply.Value, Refusal: reply.Refusal}})
		}
	}
	b.effects = append(b.effects, outcome.Effects...)
	if b.bytes > maxBatchBytes {
		a.seal(b)
	}
	a.observer.decided(a)
	a.flush()
}

func (b *batch) add(event messages.Event, record messages.Record) {
	b.events, b.commit.Events = append(b.events, event), append(b.commit.Events, record)
	b.bytes += len(record.JSON)
	b.cited.add(event.Data)
	refill, tokens := session.Spent(event.Data)
	if refill {
		b.commit.Refill, b.commit.Spend = true, 0
	}
	b.commit.Spend += tokens
}

func (b *batch) remember(receipt store.Receipt) {
	b.commit.Receipts = slices.DeleteFunc(b.commit.Receipts, func(r store.Receipt) bool { return r.Key == receipt.Key })
	b.commit.Receipts = append(b.commit.Receipts, receipt)
}

func (b *batch) empty() bool { return len(b.events)+len(b.commit.Receipts) == 0 && !b.fence }

// seal completes the last batch from the state, which is just as that batch leaves it.
func (a *sessionActor) seal(b *batch) {
	b.sealed, b.commit.Citations = true, b.cited.list()
	b.summary = must(describe(&b.commit, &a.machine.State, &a.log.snapshots))
}

// flush hands the first batch to the store, unless it is there already.
func (a *sessionActor) flush() {
	j := &a.log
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
		a.dir.Store.Append(b.commit, func(spent int64, err error) {
			b.spent, b.err = spent, err
			writing.Done()
			a.dir.System.Root.Send(a.self, b)
		})
		j.writing = writing
	}
}

func (a *sessionActor) committed(b *batch) {
	j := &a.log
	switch {
	case j.writing == nil || j.batches[0] != b:
		// It belongs to a machine that is gone.
	case errors.Is(b.err, store.ErrNotFound):
		a.unload(notFound(a.key().ID))
	case b.err != nil:
		panic(commitFailed{b.err})
	default:
		j.writing, j.spent = nil, b.spent
		a.release()
		a.flush()
	}
}

// release lets out all that the first batch held back.
func (a *sessionActor) release() {
	b := a.log.batches[0]
	a.log.batches = slices.Delete(a.log.batches, 0, 1)
	if len(b.events) > 0 {
		a.dir.Hub.publish(a.key(), b.commit.Events)
		a.observer.synced(a, b)
	}
	for _, effect := range b.effects {
		a.perform(effect, b.commit.After+uint64(len(b.events)))
	}
	for _, repeat := range a.answer(b.replies) {
		a.take(repeat)
	}
}

// citations sums up what a run of events cites.
type citations map[string]store.Citation

func (c *citations) add(data messages.Payload) {
	content, delta := session.Cited(data)
	for _, ref := range messages.Citations(content) {
		if *c == nil {
			*c = citations{}
		}
		(*c)[ref.AttachmentID] = store.Citation{Ref: ref, Delta: (*c)[ref.AttachmentID].Delta + delta}
	}
}

func (c *citations) list() []store.Citation {
	var list []store.Citation
	for _, citation := range *c {
		if citation.Delta != 0 {
			list = append(list, citation)
		}
	}
	return list
}
