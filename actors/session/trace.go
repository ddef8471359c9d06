package session

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"troupe/messages"
	"troupe/registry"
)

// maxLinks bounds the other traces that a run's span names.
const maxLinks = 32

// Tracer names the spans of runs. The names are logged, and all other spans of a
// run are named after it, so a trace goes on through restarts and across nodes.
type Tracer interface {
	// Begin names a new span, below parent if that is valid.
	Begin(parent messages.TraceContext) messages.RunTrace
}

// Span is a span that the log shows to have ended.
type Span struct {
	messages.RunTrace
	// End is the event that ends it: a run's end, a tool's result, or the retry of a model call that a restart cut off.
	End   messages.Event
	Start time.Time
	// Links are the spans in other traces whose messages joined a run.
	Links []messages.TraceContext
	// Call is the call of a tool. It has no name if no tool has that name, which is then
	// the model's own text. ByClient says that the client ran it.
	Call     messages.ToolCalled
	ByClient bool
	// Model is the session's, for a model call.
	Model registry.Model
}

// runTrace is the trace of the open run or else of the last, if that was traced.
type runTrace struct {
	messages.RunTrace
	// Start is zero once the run has ended.
	Start time.Time               `json:",omitzero"`
	Links []messages.TraceContext `json:",omitempty"`
	// Calls holds when each open call started.
	Calls map[string]time.Time `json:",omitempty"`
}

func (t *runTrace) isOpen() bool { return t != nil && !t.Start.IsZero() }

func (s *State) applyToTrace(event messages.Event) {
	if started, ok := event.Data.(*messages.TurnStarted); ok && !s.Trace.isOpen() {
		s.Trace = nil
		if started.Trace.IsValid() {
			s.Trace = &runTrace{RunTrace: started.Trace, Start: event.Time}
			for _, item := range s.Inbox.Items() {
				s.Trace.link(item.Trace)
			}
		}
	}
	t := s.Trace
	if t == nil {
		return
	}
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		s.Trace = nil
	case *messages.InboxAdded:
		t.link(data.Trace)
	case *messages.ToolCalled:
		if t.Calls == nil {
			t.Calls = map[string]time.Time{}
		}
		t.Calls[data.CallID] = event.Time
	case *messages.ToolResult:
		delete(t.Calls, data.CallID)
	case *messages.RunEnded:
		*t = runTrace{RunTrace: t.RunTrace}
	default:
	}
}

func (t *runTrace) link(other messages.TraceContext) {
	if t.isOpen() && other.IsValid() && other.TraceID() != t.TraceID() && len(t.Links) < maxLinks && !slices.Contains(t.Links, other) {
		t.Links = append(t.Links, other)
	}
}

// cause is the span of the caller whose request is being carried out, if it has one.
func (d *decision) cause() messages.TraceContext { return d.session.Inbox.Trace }

func (d *decision) setCause(span messages.TraceContext) {
	if d.Tracer != nil {
		d.session.Inbox.Trace = span
	}
}

// startTurn logs a turn's start. The first of a run names the run's span, below that of the oldest message that has one.
func (d *decision) startTurn(retry bool) {
	started := &messages.TurnStarted{Turn: d.Last.Number + 1, Retry: retry}
	if d.Tracer != nil && !d.Trace.isOpen() {
		var parent messages.TraceContext
		for _, item := range d.Inbox.Items() {
			parent = cmp.Or(parent, item.Trace)
		}
		started.Trace = d.Tracer.Begin(cmp.Or(parent, d.cause()))
	}
	d.Emit(started)
}

// currentSpan returns the span below which work is done now: that of an open call, of the run, or else of the caller.
func (d *decision) currentSpan(callID string) messages.TraceContext {
	switch {
	case d.Tracer == nil || !d.Trace.isOpen():
		return d.cause()
	case callID != "":
		return d.Trace.Child(callID)
	default:
		return d.Trace.TraceContext
	}
}

// spanOfMail returns the span that the receiver's work belongs below.
func (d *decision) spanOfMail(mail *messages.Mail) messages.TraceContext {
	switch mail.Kind {
	case messages.MailStart, messages.MailMessage:
		return d.currentSpan(mail.CallID)
	case messages.MailReport, messages.MailNotice:
		// A notice follows the end of its run.
		if d.Tracer != nil && d.Trace != nil {
			return d.Trace.TraceContext
		}
	default:
	}
	return messages.TraceContext{}
}

// spanOfEvent returns the span of the run of one of this decision's events. The decision may have ended that run, and begun another.
func (d *decision) spanOfEvent(seq uint64) messages.TraceContext {
	for i := range d.out.Spans {
		span := &d.out.Spans[i]
		if _, endsRun := span.End.Data.(*messages.RunEnded); endsRun && span.End.Seq >= seq {
			return span.TraceContext
		}
	}
	return d.currentSpan("")
}

// endSpan notes the span that an event ends, if any. The event is not yet applied.
func (d *decision) endSpan(event messages.Event) {
	if d.Tracer == nil || !d.Trace.isOpen() {
		return
	}
	span := Span{End: event, RunTrace: messages.RunTrace{ParentSpanID: d.Trace.SpanID()}}
	switch data := event.Data.(type) {
	case *messages.RunEnded:
		span.RunTrace, span.Start, span.Links = d.Trace.RunTrace, d.Trace.Start, d.Trace.Links
	case *messages.ToolResult:
		call := d.Turn.call(data.CallID)
		tool, found := findTool(d, call.Name)
		span.TraceContext, span.Start = d.Trace.Child(call.ID), d.Trace.Calls[call.ID]
		span.Call = messages.ToolCalled{Name: tool.spec.Name, Arguments: call.Arguments}
		span.ByClient = found && tool.isClients()
	case *messages.StepRetried:
		// The runner's hook has the span of any other attempt.
		if data.Error.Kind != messages.FailureRestart {
			return
		}
		span.TraceContext, span.Start = d.Trace.Child("event "+strconv.FormatUint(event.Seq, 10)), d.UpdatedAt
		span.Model, _ = d.Offer.Model(d.Settings.Model)
	default:
		return
	}
	d.out.Spans = append(d.out.Spans, span)
}
