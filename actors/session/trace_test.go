package session

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"troupe/messages"
)

// countingTracer begins a new trace each time.
type countingTracer struct{ begun int }

func (c *countingTracer) Begin(messages.TraceContext) messages.RunTrace {
	c.begun++
	return messages.RunTrace{TraceContext: messages.TraceContext{Traceparent: fmt.Sprintf("00-%032x-%016[1]x-01", c.begun)}}
}

func TestEachRunAndCallOfAnyLogHasOneSpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offer := newOffer(anyModel(t, "a"), anyModel(t, "b"), anyModel(t, "c"))
		settings, _ := Configure(rootID, messages.CreateRequest{}, offer, nil)
		env := newEnv(offer, Limits{MaxRetries: 1, MaxParallelTools: 2, MaxGoalRounds: 3})
		env.Tracer = &countingTracer{}
		h := newHost(t, env, settings, nil)
		ends, ids := map[uint64]bool{}, map[string]bool{}
		h.watch = func(h *host, out Outcome) {
			for _, span := range out.Spans {
				h.check(span.IsValid() && !ids[span.SpanID()] && !span.Start.IsZero(), "a span lacks an id of its own or a start")
				h.check(!ids[span.ParentSpanID], "a span ends after its run")
				ends[span.End.Seq], ids[span.SpanID()] = true, true
			}
		}
		t.Repeat(hostileMoves(h))
		for _, event := range h.log {
			switch event.Data.(type) {
			case *messages.RunEnded, *messages.ToolResult:
				h.check(ends[event.Seq], "a run or a call has no span")
			}
		}
		h.checkReplay()
	})
}
