package supervision

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"troupe/actors"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// Sessions resume at this pace, so that a provider meets a ramp and not a
	// stampede. A request wakes its session at once regardless.
	resumesPerSecond = 200
	resumeBurst      = 100
	retryWake        = time.Second
	// adoptEvery is how often a node looks for work that was left by no departure
	// that it saw, such as the last commit of a node that had been evicted.
	adoptEvery = 10 * time.Second
)

// resume wakes the sessions that were unfinished when the host last stopped.
func (t *Tree) resume(ctx context.Context) {
	for !t.wakeUnfinished(ctx) {
		if !actors.Sleep(ctx, retryWake) {
			return
		}
	}
}

// adopt keeps waking the unfinished sessions that have fallen to this node.
func (t *Tree) adopt(ctx context.Context) {
	for {
		select {
		case <-t.cluster.Vacated():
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
	for actors.Sleep(ctx, adoptEvery) {
		for _, key := range t.Hub.Followed() {
			if !t.Busy(key) && pace.Wait(ctx) == nil {
				t.Local().CatchUp(ctx, key)
			}
		}
	}
}

// wakeUnfinished wakes no other session, and reports whether it got through them all.
func (t *Tree) wakeUnfinished(ctx context.Context) bool {
	pace, woken := rate.NewLimiter(resumesPerSecond, resumeBurst), 0
	for head, err := range t.Store.Active(ctx, "") {
		if err == nil && (head.Activity != store.Unfinished || !t.Owns(head.Key) || t.Busy(head.Key) || t.policy.Hold(head.Key) != nil) {
			continue
		}
		if err == nil {
			err = pace.Wait(ctx)
		}
		if err != nil {
			if ctx.Err() == nil {
				t.Log.Error().Err(err).Msg("listing unfinished sessions failed")
			}
			return false
		}
		if _, trying := t.resuming.LoadOrStore(head.Key, nil); !trying {
			t.Go(func(ctx context.Context) {
				defer t.resuming.Delete(head.Key)
				t.wake(ctx, head.Key, 0)
			})
			woken++
		}
	}
	if woken > 0 {
		t.Log.Info().Int("sessions", woken).Msg("resumed unfinished work")
	}
	return true
}

func (t *Tree) wakeAfter(key messages.Key, delay time.Duration) {
	t.Go(func(ctx context.Context) { t.wake(ctx, key, delay) })
}

// wake wakes a session after a delay, and keeps trying while it can't be loaded.
func (t *Tree) wake(ctx context.Context, key messages.Key, delay time.Duration) {
	for ; actors.Sleep(ctx, delay); delay = min(max(2*delay, retryWake), maxHold) {
		_, err := t.Inspect(ctx, key)
		if messages.CodeOf(err) == messages.SessionNotFound {
			t.policy.forget(key)
		}
		// A session that is held will be woken when its hold ends.
		if messages.CodeOf(err) != messages.HostUnavailable || t.policy.Hold(key) != nil {
			return
		}
	}
}
