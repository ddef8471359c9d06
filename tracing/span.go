package tracing

import (
	"encoding/hex"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"troupe/messages"
)

// attributes are those of a span or a resource.
type attributes []*commonpb.KeyValue

func (a *attributes) add(key string, value *commonpb.AnyValue) {
	*a = append(*a, &commonpb.KeyValue{Key: key, Value: value})
}

// text adds nothing for an empty value.
func (a *attributes) text(key, value string) {
	if value != "" {
		a.add(key, textValue(value))
	}
}

func (a *attributes) list(key, only string) {
	a.add(key, &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: &commonpb.ArrayValue{Values: []*commonpb.AnyValue{textValue(only)}}}})
}

func (a *attributes) number(key string, value int64) {
	a.add(key, &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: value}})
}

func (a *attributes) fraction(key string, value float64) {
	a.add(key, &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: value}})
}

func textValue(text string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: validText(text)}}
}

// validText mends what protobuf would refuse.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// span is a span while it is described.
type span struct {
	attributes
	message *tracepb.Span
}

// newSpan begins the span of one of the conventions' operations on a subject, which may be empty.
func newSpan(name messages.RunTrace, session messages.Key, operation, subject string, start, end time.Time) *span {
	s := &span{attributes: make(attributes, 0, 16), message: &tracepb.Span{
		TraceId: idBytes(name.TraceID()), SpanId: idBytes(name.SpanID()), ParentSpanId: idBytes(name.ParentSpanID), TraceState: name.Tracestate,
		Name: validText(strings.TrimSpace(operation + " " + subject)), Kind: tracepb.Span_SPAN_KIND_INTERNAL,
		// The clocks of two nodes may differ.
		StartTimeUnixNano: uint64(start.UnixNano()), EndTimeUnixNano: uint64(max(start.UnixNano(), end.UnixNano())),
	}}
	s.text("gen_ai.operation.name", operation)
	s.text("gen_ai.conversation.id", session.ID)
	s.text("troupe.tenant", session.Tenant)
	return s
}

func idBytes(id string) []byte {
	decoded, _ := hex.DecodeString(id)
	return decoded
}

// isSampled reads the lowest bit of a traceparent's flags.
func isSampled(name messages.TraceContext) bool {
	return name.IsValid() && idBytes(name.Traceparent[len(name.Traceparent)-2:])[0]&1 == 1
}

// fail marks a span as failed. The words for it may quote a prompt, so they count as content.
func (t *tracer) fail(s *span, kind, words string) {
	s.text("error.type", kind)
	s.message.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
	if t.content {
		s.message.Status.Message = validText(newExcerpts().of(words))
	}
}

func (t *tracer) end(s *span) {
	s.message.Attributes = s.attributes
	t.queue.add(s.message)
}
