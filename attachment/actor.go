package attachment

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// maxWriters is how many batches are written at once, so that a message with
// one image does not wait for every sync of a message with twenty.
const maxWriters = 4

// object is stored bytes under their id.
type object struct {
	id   string
	data []byte
}

// The attachment actor's messages. They never leave the process.
type (
	// commit asks for a batch to be written in order.
	commit struct {
		// ctx ends the write early; the batch stays pinned until pinCtx ends.
		ctx, pinCtx context.Context
		objects     []object
		// done is buffered, so the actor never waits for a caller that has left.
		done chan<- error
	}
	written struct {
		commit
		err error
	}
	unpin          struct{ ids []string }
	collectionDue  struct{}
	collectionDone struct{}
	sweepDone      struct{}
)

// storeActor is the attachment actor. It decides when a batch is written and when
// collection runs. It pins each object that it writes, so that collection spares it
// until a log can cite it. Goroutines called drivers do the I/O and report back, so
// the mailbox never waits for the store.
type storeActor struct {
	lifetime context.Context
	config   Config
	send     func(message any)
	drivers  sync.WaitGroup

	waiting []commit
	writers int
	// pins counts, by id, the calls that may yet cite an object.
	pins  map[string]int
	timer *time.Timer
	// unswept counts the bytes that have been written since the last early collection began.
	unswept  int64
	sweeping bool
}

func newStoreActor(lifetime context.Context, config Config, send func(any)) *storeActor {
	return &storeActor{lifetime: lifetime, config: config, send: send, pins: map[string]int{}}
}

// Receive implements [actor.Actor].
func (a *storeActor) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case commit:
		a.waiting = append(a.waiting, message)
		a.startWriters()
	case written:
		a.writers--
		a.finishWrite(message)
		a.sweepIfPressed()
		a.startWriters()
	case unpin:
		a.unpin(message.ids)
	case collectionDue:
		a.startCollection(a.config.CollectAfter, collectionDone{})
	case sweepDone:
		a.sweeping = false
		a.sweepIfPressed()
	case collectionDone:
		// Collecting twice per CollectAfter removes an object within two of them, even if a pass is slow.
		a.timer = time.AfterFunc(a.config.CollectAfter/2, func() { a.send(collectionDue{}) })
	case *actor.Stopping:
		if a.timer != nil {
			a.timer.Stop()
		}
	}
}

// startWriters starts batches in the order in which they came.
func (a *storeActor) startWriters() {
	for a.writers < maxWriters && len(a.waiting) > 0 {
		next := a.waiting[0]
		a.waiting[0] = commit{}
		a.waiting = a.waiting[1:]
		a.writers++
		for _, o := range next.objects {
			a.pins[o.id]++
		}
		a.drivers.Go(func() { a.send(written{next, a.write(next)}) })
	}
}

// write is a driver. It puts one object at a time, which keeps them in order
// and each of the store's transactions small.
func (a *storeActor) write(c commit) error {
	for _, o := range c.objects {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if err := a.config.Objects.PutObject(c.ctx, o.id, o.data); err != nil {
			return err
		}
	}
	return nil
}

// finishWrite answers a batch's caller. A failed batch is unpinned at once: its
// caller gets no reference, so nothing will cite it.
func (a *storeActor) finishWrite(w written) {
	ids := make([]string, len(w.objects))
	for i, o := range w.objects {
		ids[i] = o.id
		a.unswept += int64(len(o.data))
	}
	if w.err != nil {
		a.unpin(ids)
	} else {
		context.AfterFunc(w.pinCtx, func() { a.send(unpin{ids}) })
	}
	w.done <- w.err
}

func (a *storeActor) unpin(ids []string) {
	for _, id := range ids {
		if a.pins[id]--; a.pins[id] == 0 {
			delete(a.pins, id)
		}
	}
}

// sweepIfPressed collects all that is uncited, however recent, once writes have taken a
// quarter of the room that is left. Such objects count towards no tenant's storage, so
// uploads that are refused or soon deleted could otherwise fill the disk for everyone.
func (a *storeActor) sweepIfPressed() {
	if a.sweeping || a.config.Free == nil || a.unswept <= a.config.Free()/4 {
		return
	}
	a.sweeping, a.unswept = true, 0
	a.startCollection(0, sweepDone{})
}

// startCollection gives its driver a copy of the pins. The copy can't go stale: an
// object that is pinned later is also written after the cutoff, so the store keeps it.
func (a *storeActor) startCollection(age time.Duration, done any) {
	cutoff, pins := time.Now().Add(-age), maps.Clone(a.pins)
	a.drivers.Go(func() {
		a.collect(cutoff, pins)
		a.send(done)
	})
}

// collect is a driver. It does not retry, because the next pass removes what this one missed.
func (a *storeActor) collect(cutoff time.Time, pins map[string]int) {
	removed, err := a.config.Objects.Collect(a.lifetime, cutoff, func(id string) bool { return pins[id] > 0 })
	a.config.Metrics.Collected.Add(float64(removed))
	if err != nil && a.lifetime.Err() == nil {
		a.config.Log.Error().Err(err).Int("removed", removed).Msg("collecting images failed")
	} else if removed > 0 {
		a.config.Log.Info().Int("removed", removed).Msg("collected images")
	}
}
