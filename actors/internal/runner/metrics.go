package runner

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// meter is the hook that counts and times calls.
type meter struct{ metrics *metrics.Metrics }

func (m meter) model(ctx context.Context, call registry.ModelCall, next registry.NextModel) (messages.ModelReply, error) {
	name, first := call.Model.Name, !call.Probe
	m.metrics.ModelCalls.WithLabelValues(name).Inc()
	reply, err := next(ctx, func(messages.Delta) {
		if first {
			first = false
			m.metrics.FirstTokenSeconds.WithLabelValues(name).Observe(time.Since(call.QueuedAt).Seconds())
		}
	})
	if err != nil && ctx.Err() == nil {
		m.metrics.ModelErrors.WithLabelValues(name, string(failureOf(err).Kind)).Inc()
	}
	if err == nil || reply.Usage != (messages.Usage{}) {
		m.metrics.ModelTokens.WithLabelValues(name, "input").Add(float64(max(reply.Usage.InputTokens, 0)))
		m.metrics.ModelTokens.WithLabelValues(name, "output").Add(float64(max(reply.Usage.OutputTokens, 0)))
		m.metrics.ModelTokens.WithLabelValues(name, "cached").Add(float64(max(reply.Usage.CachedTokens, 0)))
	}
	return reply, err
}

func (m meter) tool(ctx context.Context, _ messages.ToolSpec, _ registry.ToolCall, next registry.NextTool) (registry.ToolOutput, error) {
	defer prometheus.NewTimer(m.metrics.ToolSeconds).ObserveDuration()
	return next(ctx)
}
