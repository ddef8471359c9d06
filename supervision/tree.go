package supervision

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"troupe/actors"
	"troupe/attachment"
	"troupe/internal/store"
	"troupe/messages"
)

// Sessions resume at this pace after a start, so that a provider meets a ramp
// and not a stampede. A request wakes its session at once regardless.
const (
	resumesPerSecond = 200
	resumeBurst      = 100
	retryWake        = time.Second
)

// Tree is a host's actors.
type Tree struct {
	*actors.Directory
	policy *policy

	// ctx ends when the tree begins to close, and tasks counts what runs under it.
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	tasks  sync.WaitGroup
}

// Start builds the tree, and begins to resume the sessions that have unfinished
// work. It fills in the System, Supervisor and Attachments of config. With images
// nil, the host stores none.
func Start(config actors.Config, images *attachment.Config) (*Tree, error) {
	t := &Tree{}
	t.policy = newPolicy(config.Metrics, config.Log, t.wakeAfter)
	config.System, config.Supervisor = newSystem(config.Log), t.policy
	if images != nil {
		var err error
		if config.Attachments, err = attachment.New(config.System.Root, *images); err != nil {
			config.System.Shutdown()
			return nil, err
		}
	}
	t.Directory = actors.NewDirectory(config)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.Go(t.resume)
	return t, nil
}

// newSystem lets through only Proto.Actor's warnings and errors. Below them it
// logs dead letters with their whole payload, which may be a prompt.
func newSystem(log zerolog.Logger) *actor.ActorSystem {
	quiet := log.Level(max(log.GetLevel(), zerolog.WarnLevel)).With().Str("from", "protoactor").Logger()
	logger := slog.New(zerolog.NewSlogHandler(quiet))
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }),
		// The throttle would start a goroutine that outlives the system.
		func(config *actor.Config) { config.DeadLetterThrottleInterval = time.Millisecond },
	)
}

// Go runs a background task, whose context ends when the tree begins to close.
func (t *Tree) Go(task func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.tasks.Go(func() { task(t.ctx) })
	}
}

// resume wakes every session with unfinished work, and only those.
func (t *Tree) resume(ctx context.Context) {
	pace, resumed := rate.NewLimiter(resumesPerSecond, resumeBurst), 0
	for head, err := range t.Store.Active(ctx, "") {
		if err != nil {
			if wait(ctx, retryWake) {
				t.Log.Error().Err(err).Msg("listing unfinished sessions failed; trying again")
				t.Go(t.resume)
			}
			return
		}
		if head.Activity != store.Unfinished {
			continue
		}
		if pace.Wait(ctx) != nil {
			return
		}
		t.wakeAfter(head.Key, 0)
		resumed++
	}
	if resumed > 0 {
		t.Log.Info().Int("sessions", resumed).Msg("resumed unfinished work")
	}
}

// wakeAfter wakes a session, and keeps trying while it can't be loaded.
func (t *Tree) wakeAfter(key messages.Key, delay time.Duration) {
	t.Go(func(ctx context.Context) {
		for ; wait(ctx, delay); delay = min(max(2*delay, retryWake), maxHold) {
			_, err := t.Inspect(ctx, key)
			if messages.CodeOf(err) == messages.SessionNotFound {
				t.policy.forget(key)
			}
			// A session that is held will be woken when its hold ends.
			if messages.CodeOf(err) != messages.HostUnavailable || t.policy.Hold(key) != nil {
				return
			}
		}
	})
}

func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Trouble says why a session is set aside, or returns "".
func (t *Tree) Trouble(key messages.Key) string { return t.policy.trouble(key) }

// Delete removes a top-level session and its descendants.
func (t *Tree) Delete(ctx context.Context, key messages.Key) error {
	err := t.Directory.Delete(ctx, key)
	if err == nil {
		t.policy.forget(key)
	}
	return err
}

// Close drains the tree. Model calls and tools may finish until ctx ends; what
// is unfinished then resumes at the next start.
func (t *Tree) Close(ctx context.Context) {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.Directory.Close(ctx)
	t.tasks.Wait()
	t.Hub.Close()
	if t.Attachments != nil {
		t.Attachments.Close()
	}
	t.System.Shutdown()
}
