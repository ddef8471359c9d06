package tracing

import (
	"strconv"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

func (t *tracer) Record(tenant string, settings *messages.SessionCreated, logged *session.Span) {
	if !isSampled(logged.TraceContext) {
		return
	}
	key := messages.Key{Tenant: tenant, ID: settings.SessionID}
	switch end := logged.End.Data.(type) {
	case *messages.RunEnded:
		t.end(t.runSpan(key, settings, logged, end))
	case *messages.ToolResult:
		t.end(t.toolSpan(key, logged, end))
	case *messages.StepRetried:
		call := &registry.ModelCall{Session: key, Model: logged.Model.ModelInfo, Service: logged.Model.Service, Turn: end.Turn, Step: end.Step, Attempt: end.Attempt}
		s := modelSpan(logged.RunTrace, call, logged.Start, logged.End.Time)
		t.fail(s, string(end.Error.Kind), end.Error.Message)
		t.end(s)
	default:
	}
}

func (t *tracer) runSpan(key messages.Key, settings *messages.SessionCreated, logged *session.Span, end *messages.RunEnded) *span {
	agent := settings.Agent
	if agent == nil {
		agent = &messages.SessionAgent{}
	}
	s := newSpan(logged.RunTrace, key, "invoke_agent", agent.Name, logged.Start, logged.End.Time)
	s.text("gen_ai.provider.name", scopeName)
	s.text("gen_ai.agent.name", agent.Name)
	if agent.Version > 0 {
		s.text("gen_ai.agent.version", strconv.Itoa(agent.Version))
	}
	s.text("troupe.parent.id", settings.ParentID())
	s.number("troupe.run", int64(end.Run))
	s.text("troupe.run.reason", string(end.Reason))
	// Under the conventions' names, a sum over a trace would count each token several times.
	s.number("troupe.run.input_tokens", end.Usage.InputTokens)
	s.number("troupe.run.output_tokens", end.Usage.OutputTokens)
	if end.Usage.CostUSD > 0 {
		s.fraction("troupe.run.cost_usd", end.Usage.CostUSD)
	}
	for _, link := range logged.Links {
		s.message.Links = append(s.message.Links, &tracepb.Span_Link{TraceId: idBytes(link.TraceID()), SpanId: idBytes(link.SpanID()), TraceState: link.Tracestate})
	}
	if end.Error != nil {
		t.fail(s, string(end.Error.Kind), end.Error.Message)
	}
	if t.content {
		s.text("user.id", settings.User)
		s.addOutput([]messages.Block{messages.Text(end.Text)}, string(end.Reason))
	}
	return s
}

func (t *tracer) toolSpan(key messages.Key, logged *session.Span, result *messages.ToolResult) *span {
	name, kind := logged.Call.Name, "extension"
	if logged.ByClient {
		kind = "function"
	}
	s := newSpan(logged.RunTrace, key, "execute_tool", name, logged.Start, logged.End.Time)
	s.text("gen_ai.tool.name", name)
	s.text("gen_ai.tool.call.id", result.CallID)
	s.text("gen_ai.tool.type", kind)
	if result.IsError {
		t.fail(s, string(result.Code), "")
	}
	if t.content {
		s.text("gen_ai.tool.call.arguments", newExcerpts().of(logged.Call.Arguments))
		s.text("gen_ai.tool.call.result", newExcerpts().of(messages.TextOf(result.Content)))
	}
	return s
}
