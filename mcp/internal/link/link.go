// Package link is one connection to an MCP server: over stdio, streamable HTTP or
// the older SSE transport, in any version of the protocol up to 2026-07-28.
//
// All sessions of a host share a link, so a line, an event or an answer that is
// wrong fails only the request that it belongs to. Schemas and results stay raw
// JSON. The Go SDK's client does neither: it ends its session at the first message
// that it can't decode or status that it does not expect, and decodes into maps
// and floats, which lose the order of properties and the digits of large numbers.
package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"troupe/internal/retry"
)

const (
	// connectTimeout leaves a command such as npx time to download its package.
	connectTimeout = 2 * time.Minute
	// maxMessageBytes has room for the largest image that admission takes.
	maxMessageBytes = 64 << 20
	// minPause is the least time before a stream that has ended is opened again.
	minPause = 100 * time.Millisecond
	maxPause = 30 * time.Second
)

var (
	// ErrNotRun marks the failure of a request that the server did not act on, so
	// that it is safe to send on another link.
	ErrNotRun = errors.New("the server did not take the request")
	// ErrCutOff marks the failure of a request that the server may have acted on.
	ErrCutOff = errors.New("no answer came")

	errClosed = errors.New("the host is stopping")
)

// Target says where a server is. It has a Command or a URL.
type Target struct {
	Command []string
	Dir     string
	Env     map[string]string
	// WriteTimeout is how long a process may leave its input unread.
	WriteTimeout time.Duration

	URL     string
	Headers map[string]string
}

// Link is safe for concurrent use.
type Link struct {
	// greeting is set before Dial returns, and never changes.
	greeting
	transport transport
	// alive ends when the connection is known to be over.
	alive context.Context
	lose  context.CancelCauseFunc
	// changed says that the list of tools may have changed.
	changed chan struct{}
	// background has a slot for each message that is being sent with nobody waiting for it.
	background chan struct{}

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan answer
}

// transport carries a link's messages. It passes what the server sends to
// [Link.receive], and ends Link.alive when it finds the server gone.
type transport interface {
	// send delivers a message. It may read the answer before it returns.
	send(ctx context.Context, message *outgoing) error
	// close releases everything, and returns what the server last logged, if anything.
	close() (lastWords string)
}

// Dial connects. The link lasts until it is lost or closed, or ctx ends.
func Dial(ctx context.Context, target Target) (*Link, error) {
	if target.URL == "" {
		return dial(ctx, func(l *Link) error { return l.openProcess(target) })
	}
	l, err := dial(ctx, func(l *Link) error { return l.openStreamable(ctx, target) })
	if suggestsOlderTransport(err) {
		older, olderErr := dial(ctx, func(l *Link) error { return l.openSSE(target) })
		if !errors.Is(olderErr, errNoEndpoint) {
			return older, olderErr
		}
	}
	return l, err
}

func dial(ctx context.Context, open func(*Link) error) (*Link, error) {
	l := &Link{changed: make(chan struct{}, 1), background: make(chan struct{}, maxBackground), pending: map[int64]chan answer{}}
	l.alive, l.lose = context.WithCancelCause(ctx)
	late := time.AfterFunc(connectTimeout, func() { l.lose(fmt.Errorf("it did not answer within %s", connectTimeout)) })
	defer late.Stop()
	err := open(l)
	if err == nil {
		return l, nil
	}
	if l.alive.Err() != nil {
		err = context.Cause(l.alive)
	}
	l.lose(err)
	if l.transport != nil {
		if words := l.transport.close(); words != "" {
			err = fmt.Errorf("%w; it wrote: %s", err, words)
		}
	}
	return nil, err
}

// Instructions returns what the server wants a model to know about its tools.
func (l *Link) Instructions() string { return l.instructions }

// Changed delivers a signal when the list of tools may have changed.
func (l *Link) Changed() <-chan struct{} { return l.changed }

// Lost is closed when the link is of no further use.
func (l *Link) Lost() <-chan struct{} { return l.alive.Done() }

// Err says why the link was lost, and is nil until then.
func (l *Link) Err() error { return context.Cause(l.alive) }

// Close ends the server's session or process, and waits for that.
func (l *Link) Close() {
	l.lose(errClosed)
	l.transport.close()
}

func (l *Link) markChanged() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// keepOpen runs listen again each time it returns true, for as long as the link
// lasts. Proxies end idle streams, so no number of endings means a failure.
func (l *Link) keepOpen(listen func() (again bool)) {
	pauses := retry.Doubling(minPause, maxPause)
	for {
		began := time.Now()
		if !listen() {
			return
		}
		if time.Since(began) > time.Second {
			pauses.Reset()
		}
		if !retry.Sleep(l.alive, pauses.NextBackOff()) {
			return
		}
	}
}
