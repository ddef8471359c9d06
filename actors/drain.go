package actors

import (
	"context"
	"time"

	"troupe/messages"
)

// Close refuses further requests and starts nothing new. Model calls and tools
// that are under way may finish until ctx ends; a call that waits to begin is not
// waited for. Whatever is left is in the log.
func (d *Directory) Close(ctx context.Context) {
	d.closeAll(drain{})
	defer context.AfterFunc(ctx, func() { d.closeAll(halt{}) })()
	d.actors.Wait()
	d.drivers.Wait()
	d.sweeper.Stop()
}

func (d *Directory) closeAll(message any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, e := range d.live {
		d.post(e, delivery{message: message})
	}
}

// HandOver drains the actors of sessions that now belong on other nodes, and
// cuts them short after grace. Each that had work then wakes its successor.
func (d *Directory) HandOver(grace time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, e := range d.live {
		switch {
		case d.Owns(key):
		case e.rest != nil:
			d.retire(e)
		default:
			d.post(e, delivery{message: drain{}})
			time.AfterFunc(grace, func() { d.cutShort(e) })
		}
	}
}

func (d *Directory) cutShort(e *entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.live[e.key] == e {
		d.post(e, delivery{message: halt{}})
	}
}

// Busy reports whether the session has an actor on this node that is at work.
func (d *Directory) Busy(key messages.Key) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.live[key]
	return e != nil && e.rest == nil
}
