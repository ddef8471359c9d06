package webhook

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"troupe/internal/retry"
)

const (
	// deliveriesAtOnce bounds a node's requests in one lane of a receiver.
	deliveriesAtOnce = 32
	// slowAfter is how many failures in a row slow a lane down. A receiver that
	// fails half of its requests by chance has such a run once in 65,000.
	slowAfter = 16
	// maxPause bounds the time between the requests of a slow lane, and maxRetryAfter the pause that a receiver can ask for.
	maxPause      = 30 * time.Second
	maxRetryAfter = 5 * time.Minute
)

// receiver paces the requests to one webhook. First attempts and retries have a lane each, so
// that events which it will never take, however many, don't hold up those of other sessions.
type receiver struct {
	firstPause time.Duration
	// onChange is told when the lane of first attempts slows down, and when that ends.
	onChange func(down bool)

	mu             sync.Mutex
	first, retries lane
	// askedUntil is the end of the pause that the receiver has asked for.
	askedUntil time.Time
}

// lane makes one request at a time while it is slow, with pauses that double, however many sessions wait in it.
type lane struct {
	// A request holds one of the places or, while the lane is slow, all of them.
	places   *semaphore.Weighted
	failures int
	pause    time.Duration
	resumeAt time.Time
}

func newReceiver(firstPause time.Duration, onChange func(down bool)) *receiver {
	r := &receiver{firstPause: firstPause, onChange: onChange}
	r.first.places, r.retries.places = semaphore.NewWeighted(deliveriesAtOnce), semaphore.NewWeighted(deliveriesAtOnce)
	return r
}

// permit is leave to make requests in a lane, one at a time.
type permit struct {
	*receiver
	lane   *lane
	weight int64
}

func (r *receiver) state(l *lane) (weight int64, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wait = max(time.Until(l.resumeAt), time.Until(r.askedUntil))
	if l.failures >= slowAfter {
		return deliveriesAtOnce, wait
	}
	return 1, wait
}

// enter waits until a request may be made, first come, first served. It returns nil if ctx ends first.
func (r *receiver) enter(ctx context.Context, isRetry bool) *permit {
	l := &r.first
	if isRetry {
		l = &r.retries
	}
	for {
		weight, _ := r.state(l)
		if l.places.Acquire(ctx, weight) != nil {
			return nil
		}
		p := &permit{r, l, weight}
		if needed, wait := r.state(l); needed == weight && retry.Sleep(ctx, wait) {
			return p
		}
		p.leave()
	}
}

// holds reports whether a further request may follow at once.
func (p *permit) holds() bool {
	weight, wait := p.state(p.lane)
	return weight == p.weight && wait <= 0
}

// wanted reports whether another session waits for a place in the lane. Only that keeps a semaphore from giving nothing.
func (p *permit) wanted() bool { return !p.lane.places.TryAcquire(0) }

func (p *permit) leave() { p.lane.places.Release(p.weight) }

// record takes the outcome of the request, which is nil if it was taken.
func (p *permit) record(failed *failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasDown := p.first.failures >= slowAfter
	switch {
	case failed == nil:
		p.first.reset()
		p.retries.reset()
	case p.lane == &p.first && !failed.unavailable:
		// The receiver is there, and may well take the next event.
		p.first.reset()
	default:
		p.lane.fail(p.weight, p.firstPause)
		if at := time.Now().Add(min(failed.retryAfter, maxRetryAfter)); at.After(p.askedUntil) {
			p.askedUntil = at
		}
	}
	if down := p.first.failures >= slowAfter; down != wasDown {
		p.onChange(down)
	}
}

func (l *lane) reset() { l.failures, l.pause, l.resumeAt = 0, 0, time.Time{} }

func (l *lane) fail(weight int64, firstPause time.Duration) {
	l.failures++
	// Requests that were already under way when the lane slowed down don't lengthen the pause.
	if l.failures == slowAfter || l.failures > slowAfter && weight > 1 {
		l.pause = min(max(2*l.pause, firstPause), maxPause)
		l.resumeAt = time.Now().Add(l.pause)
	}
}
