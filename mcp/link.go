package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// connectTimeout leaves a command such as npx time to download its package.
	connectTimeout = 2 * time.Minute
	// lastAnswerTimeout lets a call take an answer that came just before its link was lost.
	lastAnswerTimeout = 200 * time.Millisecond
	// maxMessageBytes has room for the largest image that admission takes.
	maxMessageBytes = 64 << 20
)

// link is one session with a server.
type link struct {
	session *sdk.ClientSession
	// alive ends when the session is known to be over.
	alive context.Context
	lose  context.CancelCauseFunc
	// changed says that the list of tools has.
	changed chan struct{}
	carrier carrier
}

// carrier is what a session runs over: a process or HTTP. It tells its link as
// soon as it finds the server gone, so that the next call waits for a new link.
type carrier interface {
	transport() sdk.Transport
	// interrupt frees any read or write that is blocked.
	interrupt()
	// close releases everything, and returns what the server last said, if anything.
	close() (lastWords string)
}

func dial(ctx context.Context, config Config) (*link, error) {
	l := &link{changed: make(chan struct{}, 1)}
	l.alive, l.lose = context.WithCancelCause(ctx)
	var err error
	if config.URL != "" {
		l.carrier = newEndpoint(config, l.lose)
	} else if l.carrier, err = startProcess(config, l.lose); err != nil {
		l.lose(err)
		return nil, err
	}
	context.AfterFunc(l.alive, l.carrier.interrupt)
	if err := l.handshake(); err != nil {
		l.lose(err)
		if words := l.carrier.close(); words != "" {
			err = fmt.Errorf("%w; it wrote: %s", err, words)
		}
		return nil, err
	}
	go func() { l.lose(ended(l.session.Wait())) }()
	return l, nil
}

func ended(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return errors.New("it closed the connection")
	}
	return fmt.Errorf("the connection broke: %w", err)
}

func (l *link) handshake() (err error) {
	late := time.AfterFunc(connectTimeout, func() { l.lose(fmt.Errorf("it did not answer within %s", connectTimeout)) })
	defer late.Stop()
	client := sdk.NewClient(&sdk.Implementation{Name: "troupe", Version: "1"}, &sdk.ClientOptions{
		// Without this the client claims to have roots, and a server may wait for them.
		Capabilities: &sdk.ClientCapabilities{},
		// Round trips would send a call again.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			select {
			case l.changed <- struct{}{}:
			default:
			}
		},
	})
	l.session, err = client.Connect(l.alive, l.carrier.transport(), nil)
	return l.explain(err)
}

// explain replaces an error that only follows from the loss of the link.
func (l *link) explain(err error) error {
	if err != nil && l.alive.Err() != nil {
		return context.Cause(l.alive)
	}
	return err
}

// usable reports whether a call may be sent. An HTTP server may have forgotten the
// session, and a call can't be repeated, so a ping finds that out first.
func (l *link) usable(ctx context.Context) bool {
	if l.session.ID() != "" {
		ctx, cancel := l.bind(ctx)
		defer cancel()
		_ = l.session.Ping(ctx, nil)
	}
	return l.alive.Err() == nil
}

// bind returns a context that also ends with the link.
func (l *link) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unbind := context.AfterFunc(l.alive, func() { time.AfterFunc(lastAnswerTimeout, cancel) })
	return ctx, func() {
		unbind()
		cancel()
	}
}

func (l *link) close() {
	l.lose(errClosed)
	// The session is over either way, and its errors say only that.
	_ = l.session.Close()
	l.carrier.close()
}
