package attachment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

const defaultCollectAfter = time.Hour

// Config is what a [Service] needs. Objects and Metrics are required.
type Config struct {
	Objects store.Objects
	// Limits bound admission. A zero field takes its default.
	Limits messages.ImageLimits
	// CollectAfter is the least time for which an uncited object is kept: an
	// hour if it is zero.
	CollectAfter time.Duration
	Metrics      *metrics.Metrics
	Log          zerolog.Logger
}

// Service admits, reads and collects images. It is safe for concurrent use.
type Service struct {
	config Config
	policy policy
	pool   *pool

	root *actor.RootContext
	pid  *actor.PID
	// life ends at Close, and with it every call and driver.
	life  context.Context
	close func()
}

// New starts the attachment actor under root.
func New(root *actor.RootContext, config Config) (*Service, error) {
	if config.Objects == nil || config.Metrics == nil {
		return nil, errors.New("attachment: the config needs Objects and Metrics")
	}
	if config.CollectAfter < 0 {
		return nil, fmt.Errorf("attachment: CollectAfter is %s; it must not be negative", config.CollectAfter)
	}
	config.CollectAfter = cmp.Or(config.CollectAfter, defaultCollectAfter)
	policy, err := newPolicy(config.Limits)
	if err != nil {
		return nil, fmt.Errorf("attachment: %w", err)
	}

	life, end := context.WithCancel(context.Background())
	s := &Service{config: config, policy: policy, pool: newPool(runtime.GOMAXPROCS(0)), root: root, life: life}
	keeper := newKeeper(life, config, s.send)
	s.pid = root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return keeper }), "attachments")
	s.close = sync.OnceFunc(func() {
		end()
		if err := root.StopFuture(s.pid).Wait(); err != nil {
			config.Log.Error().Err(err).Msg("the attachment actor did not stop")
		}
		keeper.drivers.Wait()
	})
	s.send(collectionDue{})
	return s, nil
}

// Close ends the admissions under way, and returns when the actor has stopped
// writing and collecting. Call it before closing the store.
func (s *Service) Close() { s.close() }

// Limits returns the limits in force, with defaults filled in.
func (s *Service) Limits() messages.ImageLimits {
	limits := messages.ImageLimits(s.policy)
	limits.MediaTypes = slices.Clone(limits.MediaTypes)
	return limits
}

// send posts to the actor, unless it is stopping: whoever waits for it watches life too.
func (s *Service) send(message any) {
	if s.life.Err() == nil {
		s.root.Send(s.pid, message)
	}
}
