package history

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/internal/store/storetest"
	"troupe/messages"
	"troupe/registry"
)

func openStore(t *testing.T) store.Store {
	db, err := badger.Open(badger.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// addIdle stores the head of a session that has worked and is at rest.
func addIdle(t *testing.T, db store.Store, c store.Creation, summary messages.Session) (err error) {
	summary.ParentID, summary.Status, summary.UpdatedAt = c.ParentID, messages.Idle, time.Now()
	c.Activity, c.MaxChildren = store.Resting, 2*maxFinished
	if c.Summary, err = messages.Marshal(&summary); err != nil {
		return err
	}
	return db.Create(t.Context(), c)
}

func TestATreeHoldsOnlySoManyFinishedChildren(t *testing.T) {
	t.Parallel()
	db := openStore(t)
	require.NoError(t, addIdle(t, db, storetest.Root("root"), messages.Session{Children: 1}))
	var fill errgroup.Group
	fill.SetLimit(1000)
	for i := range maxFinished {
		fill.Go(func() error {
			return addIdle(t, db, storetest.Child(strconv.Itoa(i), "root", "root"), messages.Session{})
		})
	}
	require.NoError(t, fill.Wait())
	catalog := &Catalog{Store: db, Registry: registry.New(nil, nil), MaxChildren: 2, OnCreated: func(string, messages.Session) {}}
	start := func(id string) error {
		return catalog.CreateChild(t.Context(), storetest.Tenant, &messages.Mail{Child: &messages.SessionCreated{SessionID: id, Ancestors: []string{"root"}}})
	}

	require.NoError(t, start("first"))
	require.NoError(t, addIdle(t, db, storetest.Child("finished", "root", "root"), messages.Session{}))
	require.ErrorContains(t, start("second"), "send the task to one that has finished")
	require.NoError(t, start("first"), "a repeated start finds its child")
}

// movingStore calls move when a session's children are listed, which is after its own head was read.
type movingStore struct {
	store.Store
	move func()
}

func (s movingStore) Children(ctx context.Context, key messages.Key) ([]store.Head, error) {
	s.move()
	return s.Store.Children(ctx, key)
}

func TestWorkThatMovesUpATreeIsNotTakenForRest(t *testing.T) {
	t.Parallel()
	db := openStore(t)
	require.NoError(t, addIdle(t, db, storetest.Root("root"), messages.Session{Children: 1}))
	require.NoError(t, addIdle(t, db, storetest.Child("child", "root", "root"), messages.Session{Children: 1, FollowsParent: new(true)}))
	require.NoError(t, addIdle(t, db, storetest.Child("leaf", "child", "root"), messages.Session{}))
	atRest := func(db store.Store, id string) bool {
		rests, err := AtRest(t.Context(), db, storetest.Key(id))
		require.NoError(t, err)
		return rests
	}
	require.True(t, atRest(db, "child"))
	require.False(t, atRest(db, "root"), "a parent's head of format 1 must be brought up to date")

	require.False(t, atRest(movingStore{db, sync.OnceFunc(func() {
		woken := storetest.Next("child", 1, 1)
		woken.Activity, woken.Summary = store.Unfinished, []byte("{}")
		_, err := storetest.Append(db, woken)
		require.NoError(t, err)
	})}, "child"))
}
