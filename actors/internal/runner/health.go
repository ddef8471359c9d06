package runner

import (
	"context"
	"errors"
	"time"

	"troupe/actors/internal/health"
	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

const (
	// probeDeltas is where a probe's reply is cut off. A model that streams so much is well.
	probeDeltas  = 64
	probeTimeout = 5 * time.Minute
)

var errProbeAnswered = errors.New("the probe was answered")

// Health returns the watch on a model.
func (r *Runner) Health(name string) *health.Model {
	if watch, known := r.health.Load(name); known {
		return watch.(*health.Model)
	}
	watch, _ := r.health.LoadOrStore(name, health.New(health.Config{
		Probe: func(ctx context.Context) *messages.Failure { return r.probe(ctx, name) },
		Go:    r.config.Go, Delay: r.config.RetryDelay,
		OnChange: func(down *messages.Failure) {
			if down == nil {
				r.config.Metrics.ModelDown.WithLabelValues(name).Set(0)
				r.config.Log.Info().Str("model", name).Msg("a model is back")
				return
			}
			r.config.Metrics.ModelDown.WithLabelValues(name).Set(1)
			r.config.Log.Warn().Str("model", name).Str("kind", string(down.Kind)).Int("status", down.Status).Msg("a model is down; its turns wait")
		},
	}))
	return watch.(*health.Model)
}

// probe sends a model a request that any model takes. The operator pays for it.
func (r *Runner) probe(ctx context.Context, name string) *messages.Failure {
	model, refusal := r.config.Registry.Offer(messages.Operator).Model(name)
	if refusal != nil {
		return &messages.Failure{Kind: messages.FailureRequest, Message: refusal.Message}
	}
	var tab Tab
	defer func(ctx context.Context) {
		if reply, billed := tab.Take(); billed {
			r.Charge(ctx, Payer{Tenant: messages.Operator}, Entry(model.ModelInfo, len(messages.ProbeText)/4, reply))
		}
	}(ctx)
	ctx, timeout := context.WithTimeout(ctx, probeTimeout)
	defer timeout()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	call := registry.ModelCall{Model: model.ModelInfo, Request: messages.NewProbe(), Probe: true, QueuedAt: time.Now()}
	deltas := 0
	_, _, err := tab.run(ctx, r.modelChain(model.Provider, call), func(messages.Delta) {
		deltas++
		if deltas == probeDeltas {
			cancel(errProbeAnswered)
		}
	})
	if err == nil || errors.Is(context.Cause(ctx), errProbeAnswered) {
		return nil
	}
	return failureOf(err)
}

// CheckModel finds out whether a model answers any request.
func (r *Runner) CheckModel(ctx context.Context, check session.CheckModel) session.Result {
	switch verdict, known := r.Health(check.Model.Name).Check(ctx); {
	case !known:
		return nil
	case verdict.Failure == nil:
		return session.ModelWell{Chance: verdict.Chance}
	case verdict.Failure.Kind.Retryable():
		return session.ModelUnavailable{Failure: verdict.Failure, NextAt: verdict.NextAt}
	default:
		return session.ModelFailed{Failure: verdict.Failure}
	}
}
