package troupe

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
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
	require.NoError(t, r.expireAll(r.ctx, cutoff))
	require.False(t, r.exists(old))
	require.Equal(t, messages.EndCompleted, r.await(r.send(textPart("still here"))).Reason)
	require.True(t, r.exists(child))

	require.NoError(t, r.expireAll(r.ctx, time.Now()))
	require.False(t, r.exists(r.id) || r.exists(child))
	require.Equal(t, 2.0, testutil.ToFloat64(r.Metrics().Expired))
}

func TestRetentionKeepsWorkAndOpenQuestions(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	accepted := r.send(textPart("ask me"))
	call := server.Next()
	require.NoError(t, r.expireAll(r.ctx, time.Now().Add(time.Hour)))
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	require.Len(t, r.await(accepted).Questions, 1)
	require.NoError(t, r.expireAll(r.ctx, time.Now().Add(time.Hour)))
	require.True(t, r.exists(r.id))
}

// atSeal runs do once, just before or just after a session is sealed.
func (r *rig) atSeal(id string, after bool, do func()) {
	r.store.onAppend.set(func(c store.Commit, done committed, next commit) {
		if c.Epoch != sealedEpoch || c.Key.ID != id {
			next(done)
			return
		}
		r.store.onAppend.clear()
		if !after {
			do()
			next(done)
			return
		}
		sealed := make(chan error, 1)
		next(func(_ int64, err error) { sealed <- err })
		err := <-sealed
		do()
		done(0, err)
	})
}

func TestAPromptThatRacesRetentionIsKeptOrRefused(t *testing.T) {
	for _, race := range []struct {
		name string
		// The tree is a line of three. The prompt goes to target, as retention seals the session at.
		target, at int
		after      bool
		// left is how many sessions of the line remain.
		left int
	}{
		{"the grandchild, first", 2, 2, false, 3},
		{"the child, first", 1, 1, false, 2},
		{"the root, first", 0, 0, false, 1},
		{"the root, as the grandchild is sealed", 0, 2, true, 1},
		{"the grandchild, too late", 2, 2, true, 0},
		{"the root, too late", 0, 0, true, 0},
	} {
		t.Run(race.name, func(t *testing.T) {
			r, child := newFamily(t)
			line := []string{r.id, child, r.startChild(child, textPart("deeper"))}
			var accepted messages.Accepted
			var refusal error
			r.atSeal(line[race.at], race.after, func() {
				accepted, refusal = r.Prompt(r.ctx, line[race.target], messages.PromptRequest{Content: []messages.Part{textPart("just now")}})
				r.awaitRest()
			})
			require.NoError(t, r.expireAll(r.ctx, time.Now()))
			for i, id := range line {
				require.Equal(t, i < race.left, r.exists(id), "session %d", i)
			}
			if race.left == 0 {
				require.Equal(t, messages.HostUnavailable, messages.CodeOf(refusal))
				return
			}
			require.NoError(t, refusal)
			answer, err := r.Await(r.ctx, line[race.target], accepted)
			require.NoError(t, err)
			require.Equal(t, messages.EndCompleted, answer.Reason)
			r.awaitRest()
			last, err := r.Get(r.ctx, line[race.left-1])
			require.NoError(t, err)
			require.Zero(t, last.Children)
		})
	}
}

func TestRetentionFinishesWhatACrashCutShort(t *testing.T) {
	r, child := newFamily(t)
	head, err := r.head(r.ctx, child)
	require.NoError(t, err)
	require.NoError(t, r.seal([]store.Head{head}))
	r.options.Retention = time.Hour
	r.restart()
	for event, err := range r.Follow(r.ctx, child, head.Seq) {
		require.Equal(t, messages.SessionNotFound, messages.CodeOf(err), "%v", event)
	}
	require.Equal(t, messages.EndCompleted, r.await(r.send(textPart("still here"))).Reason)
}
