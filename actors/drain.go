package actors

import (
	"context"
	"time"

	"troupe/messages"
)

// close drains every actor, halts those that are left when ctx ends, and waits for them all to stop.
func (t *table) close(ctx context.Context) {
	t.closeAll(drain{})
	defer context.AfterFunc(ctx, func() { t.closeAll(halt{}) })()
	t.actors.Wait()
	t.sweeper.Stop()
}

func (t *table) closeAll(message any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, e := range t.live {
		t.send(e, delivery{message: message})
	}
}

// handOver drains the actors of the sessions that this node no longer owns, and halts them after grace.
func (t *table) handOver(owns func(messages.Key) bool, grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, e := range t.live {
		switch {
		case owns(key):
		case e.quiet != nil:
			t.stop(e)
		default:
			t.send(e, delivery{message: drain{}})
			time.AfterFunc(grace, func() { t.haltIfLive(e) })
		}
	}
}

func (t *table) haltIfLive(e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[e.key] == e {
		t.send(e, delivery{message: halt{}})
	}
}
