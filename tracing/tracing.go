// Package tracing sends a host's spans to an OpenTelemetry collector, as the standard OTEL_
// variables say. A program that does not import it links no exporter.
//
//	stop, err := tracing.Start(ctx, &options, tracing.Config{Dir: "data/traces"})
//	defer stop()
//	host, err := troupe.Open(options)
//
// The spans of runs and tools come from the log, and those of model calls from a hook. Their
// ids and times are given, and they must outlast a kill, so they don't go through the SDK's
// queue in memory: they wait in files. The SDK samples and makes ids, and its clients send.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/rs/zerolog"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"troupe"
	"troupe/internal/store/badger"
	"troupe/internal/tracecontext"
	"troupe/messages"
)

// Config holds what the environment does not say.
type Config struct {
	// Dir is where spans wait until the collector has them. It is made if tracing is on.
	Dir string
	// Version is the default for service.version.
	Version string
	// Log is told of spans that can't be sent.
	Log zerolog.Logger
}

// Start has the host that options will open traced, if the environment names a collector. Call
// stop after the host is closed. It tries for a few seconds to send what waits, and leaves the
// rest for the next start. No span waits for longer than half of options.EraseWithin. With
// tracing off, Start only sees to that for the spans of an earlier start.
func Start(ctx context.Context, options *troupe.Options, config Config) (stop func(), err error) {
	env, err := readEnvironment()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(config.Dir); env == nil && err != nil {
		return func() {}, nil
	}
	queue, err := openQueue(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("tracing: %w", err)
	}
	keep := cmp.Or(options.EraseWithin, badger.DefaultEraseWithin) / 2
	stopExpiry := startExpiry(queue, keep, config.Log)
	closeQueue := sync.OnceFunc(func() {
		stopExpiry()
		queue.close()
	})
	if env == nil {
		return closeQueue, nil
	}
	// A span must not expire before it has been tried.
	env.delay = min(env.delay, sweepPeriod(keep))
	sender, err := startSender(ctx, queue, env, config)
	if err != nil {
		closeQueue()
		return nil, fmt.Errorf("tracing: %w", err)
	}
	options.Tracer = &tracer{queue: queue, content: env.content, sampler: sdktrace.NewTracerProvider().Tracer(scopeName)}
	return sync.OnceFunc(func() {
		sender.stop()
		closeQueue()
	}), nil
}

// tracer turns what a host does into spans.
type tracer struct {
	queue *queue
	// content says that the operator wants prompts, replies, arguments and results in spans.
	content bool
	// sampler's spans go nowhere. It gives them ids, and samples them as OTEL_TRACES_SAMPLER says.
	sampler trace.Tracer
}

func (t *tracer) Begin(parent messages.TraceContext) messages.RunTrace {
	ctx, span := t.sampler.Start(tracecontext.With(context.Background(), parent), "")
	span.End()
	return messages.RunTrace{TraceContext: tracecontext.Of(ctx), ParentSpanID: parent.SpanID()}
}
