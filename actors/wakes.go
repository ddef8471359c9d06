package actors

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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
		var waking errgroup.Group
		waking.SetLimit(wakesAtOnce)
		for head, err := range n.config.Store.Due(ctx, now) {
			found = true
			if n.logged(ctx, err) {
				break
			}
			if n.Router.Owns(head.Key) {
				waking.Go(func() error { return n.tell(ctx, head.Key, &messages.Inspect{}) })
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

// ResumeWhenAvailable lets the turns that wait for a model go on, longest waiting
// first and at the model's pace, until ctx ends.
func (n *Node) ResumeWhenAvailable(ctx context.Context) {
	var (
		queues sync.WaitGroup
		served sync.Map
	)
	defer queues.Wait()
	for n.waitAlarm.set(time.Now()); n.waitAlarm.wait(ctx); {
		waits, err := n.config.Store.Waits(ctx)
		if n.logged(ctx, err) || len(waits) > 0 || n.config.Cluster != nil {
			n.waitAlarm.set(time.Now().Add(lookAgain))
		}
		byModel := map[string]int{}
		for key, count := range waits {
			models := history.ModelsOf(key)
			if models == nil {
				continue
			}
			byModel[models[0]] += count
			if _, serving := served.LoadOrStore(key, nil); !serving {
				queues.Go(func() {
					defer served.Delete(key)
					n.resumeAll(ctx, key, models)
				})
			}
		}
		n.config.Metrics.SetWaitingTurns(byModel)
		// In an outage, every commit sets the alarm.
		retry.Sleep(ctx, lookAgain/20)
	}
}

// resumeAll resumes the turns that wait under one key, each when one of the key's models has a place.
func (n *Node) resumeAll(ctx context.Context, key string, models []string) {
	var (
		queue  health.Queue
		waking errgroup.Group
	)
	waking.SetLimit(wakesAtOnce)
	for head, err := range n.config.Store.Waiting(ctx, key) {
		if n.logged(ctx, err) {
			break
		}
		if !n.Router.Owns(head.Key) {
			continue
		}
		if queue == nil {
			for _, name := range models {
				queue = append(queue, n.runner.Health(name))
			}
			queue.Open()
		}
		i := queue.Next(ctx)
		if i < 0 {
			break
		}
		waking.Go(func() error { return n.tell(ctx, head.Key, &messages.Retry{Admitted: models[i]}) })
	}
	queue.Close()
	_ = waking.Wait()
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
