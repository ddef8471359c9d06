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
		// ctx ends the write early; the batch stays pinned until hold ends.
		ctx, hold context.Context
		objects   []object
		// done has room for the one answer.
		done chan<- error
	}
	written struct {
		commit
		err error
	}
	unpin          struct{ ids []string }
	collectionDue  struct{}
	collectionDone struct{}
)

// keeper is the attachment actor. It decides when a batch is written and when
// collection runs, and owns the pins that keep the two apart. Drivers do the
// I/O and report back, so its mailbox never waits for the store.
type keeper struct {
	life    context.Context
	config  Config
	send    func(message any)
	drivers sync.WaitGroup

	waiting []commit
	writers int
	// pins counts, by id, the calls that may yet cite an object.
	pins  map[string]int
	timer *time.Timer
}

func newKeeper(life context.Context, config Config, send func(any)) *keeper {
	return &keeper{life: life, config: config, send: send, pins: map[string]int{}}
}

// Receive implements [actor.Actor].
func (k *keeper) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case commit:
		k.waiting = append(k.waiting, message)
		k.startWriters()
	case written:
		k.writers--
		k.settle(message)
		k.startWriters()
	case unpin:
		k.unpin(message.ids)
	case collectionDue:
		k.startCollection()
	case collectionDone:
		// Twice a period, so that a slow pass still removes an object within two.
		k.timer = time.AfterFunc(k.config.CollectAfter/2, func() { k.send(collectionDue{}) })
	case *actor.Stopping:
		if k.timer != nil {
			k.timer.Stop()
		}
	}
}

// startWriters starts batches in the order in which they came.
func (k *keeper) startWriters() {
	for k.writers < maxWriters && len(k.waiting) > 0 {
		next := k.waiting[0]
		k.waiting[0] = commit{}
		k.waiting = k.waiting[1:]
		k.writers++
		for _, o := range next.objects {
			k.pins[o.id]++
		}
		k.drivers.Go(func() { k.send(written{next, k.write(next)}) })
	}
}

// write is a driver. It puts one object at a time, which keeps them in order
// and each of the store's transactions small.
func (k *keeper) write(c commit) error {
	for _, o := range c.objects {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if err := k.config.Objects.PutObject(c.ctx, o.id, o.data); err != nil {
			return err
		}
	}
	return nil
}

// settle answers a batch's caller. One that failed gave out no reference, so
// nothing will cite it.
func (k *keeper) settle(w written) {
	ids := make([]string, len(w.objects))
	for i, o := range w.objects {
		ids[i] = o.id
	}
	if w.err != nil {
		k.unpin(ids)
	} else {
		context.AfterFunc(w.hold, func() { k.send(unpin{ids}) })
	}
	w.done <- w.err
}

func (k *keeper) unpin(ids []string) {
	for _, id := range ids {
		if k.pins[id]--; k.pins[id] == 0 {
			delete(k.pins, id)
		}
	}
}

// startCollection gives its driver a copy of the pins. An object that is pinned
// after this is also put after this, and so after the cutoff: the store keeps it.
func (k *keeper) startCollection() {
	cutoff, pins := time.Now().Add(-k.config.CollectAfter), maps.Clone(k.pins)
	k.drivers.Go(func() {
		k.collect(cutoff, pins)
		k.send(collectionDone{})
	})
}

// collect is a driver. What a failed pass leaves, the next one takes.
func (k *keeper) collect(cutoff time.Time, pins map[string]int) {
	removed, err := k.config.Objects.Collect(k.life, cutoff, func(id string) bool { return pins[id] > 0 })
	k.config.Metrics.Collected.Add(float64(removed))
	if err != nil && k.life.Err() == nil {
		k.config.Log.Error().Err(err).Int("removed", removed).Msg("collecting images failed")
	} else if removed > 0 {
		k.config.Log.Info().Int("removed", removed).Msg("collected images")
	}
}
