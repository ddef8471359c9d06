package bench

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/retry"
	"troupe/messages"
)

// clockwork acknowledges after 10 ms, ends a turn 90 ms later, and uses 1 ms of CPU for it.
type clockwork struct {
	cpu     atomic.Int64
	outcome error
}

func (c *clockwork) Usage() (Usage, error) { return Usage{CPU: time.Duration(c.cpu.Load())}, nil }

func (c *clockwork) Open(context.Context) (Session, error) {
	return clockworkSession{c, make(chan error, 1)}, nil
}

type clockworkSession struct {
	*clockwork
	ended chan error
}

func (s clockworkSession) Prompt(ctx context.Context, _ []messages.Part) error {
	s.cpu.Add(int64(time.Millisecond))
	time.AfterFunc(100*time.Millisecond, func() { s.ended <- s.outcome })
	retry.Sleep(ctx, 10*time.Millisecond)
	return context.Cause(ctx)
}

func (s clockworkSession) Ended() <-chan error { return s.ended }

func (clockworkSession) Close() {}

func run(t *testing.T, target Target, load Load) (report Report, err error) {
	synctest.Test(t, func(t *testing.T) {
		open, failure := OpenSessions(t.Context(), target, 4)
		require.NoError(t, failure)
		report, err = open.Run(t.Context(), load)
	})
	return report, err
}

func TestARunIsReportedExactly(t *testing.T) {
	report, err := run(t, &clockwork{}, Load{Turns: 5})
	require.NoError(t, err)
	require.Equal(t, Report{
		Sessions: 4, Turns: 20, Seconds: 0.5, TurnsPerSecond: 40, CPUPerTurnMS: 1,
		Acknowledge: Percentiles{10, 10, 10, 10}, Turn: Percentiles{100, 100, 100, 100},
	}, report)
}

func TestNoTurnStartsAfterTheDuration(t *testing.T) {
	report, err := run(t, &clockwork{}, Load{Turns: 1000, Duration: 250 * time.Millisecond})
	require.NoError(t, err)
	require.Equal(t, 4*3, report.Turns)
}

func TestAFailedTurnFailsTheRun(t *testing.T) {
	failure := errors.New("the model is down")
	_, err := run(t, &clockwork{outcome: failure}, Load{Turns: 5})
	require.ErrorIs(t, err, failure)
	require.Error(t, checkCompleted(`{"data":{"reason":"error"}}`))
}

func TestPercentilesGoByNearestRank(t *testing.T) {
	var times []time.Duration
	for ms := 200; ms > 0; ms-- {
		times = append(times, time.Duration(ms)*time.Second)
	}
	require.Equal(t, Percentiles{100_000, 180_000, 198_000, 200_000}, PercentilesOf(times))
}
