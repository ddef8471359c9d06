package troupe_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func exists(r *rig.Rig, id string) bool {
	_, err := r.Get(r.Ctx, id)
	if messages.CodeOf(err) != messages.SessionNotFound {
		require.NoError(r.T, err)
	}
	return err == nil
}

func TestRetentionTakesOnlyTreesThatAreOldThroughout(t *testing.T) {
	r, child := newFamily(t)
	old := r.NewSession()
	cutoff := time.Now()
	// A child of the rig's session is touched, and not that session itself.
	_, err := r.Update(r.Ctx, child, messages.UpdateRequest{Title: new("touched")})
	require.NoError(t, err)
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, cutoff))
	require.False(t, exists(r, old))
	require.Equal(t, messages.EndCompleted, r.Wait(r.Send(rig.TextPart("still here"))).Reason)
	require.True(t, exists(r, child))

	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now()))
	require.False(t, exists(r, r.ID) || exists(r, child))
	require.Equal(t, 2.0, testutil.ToFloat64(r.Metrics().Expired))
}

func TestRetentionKeepsWorkAndOpenQuestions(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("ask me"))
	call := server.Next()
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Hour)))
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	require.Len(t, r.Wait(accepted).Questions, 1)
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Hour)))
	require.True(t, exists(r, r.ID))
}

func TestAPromptThatRacesRetentionKeepsItsWholeTree(t *testing.T) {
	for target := range 3 {
		r, child := newFamily(t)
		line := []string{r.ID, child, startChild(r, child, rig.TextPart("deeper"))}
		r.Store.OnDelete.Set(func() {
			_, err := r.Ask(r.Ctx, line[target], "just now")
			require.NoError(t, err)
		})
		require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now()))
		for _, id := range line {
			require.True(t, exists(r, id))
		}
		require.Contains(t, userTexts(r, line[target]), "just now")
	}
}

func userTexts(r *rig.Rig, id string) (texts []string) {
	for _, message := range rig.Logged[*messages.UserMessage](r, id) {
		texts = append(texts, messages.TextOf(message.Content))
	}
	return texts
}

func TestRetentionRunsAtTheStart(t *testing.T) {
	r, child := newFamily(t)
	r.Options.Retention = time.Nanosecond
	r.Restart()
	for _, err := range r.Follow(r.Ctx, child, 0) {
		if err != nil {
			require.Equal(t, messages.SessionNotFound, messages.CodeOf(err))
		}
	}
}
