package supervision

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"troupe/internal/refusal"
	"troupe/internal/retry"
	"troupe/internal/routing"
	"troupe/messages"
)

const (
	// Sessions resume at this pace, so that a provider meets a ramp and not a
	// stampede. A request wakes its session at once regardless.
	resumesPerSecond = 200
	resumeBurst      = 100
	retryWake        = time.Second
	// adoptEvery is how often a node looks for unfinished work although no member has
	// left. An evicted node's last commit can leave such work behind.
	adoptEvery = 10 * time.Second
)

// resume wakes the sessions that were unfinished when the host last stopped.
func (t *Tree) resume(ctx context.Context) {
	for !t.wakeUnfinished(ctx) {
		if !retry.Sleep(ctx, retryWake) {
			return
		}
	}
}

// adopt keeps waking the unfinished sessions that have fallen to this node.
func (t *Tree) adopt(ctx context.Context) {
	for {
		select {
		case <-t.config.Cluster.MemberLeft():
		case <-time.After(adoptEvery):
		case <-ctx.Done():
			return
		}
		t.resume(ctx)
	}
}

// catchUp keeps subscribers from waiting for ever on events that a node wrote
// without being their session's owner, and so published to nobody.
func (t *Tree) catchUp(ctx context.Context) {
	pace := rate.NewLimiter(resumesPerSecond, resumeBurst)
	for retry.Sleep(ctx, adoptEvery) {
		for _, key := range t.Node.Local.Followed() {
			if !t.Node.Local.Busy(key) && pace.Wait(ctx) == nil {
				t.Node.Local.CatchUp(ctx, key)
			}
		}
	}
}

// wakeUnfinished wakes this node's unfinished sessions, and reports whether it got through the list.
func (t *Tree) wakeUnfinished(ctx context.Context) bool {
	pace, woken := rate.NewLimiter(resumesPerSecond, resumeBurst), 0
	for head, err := range t.config.Store.Unfinished(ctx) {
		if err == nil && (!t.Node.Router.Owns(head.Key) || t.Node.Local.Busy(head.Key) || t.policy.Hold(head.Key) != nil) {
			continue
		}
		if err == nil {
			err = pace.Wait(ctx)
		}
		if err != nil {
			if ctx.Err() == nil {
				t.config.Log.Error().Err(err).Msg("listing unfinished sessions failed")
			}
			return false
		}
		if _, trying := t.resuming.LoadOrStore(head.Key, nil); !trying {
			t.spawn(func(ctx context.Context) {
				defer t.resuming.Delete(head.Key)
				t.wake(ctx, head.Key, 0)
			})
			woken++
		}
	}
	if woken > 0 {
		t.config.Log.Info().Int("sessions", woken).Msg("resumed unfinished work")
	}
	return true
}

func (t *Tree) wakeAfter(key messages.Key, delay time.Duration) {
	t.spawn(func(ctx context.Context) { t.wake(ctx, key, delay) })
}

// wake wakes a session after a delay, and keeps trying while it can't be loaded.
func (t *Tree) wake(ctx context.Context, key messages.Key, delay time.Duration) {
	delays := retry.Doubling(min(max(2*delay, retryWake), maxHold), maxHold)
	for ; retry.Sleep(ctx, delay); delay = delays.NextBackOff() {
		_, err := routing.Inspect(ctx, t.Node.Router, key)
		if messages.CodeOf(err) == messages.SessionNotFound {
			t.policy.forget(key)
		}
		// A session that is held will be woken when its hold ends.
		if !refusal.MayPass(err) || t.policy.Hold(key) != nil {
			return
		}
	}
}
