package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"troupe/internal/provider/secret"
	"troupe/registry"
)

const (
	// minPause is the least time between attempts, however many calls are waiting.
	minPause = 200 * time.Millisecond
	maxPause = time.Minute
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
	// offered names the tools in the registry. It belongs to run.
	offered map[string]bool

	mu      sync.Mutex
	current *attempt
}

// attempt is one try at connecting. Once done is closed, it has a link or an error.
type attempt struct {
	done chan struct{}
	link *link
	err  error
	// next is the attempt that follows if this one fails or its link is lost.
	next *attempt
}

func newAttempt() *attempt { return &attempt{done: make(chan struct{})} }

func (a *attempt) wait(ctx context.Context) (*link, error) {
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
	s.offer(nil)
}

// serve makes an attempt, and keeps the tools current for as long as its link lasts.
func (s *server) serve(ctx context.Context, a *attempt) {
	a.next = newAttempt()
	link, err := s.connect(ctx)
	if err != nil {
		a.err = fmt.Errorf("the MCP server %s is not available: %s", s.name, s.secrets.Hide(err.Error()))
		s.advance(a.next)
		close(a.done)
		if ctx.Err() == nil {
			s.log.Warn().Err(a.err).Msg("MCP server did not connect; trying again later")
		}
		return
	}
	a.link = link
	close(a.done)
	s.log.Info().Int("tools", len(s.offered)).Msg("MCP server connected")
	s.follow(link)
	s.advance(a.next)
	if ctx.Err() == nil {
		s.log.Warn().Msg("MCP server went away; connecting again")
	}
	link.close()
}

func (s *server) connect(ctx context.Context) (*link, error) {
	link, err := dial(ctx, s.config)
	if err != nil {
		return nil, err
	}
	if err := s.refresh(link); err != nil {
		link.close()
		return nil, err
	}
	return link, nil
}

// follow returns when the link is lost.
func (s *server) follow(link *link) {
	var again <-chan time.Time
	for {
		select {
		case <-link.alive.Done():
			return
		case <-link.changed:
		case <-again:
		}
		again = nil
		if err := s.refresh(link); err != nil && link.alive.Err() == nil {
			s.log.Warn().Str("error", s.secrets.Hide(err.Error())).Msg("MCP server did not list its tools; keeping the old list")
			again = time.After(maxPause)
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
func (s *server) acquire(ctx context.Context) (*link, error) {
	s.mu.Lock()
	attempt := s.current
	s.mu.Unlock()
	select {
	case <-attempt.done:
		if attempt.link == nil || attempt.link.usable(ctx) {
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
