package tracing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	scopeName = "troupe"
	// sendTimeout bounds one batch, with the client's own retries.
	sendTimeout = 30 * time.Second
	stopTimeout = 3 * time.Second
)

// sender takes the queue's batches to the collector.
type sender struct {
	queue          *queue
	client         otlptrace.Client
	resource       *resourcepb.Resource
	log            zerolog.Logger
	cancel         context.CancelFunc
	stopping, done chan struct{}
	// away says that the last batch did not reach the collector.
	away bool
}

func startSender(ctx context.Context, queue *queue, env *environment, config Config) (*sender, error) {
	described, err := resource.New(ctx, resource.WithHost(), resource.WithProcessPID(),
		resource.WithAttributes(attribute.String("service.name", "troupe"), attribute.String("service.version", config.Version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("describing this process, as OTEL_RESOURCE_ATTRIBUTES says: %w", err)
	}
	if err := env.client.Start(ctx); err != nil {
		return nil, err
	}
	var about attributes
	for _, pair := range described.Attributes() {
		if pair.Value.Type() == attribute.INT64 {
			about.number(string(pair.Key), pair.Value.AsInt64())
		} else {
			about.text(string(pair.Key), pair.Value.AsString())
		}
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &sender{
		queue: queue, client: env.client, resource: &resourcepb.Resource{Attributes: about}, log: config.Log,
		cancel: cancel, stopping: make(chan struct{}), done: make(chan struct{}),
	}
	go s.run(running, env.delay)
	return s, nil
}

func (s *sender) run(ctx context.Context, delay time.Duration) {
	defer close(s.done)
	ticker := time.NewTicker(delay)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopping:
			s.sendAll(ctx)
			return
		case <-ticker.C:
			s.sendAll(ctx)
		case <-s.queue.full:
			if !s.away {
				s.sendEnded(ctx)
			}
		}
	}
}

// sendAll ends the file that grows only once the others have gone, so that an outage makes few files.
func (s *sender) sendAll(ctx context.Context) {
	if n := s.queue.dropped.Swap(0); n > 0 {
		s.log.Warn().Int64("spans", n).Str("folder", s.queue.dir).Msg("spans were dropped, because too many wait or their folder takes no writes")
	}
	if s.sendEnded(ctx) {
		s.queue.flush()
		s.sendEnded(ctx)
	}
}

// sendEnded stops, and reports false, at the first batch that finds the collector away.
func (s *sender) sendEnded(ctx context.Context) bool {
	for _, b := range s.queue.batches() {
		err := s.send(ctx, b)
		switch {
		case err != nil && ctx.Err() != nil:
			return false
		case isAway(err):
			if !s.away {
				s.log.Warn().Err(err).Msg("the collector of traces is away; spans wait for it")
			}
			s.away = true
			return false
		case errors.Is(err, fs.ErrNotExist):
			// It has expired meanwhile.
		case err != nil:
			s.log.Warn().Err(err).Msg("spans were dropped, because the collector refused them or their file is damaged")
		case s.away:
			s.log.Info().Msg("the collector of traces is back")
			s.away = false
		}
		s.queue.remove(b)
	}
	return true
}

func (s *sender) send(ctx context.Context, b batch) error {
	spans, err := b.read()
	if err != nil || len(spans.GetSpans()) == 0 {
		return err
	}
	spans.Scope = &commonpb.InstrumentationScope{Name: scopeName}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return s.client.UploadTraces(ctx, []*tracepb.ResourceSpans{{Resource: s.resource, ScopeSpans: []*tracepb.ScopeSpans{spans}}})
}

// isAway tells a collector that can't be reached, or is busy for longer than the client tries, from one that refuses.
func isAway(err error) bool {
	code := status.Code(err)
	return errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*url.Error)) || code == codes.Unavailable || code == codes.DeadlineExceeded
}

func (s *sender) stop() {
	// A batch that is under way may finish, or the collector would get it twice.
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	close(s.stopping)
	<-s.done
	s.cancel()
	_ = s.client.Stop(ctx)
}
