package troupe_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func timelineOf(r *rig.Rig, id string, run int) messages.Timeline {
	r.T.Helper()
	timeline, err := r.Timeline(r.Ctx, id, run)
	require.NoError(r.T, err)
	return timeline
}

// outline has a line for each span of a lane. Waits between turns depend on who was first, so it leaves them out.
func outline(lane messages.Lane) (lines []string) {
	for _, span := range lane.Spans {
		if span.Name != "subagents" {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(span.Kind, " ", span.Name, " ", span.Outcome)), " "))
		}
	}
	return lines
}

func eventTypes(r *rig.Rig, lane messages.Lane, span int) (types []string) {
	r.T.Helper()
	records, more, err := r.SpanEvents(r.Ctx, lane.SessionID, lane.Spans[span].ID)
	require.NoError(r.T, err)
	require.False(r.T, more)
	for _, record := range records {
		types = append(types, record.Type)
	}
	return types
}

// requireTotals requires each of a session's runs to add up to what its run/end says, and each span to open.
func requireTotals(r *rig.Rig, id string) {
	r.T.Helper()
	ends := rig.Logged[*messages.RunEnded](r, id)
	require.NotEmpty(r.T, ends)
	for _, end := range ends {
		timeline := timelineOf(r, id, end.Run)
		require.Equal(r.T, end.Usage, timeline.Usage, "run %d", end.Run)
		require.Equal(r.T, end.Reason, timeline.Reason)
		for _, lane := range timeline.Lanes {
			for i, span := range lane.Spans {
				require.False(r.T, span.Start.Before(timeline.Start) || span.End.Before(span.Start), "%+v", span)
				require.NotEmpty(r.T, eventTypes(r, lane, i), span.ID)
			}
		}
	}
}

func TestATimelineShowsEachAttemptCallAndWait(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	_, err := r.Timeline(r.Ctx, r.ID, 0)
	require.Equal(t, messages.RunNotFound, messages.CodeOf(err))

	accepted := r.Send(rig.TextPart("go"))
	call := server.Next()
	require.Equal(t, []string{"model"}, outline(timelineOf(r, r.ID, 0).Lanes[0]))
	call.FailRetryAfter(429, time.Hour)
	for event, err := range r.Follow(r.Ctx, r.ID, 0) {
		require.NoError(t, err)
		if event.Type == "step/retry" {
			break
		}
	}
	_, err = r.Retry(r.Ctx, r.ID, messages.RetryRequest{})
	require.NoError(t, err)
	askUser(server.Next(), "which?")
	asked := awaitRun(r, accepted).Questions[0]
	live := timelineOf(r, r.ID, 0)
	require.Empty(t, live.Reason)
	model := r.View().Model
	require.Equal(t, []string{"model failed", "retry rate-limit done", "model " + model + " done", "tool ask_user_question", "wait input"}, outline(live.Lanes[0]))

	_, err = r.Answer(r.Ctx, r.ID, asked.QuestionID, messages.AnswerRequest{Text: "so"})
	require.NoError(t, err)
	server.Next().Fail(401, "no key")
	require.Equal(t, messages.EndError, awaitRun(r, accepted).Reason)
	lane := timelineOf(r, r.ID, 1).Lanes[0]
	require.Equal(t, []string{"tool ask_user_question done", "wait input done", "model failed"}, outline(lane)[3:])
	for span, want := range [][]string{
		{"user/message", "step/retry"},
		{"step/retry", "step/resume"},
		{"user/message", "assistant/message"},
		{"tool/call", "tool/result"},
		{"question/asked", "question/answered"},
		{"tool/result", "turn/end"},
	} {
		require.Equal(t, want, eventTypes(r, lane, span))
	}
	requireTotals(r, r.ID)

	for _, id := range []string{"", "model", "model-0", "tool-2", "model-999"} {
		_, _, err = r.SpanEvents(r.Ctx, r.ID, id)
		require.Equal(t, messages.RunNotFound, messages.CodeOf(err), id)
	}
	_, err = r.Timeline(r.Ctx, r.ID, 2)
	require.Equal(t, messages.RunNotFound, messages.CodeOf(err))
}

