// Package tracecontext moves a span's name between a Go context, an HTTP header and the
// form that is logged. It links only OpenTelemetry's API.
package tracecontext

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"troupe/messages"
)

// maxState is the length of tracestate that W3C asks to be passed on. A longer one is dropped.
const maxState = 512

var w3c propagation.TraceContext

// carrier lets the propagator read and write a [messages.TraceContext].
type carrier messages.TraceContext

func (c *carrier) field(key string) *string {
	if key == "traceparent" {
		return &c.Traceparent
	}
	return &c.Tracestate
}

func (c *carrier) Get(key string) string { return *c.field(key) }
func (c *carrier) Set(key, value string) { *c.field(key) = value }
func (*carrier) Keys() []string          { return w3c.Fields() }

// Of returns the span that ctx has, if any.
func Of(ctx context.Context) messages.TraceContext {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return messages.TraceContext{}
	}
	var c carrier
	w3c.Inject(ctx, &c)
	if len(c.Tracestate) > maxState {
		c.Tracestate = ""
	}
	return messages.TraceContext(c)
}

// With returns a context that has the span. One that is not valid is ignored.
func With(ctx context.Context, span messages.TraceContext) context.Context {
	if !span.IsValid() {
		return ctx
	}
	return w3c.Extract(ctx, new(carrier(span)))
}

// FromHeader gives a request's context the span that its header names, unless a program's middleware has given it one.
func FromHeader(r *http.Request) *http.Request {
	if r.Header["Traceparent"] == nil || trace.SpanContextFromContext(r.Context()).IsValid() {
		return r
	}
	return r.WithContext(w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}

// SetHeader names a span in a request's header, if there is one.
func SetHeader(header http.Header, span messages.TraceContext) {
	if span.IsValid() {
		header.Set("Traceparent", span.Traceparent)
	}
	if span.Tracestate != "" {
		header.Set("Tracestate", span.Tracestate)
	}
}
