package bench

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/internal/retry"
	"troupe/messages"
)

// Target is anything that hosts sessions.
type Target interface {
	// Open makes a session and subscribes to it until ctx ends.
	Open(ctx context.Context) (Session, error)
	Usage() (Usage, error)
}

// Session takes one turn at a time.
type Session interface {
	// Prompt returns once the message is acknowledged.
	Prompt(ctx context.Context, content []messages.Part) error
	// Ended gives nil for each turn that completes.
	Ended() <-chan error
	Close()
}

// Prompt is what a turn sends by default.
var Prompt = []messages.Part{{Type: messages.BlockText, Text: "Please summarise what changed since yesterday, and say what to do next."}}

// Sessions holds a target's open sessions.
type Sessions struct {
	target   Target
	sessions []Session
	turns    atomic.Int64
}

// OpenSessions opens sessions. They last until Close, or until ctx ends.
func OpenSessions(ctx context.Context, target Target, sessions int) (*Sessions, error) {
	open := &Sessions{target: target, sessions: make([]Session, sessions)}
	var group errgroup.Group
	group.SetLimit(64)
	for i := range open.sessions {
		group.Go(func() (err error) {
			open.sessions[i], err = target.Open(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		open.Close()
		return nil, err
	}
	return open, nil
}

// Close ends the subscriptions.
func (open *Sessions) Close() {
	for _, s := range open.sessions {
		if s != nil {
			s.Close()
		}
	}
}

// First returns the first n of the sessions, for a load on those alone.
func (open *Sessions) First(n int) *Sessions {
	return &Sessions{target: open.target, sessions: open.sessions[:n]}
}

// Turns counts the turns that have completed. It may be called during Run.
func (open *Sessions) Turns() int { return int(open.turns.Load()) }

// Load is what each of the open sessions does.
type Load struct {
	// Turns follow each other without a pause.
	Turns int
	// Content is each turn's message: [Prompt], if nil.
	Content []messages.Part
	// Ramp spreads the sessions' first turns evenly over a time.
	Ramp time.Duration
	// Duration, unless 0, is the time after which no further turn starts.
	Duration time.Duration
}

// timings are one session's times from sending a prompt.
type timings struct{ acknowledged, ended []time.Duration }

// Run puts a load on all sessions at once.
func (open *Sessions) Run(ctx context.Context, load Load) (Report, error) {
	if load.Content == nil {
		load.Content = Prompt
	}
	before, err := open.target.Usage()
	if err != nil {
		return Report{}, err
	}
	start, times := time.Now(), make([]timings, len(open.sessions))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range open.sessions {
		group.Go(func() error {
			if !retry.Sleep(ctx, load.Ramp/time.Duration(len(open.sessions))*time.Duration(i)) {
				return context.Cause(ctx)
			}
			for range load.Turns {
				if err := open.turn(ctx, s, load.Content, &times[i]); err != nil {
					return err
				}
				if load.Duration > 0 && time.Since(start) > load.Duration {
					break
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	elapsed := time.Since(start)
	after, err := open.target.Usage()
	return newReport(times, elapsed, before, after), err
}

func (open *Sessions) turn(ctx context.Context, s Session, content []messages.Part, times *timings) error {
	start := time.Now()
	if err := s.Prompt(ctx, content); err != nil {
		return err
	}
	times.acknowledged = append(times.acknowledged, time.Since(start))
	select {
	case err := <-s.Ended():
		times.ended = append(times.ended, time.Since(start))
		open.turns.Add(1)
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
