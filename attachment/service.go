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

	"troupe/attachment/internal/decode"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
)

// DefaultCollectAfter is the default of [Config.CollectAfter].
const DefaultCollectAfter = time.Hour

// Objects is where a [Service] keeps bytes, by their attachment id.
type Objects interface {
	// PutObject durably stores data, or mends a damaged copy of it. Either way the
	// object counts as uncited from now. It returns [ErrFull] if there is no room.
	PutObject(ctx context.Context, id string, data []byte) error
	// Object returns stored bytes, unverified, or [ErrNotStored].
	Object(ctx context.Context, id string) ([]byte, error)
	// Collect removes the objects that have been uncited since before cutoff, apart
	// from those that keep reports.
	Collect(ctx context.Context, cutoff time.Time, keep func(id string) bool) (removed int, err error)
}

// The errors of [Objects] that a [Service] tells apart from other failures.
var (
	ErrNotStored = store.ErrNotFound
	ErrFull      = store.ErrFull
)

// Config is what a [Service] needs. Objects and Metrics are required.
type Config struct {
	Objects Objects
	// Limits and FileLimits bound admission. A zero field takes its default.
	Limits     messages.ImageLimits
	FileLimits messages.FileLimits
	// CollectAfter is the least time for which an uncited object is kept: an
	// hour if it is zero.
	CollectAfter time.Duration
	// Free, unless nil, returns the room that Objects has left, and lets collection come
	// early when that runs short. It is only for objects that no other process writes.
	Free    func() int64
	Metrics *metrics.Metrics
	Log     zerolog.Logger
}

// Service is the [Store] that a host runs, and also collects what nothing cites.
// As a Store, a nil Service refuses every attachment with [messages.AttachmentsDisabled].
type Service struct {
	config   Config
	policy   policy
	pool     *pool
	decoders *decode.Pool

	root *actor.RootContext
	pid  *actor.PID
	// lifetime ends at Close, which cancels every call and driver.
	lifetime context.Context
	close    func()
}

// New starts the attachment actor under root.
func New(root *actor.RootContext, config Config) (*Service, error) {
	if config.Objects == nil || config.Metrics == nil {
		return nil, errors.New("attachment: the config needs Objects and Metrics")
	}
	if config.CollectAfter < 0 {
		return nil, fmt.Errorf("attachment: CollectAfter is %s; it must not be negative", config.CollectAfter)
	}
	config.CollectAfter = cmp.Or(config.CollectAfter, DefaultCollectAfter)
	policy, err := newPolicy(config.Limits, config.FileLimits)
	if err != nil {
		return nil, fmt.Errorf("attachment: %w", err)
	}

	lifetime, end := context.WithCancel(context.Background())
	s := &Service{config: config, policy: policy, pool: newPool(runtime.GOMAXPROCS(0)), root: root, lifetime: lifetime}
	s.decoders = newDecoders(policy, config.Log)
	worker := newStoreActor(lifetime, config, s.send)
	s.pid = root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return worker }), "attachments")
	s.close = sync.OnceFunc(func() {
		end()
		s.decoders.Close()
		if err := root.StopFuture(s.pid).Wait(); err != nil {
			config.Log.Error().Err(err).Msg("the attachment actor did not stop")
		}
		worker.drivers.Wait()
	})
	s.send(collectionDue{})
	return s, nil
}

// Close ends the admissions under way, and returns when the actor has stopped
// writing and collecting. Call it before closing the store.
func (s *Service) Close() { s.close() }

// Limits returns the limits in force, with defaults filled in.
func (s *Service) Limits() messages.ImageLimits {
	limits := s.policy.ImageLimits
	limits.MediaTypes = slices.Clone(limits.MediaTypes)
	return limits
}

// FileLimits does the same for files.
func (s *Service) FileLimits() messages.FileLimits {
	limits := s.policy.files
	limits.MediaTypes = slices.Clone(limits.MediaTypes)
	return limits
}

// send posts to the actor, unless it is stopping. Nobody waits for ever on a dropped
// message, because every wait also ends with lifetime.
func (s *Service) send(message any) {
	if s.lifetime.Err() == nil {
		s.root.Send(s.pid, message)
	}
}
