// Package group lets the writes that wait share one sync. A lone write goes at
// once; those that arrive during a sync make up the next group, in order.
package group

import (
	"runtime"
	"sync"
)

// A group takes no further member once it has this many bytes or members, so
// that the first one is not kept waiting for long.
const (
	MaxBytes   = 1 << 20
	MaxMembers = 1024
)

// Queue hands its members to one goroutine, in groups.
type Queue[T any] struct {
	mu      sync.Mutex
	arrived sync.Cond
	waiting []member[T]
	closed  bool
	done    chan struct{}
}

type member[T any] struct {
	value T
	size  int
}

// Start returns a queue that calls commit with each group, one at a time. The
// slice is reused afterwards.
func Start[T any](commit func([]T)) *Queue[T] {
	q := &Queue[T]{done: make(chan struct{})}
	q.arrived.L = &q.mu
	go q.run(commit)
	return q
}

// Add queues a member of size bytes without blocking. It reports false after Close.
func (q *Queue[T]) Add(value T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.waiting = append(q.waiting, member[T]{value, size})
	q.arrived.Signal()
	return true
}

// Close returns once every member has been committed.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	q.closed = true
	q.arrived.Signal()
	q.mu.Unlock()
	<-q.done
}

func (q *Queue[T]) run(commit func([]T)) {
	defer close(q.done)
	var group []T
	for {
		if group = q.take(group[:0]); len(group) == 0 {
			return
		}
		commit(group)
		clear(group)
		if len(group) > 1 {
			// On a busy host, what is ready to run gets to join the next group.
			runtime.Gosched()
		}
	}
}

// take waits for a group, and returns none once the queue is closed and empty.
func (q *Queue[T]) take(group []T) []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && !q.closed {
		q.arrived.Wait()
	}
	size := 0
	for _, m := range q.waiting {
		if size += m.size; len(group) == MaxMembers || (size > MaxBytes && len(group) > 0) {
			break
		}
		group = append(group, m.value)
	}
	clear(q.waiting[:len(group)])
	if len(group) == len(q.waiting) {
		q.waiting = q.waiting[:0]
	} else {
		q.waiting = q.waiting[len(group):]
	}
	return group
}
