package hub

import (
	"context"
	"sync"

	"troupe/messages"
)

// maxQueued is how many items a watcher may fall behind before it is dropped.
const maxQueued = 16 << 10

var errSlow = messages.Errorf(messages.HostUnavailable, "the subscriber fell too far behind; subscribe again from the last seq")

// backlog is a watcher's queue, and the way to wait for it. Its owner's lock guards it.
type backlog[T any] struct {
	queue []T
	ended *messages.Error
	wake  chan struct{}
}

func newBacklog[T any]() backlog[T] { return backlog[T]{wake: make(chan struct{}, 1)} }

func (b *backlog[T]) push(value T) {
	switch {
	case b.ended != nil:
	case len(b.queue) >= maxQueued:
		b.queue = nil
		b.end(errSlow)
	default:
		b.queue = append(b.queue, value)
		b.signal()
	}
}

func (b *backlog[T]) end(why *messages.Error) {
	if b.ended == nil {
		b.ended = why
	}
	b.signal()
}

func (b *backlog[T]) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// take waits for the queue to hold something, and leaves spare, which is empty, in its place.
func (b *backlog[T]) take(ctx context.Context, lock sync.Locker, spare []T) ([]T, error) {
	for {
		lock.Lock()
		queue, ended := b.queue, b.ended
		if len(queue) > 0 {
			b.queue = spare
		}
		lock.Unlock()
		if len(queue) > 0 {
			return queue, nil
		}
		if ended != nil {
			return nil, ended
		}
		select {
		case <-b.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
