package webhook

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"troupe/internal/retry"
)

const (
	// deliveriesAtOnce bounds a node's requests to one receiver.
	deliveriesAtOnce = 32
	// downAfter is how many failures in a row show that a receiver is down. One that
	// fails half of its requests by chance has such a run once in 65,000.
	downAfter = 16
	// maxPause bounds the time between requests to a receiver that is down, and maxRetryAfter the pause that one can ask for.
	maxPause      = 30 * time.Second
	maxRetryAfter = 5 * time.Minute
)

// receiver paces the requests to one webhook. While it is down, it gets one request
// at a time, with pauses that double, however many sessions wait for it.
type receiver struct {
	// A request holds one of the places or, while the receiver is down, all of them.
	places     *semaphore.Weighted
	firstPause time.Duration
	onChange   func(down bool)

	mu       sync.Mutex
	failures int
	pause    time.Duration
	resumeAt time.Time
}

// permit is leave to make requests, one at a time.
type permit struct {
	*receiver
	weight int64
}

func (r *receiver) state() (weight int64, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures >= downAfter {
		return deliveriesAtOnce, time.Until(r.resumeAt)
	}
	return 1, time.Until(r.resumeAt)
}

// enter waits until a request may be made, first come, first served. It returns nil if ctx ends first.
func (r *receiver) enter(ctx context.Context) *permit {
	for {
		weight, _ := r.state()
		if r.places.Acquire(ctx, weight) != nil {
			return nil
		}
		p := &permit{r, weight}
		if needed, wait := r.state(); needed == weight && retry.Sleep(ctx, wait) {
			return p
		}
		p.leave()
	}
}

// holds reports whether a further request may follow at once.
func (p *permit) holds() bool {
	weight, wait := p.state()
	return weight == p.weight && wait <= 0
}

func (p *permit) leave() { p.places.Release(p.weight) }

// record takes the outcome of the request, which is nil if it was taken.
func (p *permit) record(failed *failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed == nil {
		if p.failures >= downAfter {
			p.resumeAt = time.Time{}
			p.onChange(false)
		}
		p.failures, p.pause = 0, 0
		return
	}
	p.failures++
	if p.failures == downAfter {
		p.onChange(true)
	}
	// Requests that were already under way when the receiver went down don't lengthen the pause.
	if p.failures == downAfter || p.weight > 1 {
		p.pause = min(max(2*p.pause, p.firstPause), maxPause)
	}
	if at := time.Now().Add(max(p.pause, min(failed.retryAfter, maxRetryAfter))); at.After(p.resumeAt) {
		p.resumeAt = at
	}
}
