package troupe_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func askUser(call *mock.Call, question string) {
	call.Tool("ask_user_question", `{"question":"`+question+`"}`)
	call.Finish()
}

func TestAwaitGoesOnPastAQuestionThatIsClosed(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("go"))
	for _, question := range []string{"which?", "why?"} {
		askUser(server.Next(), question)
		asked := r.Wait(accepted).Questions
		require.Len(t, asked, 1)
		require.Equal(t, question, asked[0].Question)
		_, err := r.Answer(r.Ctx, r.ID, asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
		require.NoError(t, err)
	}
	server.Next().Reply("done")
	require.Equal(t, "done", r.Wait(accepted).Text)

	later := r.Send(rig.TextPart("again"))
	askUser(server.Next(), "a later turn's?")
	require.Len(t, r.Wait(later).Questions, 1)
	answer := r.Wait(accepted)
	require.Equal(t, messages.EndCompleted, answer.Reason)
	require.Empty(t, answer.Questions)
}

func TestAwaitFindsAQuestionThatAChildAskedEarlier(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("go"))
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p","run_in_background":false}`)
	call.Finish()
	askUser(server.Next(), "which?")
	require.Len(t, r.Wait(accepted).Questions, 1)

	r.Restart()
	asked := r.Wait(accepted).Questions
	require.Len(t, asked, 1)

	_, err := r.Answer(r.Ctx, "", asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
	r.Store.OnHead.Set(func(key messages.Key) error {
		if key.ID == asked[0].SessionID {
			return rig.ErrDisk
		}
		return nil
	})
	_, err = r.Answer(r.Ctx, r.ID, asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err), "a store that fails does not say that there is no such question")
}
