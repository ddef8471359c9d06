package actors_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// The child has looked at its parent, and its head is still at rest, so the mail is skipped.
func TestPlanModeHoldsAChildThatIsJustLeavingRest(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	child, err := r.StartSubagent(r.Ctx, r.ID, messages.SubagentRequest{Content: []messages.Part{rig.TextPart("child")}})
	require.NoError(t, err)
	server.Next().Reply("done")
	server.Next().Reply("noted")
	settled := func(id string, matches func(*messages.MailSettled) bool) {
		for event, err := range r.Follow(r.Ctx, id, 0) {
			require.NoError(t, err)
			if data, ok := event.Data.(*messages.MailSettled); ok && matches(data) {
				return
			}
		}
	}
	settled(child.ID, func(*messages.MailSettled) bool { return true })

	held := make(chan func(), 1)
	r.Store.OnAppend.Set(func(c store.Commit, done func(int64, error), next func(func(int64, error))) {
		if c.Key.ID != child.ID {
			next(done)
			return
		}
		r.Store.OnAppend.Clear()
		held <- func() { next(done) }
	})
	prompted := make(chan error)
	go func() {
		_, err := r.Prompt(r.Ctx, child.ID, messages.PromptRequest{Content: []messages.Part{rig.TextPart("more")}})
		prompted <- err
	}()
	commit := <-held
	_, err = r.Command(r.Ctx, r.ID, messages.CommandRequest{Line: "/plan"})
	require.NoError(t, err)
	settled(r.ID, func(data *messages.MailSettled) bool { return data.Skipped })
	commit()
	require.NoError(t, <-prompted)

	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p"}`)
	call.Finish()
	for event, err := range r.Follow(r.Ctx, child.ID, 0) {
		require.NoError(t, err)
		require.NotEqual(t, messages.TypeOf(&messages.ToolCalled{}), event.Type)
		if _, asked := event.Data.(*messages.QuestionAsked); asked {
			break
		}
	}
}
