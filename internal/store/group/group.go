// Package group lets the writes that wait share one sync. A lone write goes at
// once; those that arrive during a sync make up the next group. Each tenant's writes
// keep their order. When more wait than a group takes, tenants take turns, so that
// a small write does not wait behind all the large ones of another tenant.
package group

import (
	"runtime"
	"slices"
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
	// lines holds the tenants that have members waiting. Those in ahead, which are new or
	// were passed over, come before those in behind, which had members in the last group.
	lines         map[string]*line[T]
	ahead, behind []*line[T]
	closed        bool
	done          chan struct{}
}

// line is one tenant's members, oldest first.
type line[T any] struct {
	tenant  string
	members []member[T]
}

type member[T any] struct {
	value T
	size  int
}

// Start returns a queue that calls commit with each group, one at a time. The
// slice is reused afterwards.
func Start[T any](commit func([]T)) *Queue[T] {
	q := &Queue[T]{lines: map[string]*line[T]{}, done: make(chan struct{})}
	q.arrived.L = &q.mu
	go q.run(commit)
	return q
}

// Add queues a tenant's member of size bytes without blocking. It reports false after Close.
func (q *Queue[T]) Add(tenant string, value T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	l := q.lines[tenant]
	if l == nil {
		l = &line[T]{tenant: tenant}
		q.lines[tenant], q.ahead = l, append(q.ahead, l)
	}
	l.members = append(l.members, member[T]{value, size})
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
	for len(q.lines) == 0 && !q.closed {
		q.arrived.Wait()
	}
	turns, size := slices.Concat(q.ahead, q.behind), 0
	q.ahead, q.behind = nil, nil
	for _, l := range turns {
		taken := 0
		for _, m := range l.members {
			if len(group) == MaxMembers || (size+m.size > MaxBytes && len(group) > 0) {
				break
			}
			group, size, taken = append(group, m.value), size+m.size, taken+1
		}
		clear(l.members[:taken])
		l.members = l.members[taken:]
		switch {
		case len(l.members) == 0:
			delete(q.lines, l.tenant)
		case taken == 0:
			q.ahead = append(q.ahead, l)
		default:
			q.behind = append(q.behind, l)
		}
	}
	return group
}
