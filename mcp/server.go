package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"troupe/internal/provider/secret"
	"troupe/internal/retry"
	"troupe/mcp/internal/link"
	"troupe/registry"
)

const (
	// minPause is the least time between attempts, however many calls are waiting, and between lists.
	minPause = 200 * time.Millisecond
	maxPause = time.Minute
	// defaultTTL is how long a list of tools is kept if its server does not say. Asking
	// again also keeps an idle session from expiring, and finds one that has.
	defaultTTL = 30 * time.Second
	minTTL     = time.Second
)

var errClosed = errors.New("the host is stopping")

// server keeps one MCP server connected and its tools registered.
type server struct {
	name     string
	config   Config
	registry *registry.Registry
	log      zerolog.Logger
	secrets  secret.Set

	stop    context.CancelFunc
	running sync.WaitGroup
	first   *attempt
	// wanted cuts the pause before the next attempt short.
	wanted chan struct{}
	// listing is what was last offered, and offered names its tools. Both belong to run.
	listing listing
	offered map[string]bool
	// listed is the listing as Servers.Report gives it.
	listed atomic.Pointer[[]Listed]
	// answered says that a call has got a result since follow last looked.
	answered atomic.Bool

	mu      sync.Mutex
	current *attempt
}

// attempt is one try at connecting. Once done is closed, it has a link or an error.
type attempt struct {
	done chan struct{}
	link *link.Link
	err  error
	// next is the attempt that follows if this one fails or its link is lost.
	next *attempt
}

func newAttempt() *attempt { return &attempt{done: make(chan struct{})} }

func (a *attempt) wait(ctx context.Context) (*link.Link, error) {
	select {
	case <-a.done:
		return a.link, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// startServer connects in the background, and goes on until the server is closed.
// The tools are in the group called name.
func startServer(reg *registry.Registry, name string, config Config, log zerolog.Logger) *server {
	config.Timeout = cmp.Or(config.Timeout, registry.DefaultToolTimeout)
	ctx, stop := context.WithCancel(context.Background())
	s := &server{
		name: name, config: config, registry: reg, log: log.With().Str("mcp", name).Logger(), secrets: config.secrets(),
		stop: stop, first: newAttempt(), wanted: make(chan struct{}, 1),
	}
	s.current = s.first
	s.listed.Store(new([]Listed))
	reg.SetToolGroupDown(name, true)
	s.running.Go(func() { s.run(ctx) })
	return s
}

// wait returns when the first attempt to connect has ended, or ctx has. If it
// returns nil, the tools are registered. If not, attempts go on.
func (s *server) wait(ctx context.Context) error {
	_, err := s.first.wait(ctx)
	return err
}

func (s *server) close() {
	s.stop()
	s.running.Wait()
}

func (s *server) run(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = maxPause
	attempt := s.first
	for ; ctx.Err() == nil; attempt = attempt.next {
		began := time.Now()
		s.serve(ctx, attempt)
		if attempt.link != nil && time.Since(began) > maxPause {
			pauses.Reset()
		}
		s.pause(ctx, pauses.NextBackOff())
	}
	attempt.err = errClosed
	close(attempt.done)
	// With no tools there is nothing to refuse.
	_ = s.registry.SetToolGroup(s.name, nil)
}

// serve makes an attempt, and keeps the tools current for as long as its link lasts.
func (s *server) serve(ctx context.Context, a *attempt) {
	a.next = newAttempt()
	l, ttl, err := s.connect(ctx)
	if err != nil {
		a.err = fmt.Errorf("the MCP server %s is not available: %s", s.name, s.secrets.Hide(err.Error()))
		s.advance(a.next)
		close(a.done)
		if ctx.Err() == nil {
			s.log.Warn().Err(a.err).Msg("MCP server did not connect; trying again later")
		}
		return
	}
	a.link = l
	s.registry.SetToolGroupDown(s.name, false)
	close(a.done)
	s.log.Info().Int("tools", len(s.offered)).Msg("MCP server connected")
	err = s.follow(ctx, l, ttl)
	s.registry.SetToolGroupDown(s.name, true)
	s.advance(a.next)
	if ctx.Err() == nil {
		s.log.Warn().Str("error", s.secrets.Hide(err.Error())).Msg("MCP server went away; connecting again")
	}
	l.Close()
}

func (s *server) connect(ctx context.Context) (l *link.Link, ttl time.Duration, err error) {
	if l, err = link.Dial(ctx, s.config.target()); err != nil {
		return nil, 0, err
	}
	if ttl, err = s.refresh(l); err != nil {
		l.Close()
		return nil, 0, err
	}
	return l, ttl, nil
}

// refresh offers the tools that the server lists now, and returns when to ask again.
func (s *server) refresh(l *link.Link) (time.Duration, error) {
	tools, ttl, err := l.Tools()
	if err == nil {
		s.offer(listing{tools: tools, instructions: l.Instructions()})
	}
	return max(cmp.Or(ttl, defaultTTL), minTTL), err
}

// follow keeps the tools current, and returns why it has stopped: the link is lost, or
// the server has served neither a list nor a call for longer than any call may take.
func (s *server) follow(ctx context.Context, l *link.Link, ttl time.Duration) error {
	// stuckSince is when a list first failed after the last sign of life.
	var stuckSince time.Time
	for failing := false; ; {
		listedAt := time.Now()
		select {
		case <-l.Lost():
			return l.Err()
		case <-l.Changed():
		case <-time.After(ttl):
		}
		// Some servers announce a change each time that they are asked.
		if !retry.Sleep(ctx, minPause-time.Since(listedAt)) {
			return errClosed
		}
		next, err := s.refresh(l)
		switch answered := s.answered.Swap(false); {
		case err == nil:
			ttl, stuckSince = next, time.Time{}
		case answered || stuckSince.IsZero():
			ttl, stuckSince = min(ttl, defaultTTL), time.Now()
		case time.Since(stuckSince) > s.config.Timeout:
			return fmt.Errorf("it has answered nothing for over %s: %w", s.config.Timeout, err)
		}
		if failing == (err != nil) || l.Err() != nil {
			continue
		}
		failing = err != nil
		s.registry.SetToolGroupDown(s.name, failing)
		if failing {
			s.log.Warn().Str("error", s.secrets.Hide(err.Error())).Msg("MCP server did not list its tools; keeping the old list")
		}
	}
}

func (s *server) advance(next *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = next
}

func (s *server) pause(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(minPause):
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause - minPause):
	case <-s.wanted:
	}
}

// acquire returns a link that is alive, waiting for at most one new attempt.
func (s *server) acquire(ctx context.Context) (*link.Link, error) {
	s.mu.Lock()
	attempt := s.current
	s.mu.Unlock()
	select {
	case <-attempt.done:
		if attempt.link == nil || attempt.link.Err() == nil {
			return attempt.link, attempt.err
		}
		attempt = attempt.next
	default:
	}
	select {
	case s.wanted <- struct{}{}:
	default:
	}
	return attempt.wait(ctx)
}
