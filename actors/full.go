package actors

import (
	"context"
	"errors"
	"time"

	"troupe/internal/retry"
	"troupe/internal/store"
	"troupe/messages"
)

// stopsWork reports whether a request is one that must work on a full disk.
func stopsWork(request messages.Request) bool {
	switch request := request.(type) {
	case *messages.Cancel, *messages.DeleteChild:
		return true
	case *messages.Mail:
		return request.Kind == messages.MailStop
	default:
		return false
	}
}

// checkWritable refuses a request whose commit is bound to fail, which would cost its session a restart.
func (n *Node) checkWritable(request messages.Request) error {
	if _, reads := request.(*messages.Inspect); reads {
		return nil
	}
	err := n.config.Store.Writable()
	if errors.Is(err, store.ErrFull) && stopsWork(request) {
		return nil
	}
	return err
}

func (n *Node) diskIsFull() bool { return errors.Is(n.config.Store.Writable(), store.ErrFull) }

// awaitDisk keeps a turn that follows a cancel on a full disk from paying for a reply
// that can't be kept. It reports false if ctx ends first.
func (n *Node) awaitDisk(ctx context.Context) bool {
	for n.diskIsFull() {
		if !retry.Sleep(ctx, time.Second) {
			return false
		}
	}
	return true
}
