package troupe_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// delegate has the rig's model start a child and end its turn, and returns the child's open call.
func delegate(r *rig.Rig, server *mock.Server, accepted messages.Accepted) *mock.Call {
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p"}`)
	call.Finish()
	parent, child := server.Next(), server.Next()
	if parent.LastText() == "p" {
		parent, child = child, parent
	}
	parent.Reply("started")
	require.Equal(r.T, "started", r.Wait(accepted).Text)
	return child
}

func awaitRun(r *rig.Rig, accepted messages.Accepted) messages.Answer {
	answer, err := r.AwaitRun(r.Ctx, r.ID, accepted)
	require.NoError(r.T, err)
	return answer
}

func TestARunLastsUntilItsChildrenHaveAnswered(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("go"))
	askUser(delegate(r, server, accepted), "which?")
	require.Nil(t, r.View().LastRun)

	asked := awaitRun(r, accepted).Questions
	require.Len(t, asked, 1)
	r.Restart()
	require.Equal(t, asked, awaitRun(r, accepted).Questions)
	_, err := r.Answer(r.Ctx, r.ID, asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
	require.NoError(t, err)
	server.Next().Reply("found")
	server.Next().Reply("all done")

	answer, view := awaitRun(r, accepted), r.View()
	want := messages.RunEnded{Run: 1, Reason: messages.EndCompleted, Text: "all done", Usage: *view.TreeUsage}
	require.Equal(t, []*messages.RunEnded{&want}, rig.Logged[*messages.RunEnded](r, r.ID))
	require.Equal(t, &messages.LastRun{RunEnded: want, Seq: view.Seq}, view.LastRun)
	require.Equal(t, []any{want.Reason, want.Text, want.Usage}, []any{answer.Reason, answer.Text, answer.Usage})
	require.Greater(t, want.Usage.InputTokens, view.Usage.InputTokens)

	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.Nil(t, fork.LastRun)
}

func TestAStoppedRunEndsAsAbortedOnceItsChildrenHaveStopped(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("go"))
	delegate(r, server, accepted)
	_, err := r.Cancel(r.Ctx, r.ID, messages.CancelRequest{Descendants: true})
	require.NoError(t, err)

	require.Equal(t, messages.EndAborted, awaitRun(r, accepted).Reason)
	children, err := r.Subagents(r.Ctx, r.ID)
	require.NoError(t, err)
	require.Equal(t, messages.Idle, children[0].Status)
}
