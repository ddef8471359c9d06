package tests

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// requireEnded requires a run's timeline to agree with its run/end, and each of its spans to be over and to open.
func requireEnded(t *testing.T, s *harness.Session, run int, reason messages.TurnEndReason) messages.Timeline {
	t.Helper()
	end := harness.Await(s.Host.Session(s.ID), func(end *messages.RunEnded) bool { return end.Run == run })
	timeline, err := s.Host.Timeline(t.Context(), s.ID, run)
	require.NoError(t, err)
	require.Equal(t, []any{reason, reason, end.Usage}, []any{end.Reason, timeline.Reason, timeline.Usage})
	for _, lane := range timeline.Lanes {
		for _, span := range lane.Spans {
			require.NotEmpty(t, span.Outcome, "%+v", span)
			events, _, err := s.Host.SpanEvents(t.Context(), lane.SessionID, span.ID)
			require.NoError(t, err)
			require.NotEmpty(t, events, span.ID)
		}
	}
	return timeline
}

// With -cluster, the lanes of one run are written by different nodes.
func TestTimelinesAgreeWithTheirRuns(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{}, "price = { input = 3, output = 15 }", tenants(t, "acme"))
	s := h.NewSession()
	delegate := func(call *mock.Call, children int) {
		for range children {
			call.Tool("subagent", `{"description":"part","prompt":"dig","run_in_background":false}`)
		}
		call.Finish()
	}

	s.Queue("finish")
	delegate(server.Next(), 1)
	delegate(server.Next(), 2)
	calls := []*mock.Call{server.Next(), server.Next()}
	live, err := h.Timeline(t.Context(), s.ID, 0)
	require.NoError(t, err)
	require.Equal(t, []any{1, 4, true}, []any{live.Run, len(live.Lanes), live.Reason == ""})
	for _, call := range calls {
		call.Reply("found")
	}
	server.Next().Reply("both found")
	server.Next().Reply("done")
	first := requireEnded(t, s, 1, messages.EndCompleted)
	require.Len(t, first.Lanes, 4)
	require.Positive(t, first.Usage.CostUSD)

	stopped := s.Queue("stop")
	delegate(server.Next(), 1)
	delegate(server.Next(), 1)
	server.Next()
	s.Cancel(messages.CancelRequest{Descendants: true})
	require.Len(t, requireEnded(t, s, 2, messages.EndAborted).Lanes, 3)

	_, err = h.Rewind(t.Context(), s.ID, messages.RewindRequest{MessageID: stopped.MessageID, Resend: true})
	require.NoError(t, err)
	server.Next().Fail(http.StatusUnauthorized, "no key")
	require.Len(t, requireEnded(t, s, 3, messages.EndError).Lanes, 1)

	// What was rewound was still paid for, and a restart changes nothing.
	h.Crash()
	require.Len(t, requireEnded(t, s, 2, messages.EndAborted).Lanes, 3)
	require.Equal(t, first.Lanes, requireEnded(t, s, 1, messages.EndCompleted).Lanes)

	view, err := h.Fork(t.Context(), s.ID, messages.ForkRequest{})
	require.NoError(t, err)
	fork := h.Session(view.ID)
	_, err = h.Timeline(t.Context(), fork.ID, 0)
	harness.Refused(t, err, http.StatusNotFound, messages.RunNotFound)
	fork.Queue("go on")
	server.Next().Reply("gone on")
	require.False(t, requireEnded(t, fork, 4, messages.EndCompleted).Earlier)

	_, err = as(h, "acme").Timeline(t.Context(), s.ID, 1)
	harness.Refused(t, err, http.StatusNotFound, messages.SessionNotFound)
	_, _, err = as(h, "acme").SpanEvents(t.Context(), s.ID, first.Lanes[0].Spans[0].ID)
	harness.Refused(t, err, http.StatusNotFound, messages.SessionNotFound)
}

func TestAChildThatWakesNoTurnBeginsNoRun(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	s.Queue("hello")
	server.Next().Reply("hi")
	requireEnded(t, s, 1, messages.EndCompleted)
	child, err := h.StartSubagent(t.Context(), s.ID, messages.SubagentRequest{Content: texts("dig")})
	require.NoError(t, err)
	server.Next()
	s.Cancel(messages.CancelRequest{Descendants: true})
	h.Session(child.ID).AwaitIdle()

	require.Nil(t, s.View().Run)
	latest, err := h.Timeline(t.Context(), s.ID, 0)
	require.NoError(t, err)
	require.Equal(t, []any{1, messages.EndCompleted, false}, []any{latest.Run, latest.Reason, latest.Later})

	// The next run counts what the child used, so it has the child's lane.
	s.Queue("again")
	server.Next().Reply("hi")
	require.Len(t, requireEnded(t, s, 2, messages.EndCompleted).Lanes, 2)
}