func TestAStoppedCallAndASummaryAreSpansWithTheirUsage(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("go"))
	server.Next().Reply(strings.Repeat("word ", 500))
	awaitRun(r, accepted)

	// The summary is asked for at rest, and ends after the next run has begun.
	compacted := make(chan error, 1)
	go func() {
		_, err := r.Command(r.Ctx, r.ID, messages.CommandRequest{Line: "/compact"})
		compacted <- err
	}()
	summary := server.Next()
	accepted = r.Send(rig.TextPart("again"))
	summary.Reply("They said go.")
	require.NoError(t, <-compacted)
	server.Next()
	_, err := r.Cancel(r.Ctx, r.ID, messages.CancelRequest{})
	require.NoError(t, err)
	require.Equal(t, messages.EndAborted, awaitRun(r, accepted).Reason)
	lane := timelineOf(r, r.ID, 2).Lanes[0]
	last := lane.Spans[len(lane.Spans)-1]
	require.Equal(t, []any{messages.SpanModel, messages.OutcomeStopped}, []any{last.Kind, last.Outcome})
	requireTotals(r, r.ID)
}

// obey has a model call the tool that a message such as "subagent {…}" names, and answer all else in words.
func obey(call *mock.Call) {
	if tool, arguments, _ := strings.Cut(call.LastText(), " "); strings.HasPrefix(arguments, "{") {
		call.Tool(tool, arguments)
		return
	}
	call.Text("noted")
}

func TestTheLanesOfEveryRunAddUpToItsUsage(t *testing.T) {
	r := rig.New(t, mock.New(t, mock.Options{Handler: obey}), troupe.Options{})
	run := func(id, text string) {
		accepted, err := r.Prompt(r.Ctx, id, messages.PromptRequest{Content: []messages.Part{rig.TextPart(text)}})
		require.NoError(t, err)
		_, err = r.AwaitRun(r.Ctx, id, accepted)
		require.NoError(t, err)
	}
	start := func(prompt string) string { return fmt.Sprintf(`subagent {"description":"d","prompt":%q}`, prompt) }
	run(r.ID, start(start("dig")))
	first := timelineOf(r, r.ID, 0)
	require.Len(t, first.Lanes, 3)
	child, grandchild := first.Lanes[1], first.Lanes[2]
	require.Equal(t, []string{r.ID, child.SessionID}, []string{child.ParentID, grandchild.ParentID})
	require.Equal(t, child.SessionID, first.Lanes[0].Spans[1].ChildID)

	// A compaction at rest is part of no run, and a child that works again brings only its new work.
	done, err := r.Command(r.Ctx, r.ID, messages.CommandRequest{Line: "/compact"})
	require.NoError(t, err)
	require.Equal(t, messages.CommandSuccess, done.Kind, done.Text)
	run(r.ID, fmt.Sprintf(`send_message {"subagent_id":%q,"message":"again"}`, child.SessionID))
	second := timelineOf(r, r.ID, 0)
	require.Len(t, second.Lanes, 2)
	require.Len(t, second.Lanes[1].Spans, 1)
	require.Equal(t, []any{2, true, false}, []any{second.Run, second.Earlier, second.Later})
	first = timelineOf(r, r.ID, 1)
	require.Equal(t, []any{child, false, true}, []any{first.Lanes[1], first.Earlier, first.Later})
	requireTotals(r, r.ID)
	requireTotals(r, child.SessionID)

	require.NoError(t, r.Delete(r.Ctx, child.SessionID))
	require.True(t, timelineOf(r, r.ID, 1).Lanes[1].Deleted)
	requireTotals(r, r.ID)

	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	_, err = r.Timeline(r.Ctx, fork.ID, 1)
	require.Equal(t, messages.RunNotFound, messages.CodeOf(err))
	run(fork.ID, "hello")
	own := timelineOf(r, fork.ID, 0)
	require.Equal(t, []any{3, false, 1}, []any{own.Run, own.Earlier, len(own.Lanes[0].Spans)})
}
