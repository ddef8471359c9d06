package badger

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/storetest"
)

var update = flag.Bool("update", false, "rewrite the files in testdata, which only a new format may do")

// Users' folders hold these bytes, so a change to one of them needs a migration.
func TestTheRecordsStayAsTheyAre(t *testing.T) {
	const golden = "testdata/format3.records"
	f := storetest.New(t, newFolder)
	s := f.Store.(*Store)
	at, user := storetest.At, store.User{Tenant: storetest.Tenant, Name: "ann", ID: 8}
	root := store.Head{
		Key: storetest.Key("root"), Epoch: 3, Seq: 2, Activity: store.Parked, Summary: []byte("summary"), UserID: user.ID,
		CreatedAt: at(0), UpdatedAt: at(1), Ordinal: 4, WakeAt: at(2), WaitsFor: "model/main", WaitingSince: at(3), Bytes: 9,
	}
	child := store.Head{Key: storetest.Key("child"), ParentID: "root", UserID: user.ID, CreatedAt: at(4), Ordinal: 5}
	f.NoError(f.Import(t.Context(), storetest.Items([]store.Item{
		store.Object{ID: "file"}, store.Object{ID: store.DerivedID("file", "text")},
		store.Session{Head: root, ExternalID: "ticket", Spent: 5, Descendants: 1}, store.Session{Head: child, RootID: "root"},
		store.Cited{Key: root.Key, Citation: storetest.CiteFile("file")[0]}, user,
		store.Agent{Tenant: user.Tenant, Name: "support", Version: 2, CreatedAt: at(4), Definition: []byte("{}")},
		store.Agent{Tenant: user.Tenant, Name: "deleted", Version: 3, CreatedAt: at(4)},
		store.Charged{Tenant: user.Tenant, UserID: user.ID, Usage: storetest.Used(7, "main", 1)},
	}, nil)))

	var records []byte
	for _, name := range []byte{
		agentTable, storedTable, costTable, derivedTable, usageTable, userListTable, updatedTable, userNameTable,
		parkedTable, waitTable, waitCountTable, userTable, formatTable, wakeTable, headTable, listTable, childTable, contentTable,
	} {
		for entry, err := range s.walk(t.Context(), name) {
			f.NoError(err)
			records = fmt.Appendf(records, "%+q %+q\n", entry.Key, entry.Value)
		}
	}
	if *update {
		f.NoError(os.WriteFile(golden, records, 0o644))
	}
	want, err := os.ReadFile(golden)
	f.NoError(err)
	f.Equal(string(want), string(records))
}

func TestAQueueIsReadFromItsFirstEntry(t *testing.T) {
	f := storetest.New(t, newFolder)
	floorIs := func(want int64) {
		t.Helper()
		s := f.Store.(*Store)
		f.NoError(s.raiseFloors(t.Context()))
		floor, err := read(t.Context(), s, func(view *kv.View) (int64, error) { return wakeQueue.floor(view) })
		f.NoError(err)
		f.Equal(want, floor)
	}
	s := f.Store.(*Store)
	// The test takes the upkeep's place.
	s.stop()
	s.upkeep.Wait()
	f.Make(storetest.Root("a"), storetest.Root("b"))
	f.Sleep("a", storetest.At(10))
	f.Sleep("b", storetest.At(20))
	floorIs(storetest.At(10).UnixMicro())
	f.Drop("a")
	floorIs(storetest.At(20).UnixMicro())
	f.Sleep("b", storetest.At(5))
	f.Equal([]string{"b"}, f.DueBy(storetest.At(5)))
	f.Drop("b")
	floorIs(math.MaxInt64)
}

func TestRaisingAFloorHidesNoSession(t *testing.T) {
	f := storetest.New(t, newFolder)
	s := f.Store.(*Store)
	s.stop()
	s.upkeep.Wait()
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for running := true; running && err == nil; {
			select {
			case <-stop:
				running = false
			default:
				err = s.raiseFloors(t.Context())
			}
		}
		stopped <- err
	}()
	for i := range storetest.Scale(2000, 10) {
		c := storetest.Root(strconv.Itoa(i))
		c.WakeAt = storetest.At(-i)
		f.Make(c)
		f.Equal([]string{c.Key.ID}, f.DueBy(c.WakeAt))
		f.Commit(storetest.Next(c.Key.ID, 1, 1))
	}
	close(stop)
	f.NoError(<-stopped)
}
