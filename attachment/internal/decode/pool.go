package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// The ways in which a file can end a decoder. With [Refusal] and [Damage] they are all
// the errors of [Pool.Decode] that are the file's doing.
var (
	ErrTime    = errors.New("the decoder ran out of time")
	ErrMemory  = errors.New("the decoder ran out of memory")
	ErrCrashed = errors.New("the decoder crashed")
)

// Damage is what a decoder said of a file that it could not read.
type Damage string

func (d Damage) Error() string { return string(d) }

// startTime bounds the start of a child, which may have to compile its decoder.
const startTime = 2 * time.Minute

// Pool starts decoders when they are needed, and stops them when they have been idle.
type Pool struct {
	timeout, idleTime time.Duration
	log               zerolog.Logger
	turns             *semaphore.Weighted

	mutex  sync.Mutex
	idle   []*child
	closed bool
}

// NewPool returns a pool in which up to workers decoders work at once, each on one file
// for up to timeout.
func NewPool(workers int, timeout, idleTime time.Duration, log zerolog.Logger) *Pool {
	return &Pool{timeout: timeout, idleTime: idleTime, log: log, turns: semaphore.NewWeighted(int64(workers))}
}

// Turn waits until a decoder may work, and runs job, which may call [Pool.Decode] once at a
// time. So a file need not be in memory while it waits.
func (p *Pool) Turn(ctx context.Context, job func() error) error {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turns.Release(1)
	return job()
}

// Decode has a registered decoder read a file. The decoder is stopped if ctx ends.
func (p *Pool) Decode(ctx context.Context, decoder string, request *Request) (*Result, error) {
	if c := p.take(func(c *child) bool { return c.decoder == decoder }); c != nil {
		result, err := p.ask(ctx, c, request)
		if !errors.Is(err, errGone) {
			return result, err
		}
	}
	if !Has(decoder) {
		// No init function would take over such a child, and it would run the program's main.
		return nil, fmt.Errorf("the program has no decoder %q", decoder)
	}
	starting, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	c, err := startChild(starting, decoder)
	if err != nil {
		return nil, fmt.Errorf("starting a decoder: %w", err)
	}
	if c.unconfined != "" {
		p.log.Warn().Str("decoder", decoder).Str("cause", c.unconfined).Msg("a decoder runs without its filter of system calls; allow the call seccomp")
	}
	return p.ask(ctx, c, request)
}

func (p *Pool) ask(ctx context.Context, c *child, request *Request) (*Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, ErrTime)
	defer cancel()
	answer, err := c.exchange(ctx, request)
	if errors.Is(err, ErrCrashed) {
		p.log.Error().Err(err).Msg("a decoder crashed")
	}
	if err != nil {
		return nil, err
	}
	if answer.Spent {
		c.stop()
	} else {
		p.put(c)
	}
	switch {
	case answer.Refusal != nil:
		return nil, answer.Refusal
	case answer.Result == nil:
		return nil, Damage(answer.Damage)
	}
	return answer.Result, nil
}

// take removes the idle child that matches and was used last, so that the others time out.
func (p *Pool) take(matches func(*child) bool) *child {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if matches(c) {
			c.idle.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (p *Pool) put(c *child) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		c.stop()
		return
	}
	c.idle = time.AfterFunc(p.idleTime, func() {
		if p.take(func(other *child) bool { return other == c }) != nil {
			c.stop()
		}
	})
	p.idle = append(p.idle, c)
}

// Close stops the idle decoders. Those at work stop when their contexts end.
func (p *Pool) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.idle {
		c.idle.Stop()
		c.stop()
	}
	p.idle, p.closed = nil, true
}
