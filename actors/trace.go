package actors

import (
	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

// Tracer takes the spans of a node. Package troupe/tracing has the only one.
type Tracer interface {
	session.Tracer
	// Hook makes the spans of model calls.
	Hook() registry.Hook
	// Record takes a span of a session that has these settings. It keeps neither.
	Record(tenant string, settings *messages.SessionCreated, span *session.Span)
}

// recordSpans does not wait for the commit. A kill between the two may then give a span
// twice, under one id, where it would otherwise leave a hole in the trace.
func (a *sessionActor) recordSpans(spans []session.Span) {
	for i := range spans {
		a.node.config.Tracer.Record(a.key().Tenant, &a.machine.Settings, &spans[i])
	}
}
