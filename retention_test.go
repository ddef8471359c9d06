package troupe

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/mock"
)

func (r *rig) exists(id string) bool {
	_, err := r.Get(r.ctx, id)
	if messages.CodeOf(err) != messages.SessionNotFound {
		require.NoError(r.t, err)
	}
	return err == nil
}

func TestRetentionTakesOnlyTreesThatAreOldThroughout(t *testing.T) {
	r, child := newFamily(t)
	old := r.create()
	cutoff := time.Now()
	// A child of the rig's session is touched, and not that session itself.
	_, err := r.Update(r.ctx, child, messages.UpdateRequest{Title: new("touched")})
	require.NoError(t, err)
	require.NoError(t, r.tree.Expire(r.ctx, cutoff))
	require.False(t, r.exists(old))
	require.Equal(t, messages.EndCompleted, r.await(r.send(textPart("still here"))).Reason)
	require.True(t, r.exists(child))

	require.NoError(t, r.tree.Expire(r.ctx, time.Now()))
	require.False(t, r.exists(r.id) || r.exists(child))
	require.Equal(t, 2.0, testutil.ToFloat64(r.Metrics().Expired))
}

func TestRetentionKeepsWorkAndOpenQuestions(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	accepted := r.send(textPart("ask me"))
	call := server.Next()
	require.NoError(t, r.tree.Expire(r.ctx, time.Now().Add(time.Hour)))
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	require.Len(t, r.await(accepted).Questions, 1)
	require.NoError(t, r.tree.Expire(r.ctx, time.Now().Add(time.Hour)))
	require.True(t, r.exists(r.id))
}

func TestAPromptThatRacesRetentionKeepsItsWholeTree(t *testing.T) {
	for target := range 3 {
		r, child := newFamily(t)
		line := []string{r.id, child, r.startChild(child, textPart("deeper"))}
		r.store.onDelete.set(func() {
			_, err := r.Ask(r.ctx, line[target], "just now")
			require.NoError(t, err)
		})
		require.NoError(t, r.tree.Expire(r.ctx, time.Now()))
		for _, id := range line {
			require.True(t, r.exists(id))
		}
		require.Contains(t, userTexts(r, line[target]), "just now")
	}
}

func userTexts(r *rig, id string) (texts []string) {
	for _, message := range logged[*messages.UserMessage](r, id) {
		texts = append(texts, messages.TextOf(message.Content))
	}
	return texts
}

func TestRetentionRunsAtTheStart(t *testing.T) {
	r, child := newFamily(t)
	r.options.Retention = time.Nanosecond
	r.restart()
	for _, err := range r.Follow(r.ctx, child, 0) {
		if err != nil {
			require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
		}
	}
}
