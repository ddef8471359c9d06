package access

import (
	"context"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/messages"
)

func TestWhatTheTableDoesNotNameIsHiddenAndRefused(t *testing.T) {
	type newType struct{ Secret string }
	require.Zero(t, Show(newType{"secret"}))
	require.Equal(t, messages.RequestForbidden, messages.CodeOf(Check(newType{"set"})))

	failure := &messages.Failure{Kind: messages.FailureAuth, Message: "secret", Status: 401}
	seen := Show(messages.Session{Title: "Mine", ExternalID: "secret", LastRun: &messages.LastRun{RunEnded: messages.RunEnded{Error: failure}}})
	require.Equal(t, messages.Session{Title: "Mine", Metadata: []byte("{}"), LastRun: &messages.LastRun{RunEnded: messages.RunEnded{
		Error: &messages.Failure{Kind: messages.FailureAuth, Message: "the assistant could not answer"},
	}}}, seen)
	require.Equal(t, "secret", failure.Message, "the original may be shared")

	refused := Refusal(messages.Errorf(messages.TenantStorageFull, "secret"))
	require.Equal(t, messages.TenantStorageFull, messages.CodeOf(refused))
	require.NotContains(t, refused.Error(), "secret")
}

// A field that is shown, but whose own type has no row, would always come out empty.
func TestEachShownFieldsTypeHasARow(t *testing.T) {
	for owner, indexes := range shown {
		for _, i := range indexes {
			of := owner.Field(i).Type
			for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
				of = of.Elem()
			}
			if of.Kind() == reflect.Struct && of != reflect.TypeFor[time.Time]() {
				require.Contains(t, shown, of, "%v.%s", owner, owner.Field(i).Name)
			}
		}
	}
}

// heads is a store in which every session has the same activity.
type heads struct {
	store.Store
	activity *atomic.Uint32
}

func (h heads) Head(_ context.Context, key messages.Key) (store.Head, error) {
	return store.Head{Key: key, Activity: store.Activity(h.activity.Load()), Summary: []byte("{}")}, nil
}

func TestTurnsCountFromTheRequestUntilRestAndThenTakeNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var activity atomic.Uint32
		turns := Turns{Store: heads{activity: &activity}}
		admit := func(id string) (func(), error) {
			return turns.Admit(t.Context(), store.Head{Key: messages.Key{ID: id}, UserID: 1}, 1)
		}
		done, err := admit("first")
		require.NoError(t, err)
		for _, next := range []func(){
			func() { activity.Store(uint32(store.Unfinished)); done() },
			func() { activity.Store(uint32(store.Resting)) },
		} {
			time.Sleep(time.Minute)
			_, err = admit("second")
			require.Equal(t, messages.TenantLimit, messages.CodeOf(err))
			synctest.Wait()
			next()
		}
		time.Sleep(sweepEvery)
		synctest.Wait()
		require.Empty(t, turns.users)
	})
}
