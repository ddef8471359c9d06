package terminal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"troupe/client"
	"troupe/internal/retry"
	"troupe/messages"
)

const (
	// maxOutage is how long to keep trying a host that has answered before.
	maxOutage  = time.Minute
	retryPause = 200 * time.Millisecond
)

// link is a connection to a host that survives its restarts. It is safe for concurrent use.
type link struct {
	target Target
	http   *http.Client
	screen *screen
	// reached is set once the host has answered, and away while it does not answer.
	reached, away atomic.Bool
}

func newLink(target Target, screen *screen) *link {
	return &link{target: target, http: target.httpClient(), screen: screen}
}

// call repeats a request, which must be safe to repeat, while the host is away.
// It looks for the host each time, since a restart may move it.
func call[T any](ctx context.Context, l *link, request func(*client.Client) (T, error)) (T, error) {
	answer, err := backoff.Retry(ctx, func() (answer T, err error) {
		host, err := l.target.locate(l.http)
		if err == nil {
			answer, err = request(host)
		}
		if !isOutage(err) || ctx.Err() != nil || !l.reached.Load() {
			return answer, backoff.Permanent(err)
		}
		if !l.away.Swap(true) {
			l.screen.alert("! the host is not answering; trying again for up to %.0f s", maxOutage.Seconds())
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(maxOutage))

	switch {
	case err == nil:
		if l.reached.Store(true); l.away.Swap(false) {
			l.screen.note("· the host is back")
		}
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case isOutage(err) && l.reached.Load():
		err = fmt.Errorf("the host did not come back; what it had accepted goes on when it does: %w", err)
	default:
		err = l.target.explain(err)
	}
	return answer, err
}

// isOutage reports whether an error means that the host is down, and not that it refused.
func isOutage(err error) bool {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Status >= http.StatusBadGateway && problem.Status <= http.StatusGatewayTimeout
	}
	return err != nil
}

func (l *link) session(ctx context.Context, id string) (messages.Session, error) {
	return call(ctx, l, func(c *client.Client) (messages.Session, error) { return c.Get(ctx, id) })
}

// resume yields from one stream after another, until one can't be opened.
func resume[T any](ctx context.Context, l *link, open func(*client.Client) (*client.Stream[T], error)) iter.Seq2[*client.Stream[T], error] {
	return func(yield func(*client.Stream[T], error) bool) {
		for {
			stream, err := call(ctx, l, open)
			more := yield(stream, err)
			if err != nil {
				return
			}
			if stream.Close(); !more {
				return
			}
			retry.Sleep(ctx, retryPause)
		}
	}
}

// update is an event of a session, or else the session as it is after the
// events so far, or else the error that ends the updates.
type update struct {
	event messages.Event
	view  *messages.Session
	err   error
}

// follow sends a session's events from the one after the given seq, each stored
// one once, and a view whenever they have caught up with the session. So a
// receiver need not work out from events what the host already knows.
func (l *link) follow(ctx context.Context, id string, after uint64) <-chan update {
	updates := make(chan update)
	f := &follower{link: l, id: id, seq: after, updates: updates}
	go func() {
		open := func(c *client.Client) (*client.Stream[messages.Event], error) { return c.Subscribe(ctx, id, f.seq) }
		for stream, err := range resume(ctx, l, open) {
			if err == nil {
				err = f.relay(ctx, stream)
			}
			if err != nil {
				f.send(ctx, update{err: err})
				return
			}
		}
	}()
	return updates
}

type follower struct {
	link    *link
	id      string
	updates chan<- update
	// seq is the last stored event that was sent, and ahead a view that waits for later ones.
	seq   uint64
	ahead *messages.Session
}

// relay returns nil when the stream breaks.
func (f *follower) relay(ctx context.Context, stream *client.Stream[messages.Event]) error {
	if err := f.refreshView(ctx, true); err != nil {
		return err
	}
	for event, broken := range stream.All() {
		if broken != nil {
			break
		}
		f.seq = max(f.seq, event.Seq)
		f.send(ctx, update{event: event})
		if _, descendant := event.Data.(*messages.SubagentQuestions); event.Seq == 0 && !descendant {
			continue
		}
		// The seq of a view does not cover what a live event tells of a descendant.
		if err := f.refreshView(ctx, f.ahead == nil || event.Seq == 0); err != nil {
			return err
		}
	}
	return nil
}

// refreshView sends the view once all events up to its seq have been sent. With again, it
// first fetches a new view.
func (f *follower) refreshView(ctx context.Context, again bool) error {
	if again {
		view, err := f.link.session(ctx, f.id)
		if err != nil {
			return err
		}
		f.ahead = &view
	}
	if f.ahead.Seq <= f.seq {
		f.send(ctx, update{view: f.ahead})
		f.ahead = nil
	}
	return nil
}

func (f *follower) send(ctx context.Context, u update) {
	select {
	case f.updates <- u:
	case <-ctx.Done():
	}
}
