package messages

import (
	"crypto/sha256"
	"encoding/hex"
)

// TraceContext names a span of a distributed trace, by the two values of W3C Trace Context.
// The zero value names none. Any other has a Traceparent that is valid and of version 00.
type TraceContext struct {
	Traceparent string `json:"traceparent"`
	Tracestate  string `json:"tracestate,omitempty"`
}

// The places of the fields in a traceparent.
const (
	traceIDAt = len("00-")
	spanIDAt  = traceIDAt + 32 + 1
	flagsAt   = spanIDAt + 16 + 1
)

// IsValid reports whether the context names a span.
func (c TraceContext) IsValid() bool { return len(c.Traceparent) == flagsAt+2 }

// TraceID returns the trace's id in hexadecimal, or "".
func (c TraceContext) TraceID() string { return c.field(traceIDAt, spanIDAt-1) }

// SpanID returns the span's id in hexadecimal, or "".
func (c TraceContext) SpanID() string { return c.field(spanIDAt, flagsAt-1) }

func (c TraceContext) field(from, to int) string {
	if !c.IsValid() {
		return ""
	}
	return c.Traceparent[from:to]
}

// Child names a span below this one. The same name gives the same span on any node and at any time.
func (c TraceContext) Child(name string) TraceContext {
	if !c.IsValid() {
		return TraceContext{}
	}
	sum := sha256.Sum256([]byte(c.Traceparent + name))
	c.Traceparent = c.Traceparent[:spanIDAt] + hex.EncodeToString(sum[:8]) + c.Traceparent[flagsAt-1:]
	return c
}

// RunTrace names the span of a run.
type RunTrace struct {
	TraceContext
	// ParentSpanID is empty if the run is the root of its trace.
	ParentSpanID string `json:"parentSpanId,omitempty"`
}
