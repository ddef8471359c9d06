package actors

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"troupe/actors/internal/health"
	"troupe/internal/history"
	"troupe/internal/retry"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// wakesAtOnce bounds the sessions that are being woken for one reason. They share syncs.
	wakesAtOnce = 128
	// lookAgain is how soon a session that could not be woken is tried again. On a cluster it is
	// also how often a node looks for the waits that other nodes have written or left behind.
	lookAgain = time.Second
)

// alarm tells a loop that a commit has given it something to do.
type alarm struct {
	mu sync.Mutex
	// at is the earliest time that has been set since the loop last woke, or zero.
	at      time.Time
	changed chan struct{}
}

func newAlarm() *alarm { return &alarm{changed: make(chan struct{}, 1)} }

func (a *alarm) set(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !at.IsZero() && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
		select {
		case a.changed <- struct{}{}:
		default:
		}
	}
}

// wait returns at the earliest time that was set, and reports false if ctx ends first.
func (a *alarm) wait(ctx context.Context) bool {
	for {
		var due <-chan time.Time
		a.mu.Lock()
		at := a.at
		ringing := !at.IsZero() && !time.Now().Before(at)
		if ringing {
			a.at = time.Time{}
		}
		a.mu.Unlock()
		if ringing {
			return true
		}
		if !at.IsZero() {
			// A timer does not follow the wall clock through a step or a suspend.
			due = time.After(min(time.Until(at), time.Minute))
		}
		select {
		case <-due:
		case <-a.changed:
		case <-ctx.Done():
			return false
		}
	}
}

// waking is the sessions that are being woken for one reason. A large one counts as one for each
// MiB, since the table can't bound a state until it has been read.
type waking struct {
	errgroup.Group
	room *semaphore.Weighted
}

func newWaking() *waking { return &waking{room: semaphore.NewWeighted(wakesAtOnce)} }

// start waits for room, and runs wake beside the caller.
func (w *waking) start(head store.Head, wake func() error) {
	weight := 1 + min(head.Bytes, history.FullInboxBytes)>>20
	_ = w.room.Acquire(context.Background(), weight)
	w.Go(func() error {
		defer w.room.Release(weight)
		return wake()
	})
}

// committed has the loops below take up the waits of a commit that is synced.
func (n *Node) committed(commit *store.Commit) {
	n.dueAlarm.set(commit.WakeAt)
	if commit.WaitsFor != "" {
		n.waitAlarm.set(time.Now())
	}
}

// WakeWhenDue wakes each of this node's sessions at its time, until ctx ends. Retries,
// leases and timers all wait in the store's index, and cost no memory meanwhile.
func (n *Node) WakeWhenDue(ctx context.Context) {
	for n.dueAlarm.set(time.Now()); n.dueAlarm.wait(ctx); {
		now, found := time.Now(), false
		waking := newWaking()
		for head, err := range n.config.Store.Due(ctx, now) {
			found = true
			if n.logged(ctx, err) {
				break
			}
			if n.Router.Owns(head.Key) {
				waking.start(head, func() error { return n.tell(ctx, head.Key, &messages.Inspect{}) })
			}
		}
		_ = waking.Wait()
		next, err := n.config.Store.NextWake(ctx, now)
		n.dueAlarm.set(next)
		if n.logged(ctx, err) || found || n.config.Cluster != nil {
			n.dueAlarm.set(time.Now().Add(lookAgain))
		}
	}
}

// ResumeWhenAvailable lets the turns that wait for a model go on, and has events delivered to webhooks,
// until ctx ends. Each tenant's turns go longest waiting first, at the model's pace and as places come free.
func (n *Node) ResumeWhenAvailable(ctx context.Context) {
	var (
		queues sync.WaitGroup
		served sync.Map
	)
	defer queues.Wait()
	for n.waitAlarm.set(time.Now()); n.waitAlarm.wait(ctx); {
		waits, err := n.turns.recount(ctx)
		if n.logged(ctx, err) || len(waits) > 0 || n.config.Cluster != nil {
			n.waitAlarm.set(time.Now().Add(lookAgain))
		}
		if err == nil {
			n.webhooks.Serve(waits)
		}
		down, queued := map[string]int{}, map[string]int{}
		for key, count := range waits {
			wait := history.ParseWait(key)
			switch {
			case wait.Models == nil:
				continue
			case wait.Queued:
				queued[wait.Models[0]] += count
			default:
				down[wait.Models[0]] += count
			}
			if _, serving := served.LoadOrStore(key, nil); !serving {
				queues.Go(func() {
					resumed := n.resumeAll(ctx, key, wait)
					served.Delete(key)
					if resumed {
						// A turn may have begun to wait just after the last was read.
						n.waitAlarm.set(time.Now())
					}
				})
			}
		}
		n.config.Metrics.SetWaitingTurns(down, queued)
		// In an outage, every commit sets the alarm.
		retry.Sleep(ctx, lookAgain/20)
	}
}

// resumeAll resumes the turns that wait under one key, each when one of the key's models
// can be called and has room in the tenant's line. It reports whether there were any, and all went on.
func (n *Node) resumeAll(ctx context.Context, key string, wait history.Wait) (resumed bool) {
	var queue health.Queue
	waking := newWaking()
	for head, err := range n.config.Store.Waiting(ctx, key) {
		if n.logged(ctx, err) {
			break
		}
		if !n.Router.Owns(head.Key) {
			continue
		}
		if queue == nil && !wait.Queued {
			for _, name := range wait.Models {
				queue = append(queue, n.runner.Health(name))
			}
			queue.Open()
		}
		i := 0
		if !wait.Queued {
			i = queue.Next(ctx)
		}
		if i < 0 {
			break
		}
		release := n.runner.Places(wait.Models[i]).KeepRoom(ctx, head.Key.Tenant)
		if release == nil {
			break
		}
		resumed = true
		waking.start(head, func() error {
			defer release()
			return n.tell(ctx, head.Key, &messages.Retry{Admitted: wait.Models[i]})
		})
	}
	queue.Close()
	return waking.Wait() == nil && resumed
}

func (n *Node) tell(ctx context.Context, key messages.Key, request messages.Request) error {
	_, err := routing.Value[any](n.Router.Ask(ctx, key, messages.Envelope{Ticket: routing.NewTicket(), Request: request}))
	return err
}

// logged reports whether there is an error, and logs it unless the node is closing.
func (n *Node) logged(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		n.config.Log.Error().Err(err).Msg("listing the sessions that wait failed")
	}
	return err != nil
}
