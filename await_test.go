package troupe

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/mock"
)

func askUser(call *mock.Call, question string) {
	call.Tool("ask_user_question", `{"question":"`+question+`"}`)
	call.Finish()
}

func TestAwaitGoesOnPastAQuestionThatIsClosed(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	accepted := r.send(textPart("go"))
	for _, question := range []string{"which?", "why?"} {
		askUser(server.Next(), question)
		asked := r.await(accepted).Questions
		require.Len(t, asked, 1)
		require.Equal(t, question, asked[0].Question)
		_, err := r.Answer(r.ctx, r.id, asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
		require.NoError(t, err)
	}
	server.Next().Reply("done")
	require.Equal(t, "done", r.await(accepted).Text)

	later := r.send(textPart("again"))
	askUser(server.Next(), "a later turn's?")
	require.Len(t, r.await(later).Questions, 1)
	answer := r.await(accepted)
	require.Equal(t, messages.EndCompleted, answer.Reason)
	require.Empty(t, answer.Questions)
}

func TestAwaitFindsAQuestionThatAChildAskedEarlier(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	accepted := r.send(textPart("go"))
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p","run_in_background":false}`)
	call.Finish()
	askUser(server.Next(), "which?")
	require.Len(t, r.await(accepted).Questions, 1)

	r.restart()
	asked := r.await(accepted).Questions
	require.Len(t, asked, 1)

	_, err := r.Answer(r.ctx, "", asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
	require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
	r.store.onHead.set(func(key messages.Key) error {
		if key.ID == asked[0].SessionID {
			return errDisk
		}
		return nil
	})
	_, err = r.Answer(r.ctx, r.id, asked[0].QuestionID, messages.AnswerRequest{Text: "so"})
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(err), "a store that fails does not say that there is no such question")
}
