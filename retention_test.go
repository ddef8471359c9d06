package troupe_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/store"
	"troupe/internal/store/storetest"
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

func TestRetentionKeepsWorkAndTakesAnOldQuestion(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	accepted := r.Send(rig.TextPart("ask me"))
	call := server.Next()
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Hour)))
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	require.Len(t, r.Wait(accepted).Questions, 1)
	for head, err := range r.Store.Unfinished(r.Ctx) {
		require.NoError(t, err)
		t.Errorf("every node would keep reading %s", head.Key.ID)
	}
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, r.View().UpdatedAt))
	require.True(t, exists(r, r.ID))
	require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Hour)))
	require.False(t, exists(r, r.ID))
}

func TestRetentionSparesATreeThatSomethingWillWake(t *testing.T) {
	for _, waiting := range []store.Commit{{WakeAt: time.Now().Add(24 * time.Hour)}, {WaitsFor: "model/main"}} {
		r := rig.New(t, rig.Echoing(t), troupe.Options{})
		head, err := r.Store.Head(r.Ctx, messages.Key{Tenant: messages.Operator, ID: r.ID})
		require.NoError(t, err)
		waiting.Key, waiting.After, waiting.Summary = head.Key, head.Seq, head.Summary
		_, err = storetest.Append(r.Store, waiting)
		require.NoError(t, err)
		require.NoError(t, troupe.TreeOf(r.Host).Expire(r.Ctx, time.Now().Add(time.Hour)))
		require.True(t, exists(r, r.ID))
	}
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
