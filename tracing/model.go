package tracing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/registry"
)

func (t *tracer) Hook() registry.Hook { return registry.Hook{Model: t.traceModel} }

func (t *tracer) traceModel(ctx context.Context, call registry.ModelCall, next registry.NextModel) (messages.ModelReply, error) {
	if call.Probe {
		return next(ctx, nil)
	}
	name := t.Begin(tracecontext.Of(ctx))
	ctx = tracecontext.With(ctx, name.TraceContext)
	if !isSampled(name.TraceContext) {
		return next(ctx, nil)
	}
	var firstChunk time.Duration
	start := time.Now()
	reply, err := next(ctx, func(messages.Delta) {
		if firstChunk == 0 {
			firstChunk = time.Since(start)
		}
	})
	s := modelSpan(name, &call, start, time.Now())
	s.fraction("troupe.queued_seconds", start.Sub(call.QueuedAt).Seconds())
	if firstChunk > 0 {
		s.fraction("gen_ai.response.time_to_first_chunk", firstChunk.Seconds())
	}
	if usage := reply.Usage; usage != (messages.Usage{}) {
		s.number("gen_ai.usage.input_tokens", usage.InputTokens)
		s.number("gen_ai.usage.output_tokens", usage.OutputTokens)
		s.number("gen_ai.usage.cache_read.input_tokens", usage.CachedTokens)
		s.number("gen_ai.usage.cache_creation.input_tokens", usage.CacheWriteTokens)
	}
	failure, isFailure := errors.AsType[*messages.Failure](err)
	reason := "error"
	switch {
	case err == nil:
		reason = finishReason(&reply)
		s.list("gen_ai.response.finish_reasons", reason)
	case ctx.Err() != nil:
		t.fail(s, "cancelled", "")
	case isFailure:
		t.fail(s, string(failure.Kind), failure.Message)
	default:
		t.fail(s, string(messages.FailureStream), err.Error())
	}
	if t.content {
		s.addInput(call.Request)
		s.addOutput(reply.Content, reason)
	}
	t.end(s)
	return reply, err
}

func modelSpan(name messages.RunTrace, call *registry.ModelCall, start, end time.Time) *span {
	model := cmp.Or(call.Service.Model, call.Model.Name)
	s := newSpan(name, call.Session, "chat", model, start, end)
	s.message.Kind = tracepb.Span_SPAN_KIND_CLIENT
	s.text("gen_ai.provider.name", cmp.Or(call.Service.Provider, scopeName))
	s.text("gen_ai.request.model", model)
	s.text("troupe.model", call.Model.Name)
	if call.Turn == 0 {
		s.text("troupe.purpose", "summary")
		return s
	}
	s.number("troupe.turn", int64(call.Turn))
	s.number("troupe.step", int64(call.Step))
	s.number("troupe.attempt", int64(call.Attempt))
	return s
}

func finishReason(reply *messages.ModelReply) string {
	switch {
	case reply.Truncated:
		return "length"
	case slices.ContainsFunc(reply.Content, func(block messages.Block) bool { return block.Type == messages.BlockToolCall }):
		return "tool_call"
	default:
		return "stop"
	}
}
