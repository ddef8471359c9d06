package supervision

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/actors"
	"troupe/internal/fair"
	"troupe/internal/routing"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/metrics"
	"troupe/registry"
)

// unreadable is a store whose sessions are listed, but can't be loaded.
type unreadable struct {
	store.Store
	heads []store.Head
	loads atomic.Int64
}

func (s *unreadable) Unfinished(context.Context) iter.Seq2[store.Head, error] {
	return func(yield func(store.Head, error) bool) {
		for _, head := range s.heads {
			if head.Activity == store.Unfinished && !yield(head, nil) {
				return
			}
		}
	}
}

func (s *unreadable) Snapshot(context.Context, messages.Key) ([]byte, error) {
	s.loads.Add(1)
	return nil, errDisk
}

// alone is a cluster of one node.
type alone struct{ routing.Router }

func (c *alone) Join(local routing.Local) error { c.Router = local; return nil }
func (*alone) MemberLeft() <-chan struct{}      { return nil }
func (*alone) Evicted() <-chan error            { return nil }
func (*alone) Leave()                           {}

func (*unreadable) Due(context.Context, time.Time) iter.Seq2[store.Head, error] {
	return func(func(store.Head, error) bool) {}
}

func (*unreadable) NextWake(context.Context, time.Time) (time.Time, error) { return time.Time{}, nil }

func (*unreadable) Waits(context.Context) (map[string]int, error) { return nil, nil }

func (*unreadable) ForgottenUsers(context.Context) ([]store.User, error) { return nil, nil }

func start(t *testing.T, cluster routing.Cluster, count int, activity store.Activity) (*Tree, *unreadable) {
	db, m := &unreadable{}, metrics.New()
	for range count {
		db.heads = append(db.heads, store.Head{Key: key.Sibling(messages.NewSessionID()), Activity: activity})
	}
	tree, err := Start(actors.Config{
		Store: db, CPU: fair.NewCPU(false), Registry: registry.New(nil, nil), Metrics: m, Cluster: cluster, MaxLive: count, MaxLiveBytes: 1 << 30,
	}, nil, 0)
	require.NoError(t, err)
	return tree, db
}

func TestAStartWakesOnlyUnfinishedSessionsAndAtAPace(t *testing.T) {
	const half = 500 * time.Millisecond
	for activity, want := range map[store.Activity]int{store.Parked: 0, store.Unfinished: resumeBurst + resumesPerSecond/2} {
		synctest.Test(t, func(t *testing.T) {
			tree, db := start(t, nil, 1000, activity)
			defer tree.Close(t.Context())
			time.Sleep(half)
			synctest.Wait()
			require.InDelta(t, want, db.loads.Load(), float64(want)/100)
		})
	}
}

func TestASessionThatCannotBeLoadedIsTriedAtASteadyRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree, db := start(t, &alone{}, 1, store.Unfinished)
		defer tree.Close(t.Context())
		time.Sleep(10 * time.Minute)
		before := db.loads.Load()
		time.Sleep(10 * maxHold)
		require.InDelta(t, 10, db.loads.Load()-before, 1)
	})
}

// The timer that forgives a crash would keep the whole host in memory.
func TestCloseForgetsCrashes(t *testing.T) {
	tree, _ := start(t, nil, 0, store.Resting)
	tree.policy.note(&actors.Crash{Key: key})
	timer := tree.policy.records[key].forgiveness
	tree.Close(t.Context())
	require.False(t, timer.Stop())
}
