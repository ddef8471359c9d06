package storetest

import (
	"errors"
	"iter"
	"time"

	"troupe/internal/store"
)

var backupTests = map[string]func(*Fixture){
	"AnImportIsTheExport":         func(f *Fixture) { Move(f, New(f.T, f.place), importExport) },
	"AnOldExportIsMigrated":       anOldExportIsMigrated,
	"AnExportIsOneMoment":         anExportIsOneMoment,
	"AFailedImportLeavesNothing":  aFailedImportLeavesNothing,
	"ImportNeedsAnEmptyStore":     importNeedsAnEmptyStore,
	"ReceiptsAndDeletedIDsRunOut": receiptsAndDeletedIDsRunOut,
}

func importExport(from, to *Fixture) {
	to.NoError(to.Import(to.T.Context(), from.Export(from.T.Context())))
}

// Populate gives a store some of everything.
func (f *Fixture) Populate() {
	f.Put("shared", "uncited", "deleted")
	root, child, gone := Root("root"), Child("child", "root", "root"), Root("gone")
	root.ExternalID, root.Snapshot, root.Citations = "ticket\x00\xff", []byte("state"), Cite("shared", 2)
	root.Receipts = []store.Receipt{receipt("", "made", "root"), receipt("root", "r", "answer")}
	child.Activity, child.Spend, child.Citations = store.Unfinished, 42, Cite("shared", 1)
	gone.Citations, gone.Receipts = Cite("deleted", 1), []store.Receipt{receipt("gone", "r", "answer")}
	f.Put("file", store.DerivedID("file", "text"))
	other := Owned("other", f.Enrol("ann"))
	other.Activity, other.WakeAt, other.WaitsFor, other.UpdatedAt = store.Parked, At(60), "model/main", At(1)
	other.Citations, other.Usage = CiteFile("file"), []store.Usage{Used(7, "main", 1)}
	gone.UserID, gone.Usage = f.Enrol("forgotten"), []store.Usage{Used(7, "main", 2)}
	f.Define("support", "one")
	f.Define("support", "two")
	f.Define("deleted", "one")
	f.NoError(f.DeleteAgent(f.T.Context(), Tenant, "deleted"))
	f.Make(root, child, gone, other)
	f.Commit(store.Commit{Key: Key("root"), Epoch: 3, After: 1, Events: Records(1, 3, 300_000), Summary: []byte("summary")})
	f.Drop("gone")
	f.Forget("forgotten")
	f.Sweep()
	f.Put("uncited")
	f.NoError(f.stage("unpublished", 0, 2, nil))
}

// Move fills from, has move copy it to an empty store, and checks that the copy
// holds the same and behaves the same.
func Move(from, to *Fixture, move func(from, to *Fixture)) {
	ctx := to.T.Context()
	from.Populate()
	move(from, to)
	to.Equal(from.Stored(Tenant), to.Stored(Tenant))
	to.Reopen()
	items := to.Dump()
	to.ElementsMatch(from.Dump(), items)
	to.Equal(store.Totals{Sessions: 3, Events: 6, Objects: 3}, items[0])

	to.Equal(from.LogOf("root"), to.LogOf("root"))
	to.Equal([]string{"child"}, ids(drain(to, to.Unfinished(ctx))))
	to.Len(drain(to, to.Active(ctx, Tenant)), 2)
	to.Equal([]string{"other"}, to.DueBy(At(60)))
	to.Equal([]string{"other"}, ids(drain(to, to.Waiting(ctx, "model/main"))))
	to.Equal(map[string]int{"model/main": 1}, to.waits())
	to.Equal([]string{"other"}, to.Listed(store.Query{UserID: from.Enrol("ann"), ByUpdate: true}))
	to.Equal(from.Enrol("ann"), to.Enrol("ann"))
	to.ElementsMatch(from.Ledger(), to.Ledger())
	to.EqualValues(15, to.cost(store.NoUser, 7))
	to.Equal(2, to.Define("deleted", "again").Version)
	to.Equal("answer", to.answer(receipt("root", "r", "")))
	head, err := to.External(ctx, Tenant, "ticket\x00\xff")
	to.NoError(err)
	to.Equal(from.HeadOf("root"), head)
	to.EqualValues(42, to.Commit(Next("child", 1, 1)))
	to.Refuse(Next("root", 4, 1), store.ErrFenced)
	to.ErrorIs(to.Create(ctx, Root("gone")), store.ErrNotFound)
	second := Child("second", "root", "root")
	second.MaxChildren = 1
	to.ErrorIs(to.Create(ctx, second), store.ErrTreeFull)
	to.Make(Root("new"))
	listed, _ := to.list("", 10)
	to.Equal([]string{"new", "other", "root"}, listed)

	to.Drop("child")
	to.Zero(to.Sweep())
	to.True(to.Holds("shared"))
	to.Drop("root")
	to.Equal(1, to.Sweep())
	to.True(to.Holds(store.DerivedID("file", "text")))
}

func anExportIsOneMoment(f *Fixture) {
	f.Populate()
	want := f.Dump()
	var got []store.Item
	for item, err := range f.Export(f.T.Context()) {
		f.NoError(err)
		if got = append(got, item); len(got) == 1 {
			f.Commit(Next("other", 1, 5))
			f.Make(Root("late"))
			f.Drop("root")
			f.Sweep()
		}
	}
	f.ElementsMatch(want, got)
	for _, err := range f.Export(f.T.Context()) {
		f.NoError(err)
		break
	}
	f.Sweep()
	f.False(f.Holds("shared"))
}

// Items yields items, and then end unless it is nil.
func Items(items []store.Item, end error) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end)
		}
	}
}

func aFailedImportLeavesNothing(f *Fixture) {
	source := New(f.T, f.place)
	source.Populate()
	source.Commit(store.Commit{Key: Key("other"), Epoch: 1, After: 1, Events: Records(1, 3, 1<<20)})
	items := source.Dump()
	cut := errors.New("cut short")
	f.ErrorIs(f.Import(f.T.Context(), Items(items, cut)), cut)
	f.Equal([]store.Item{store.Totals{}}, f.Dump())
	f.False(f.Holds("shared"))
	f.Zero(f.Stored(Tenant))

	f.NoError(f.Import(f.T.Context(), Items(items, nil)))
	f.Equal(source.LogOf("root"), f.LogOf("root"))
	f.Len(drain(f, f.Unfinished(f.T.Context())), 1)
}

func importNeedsAnEmptyStore(f *Fixture) {
	f.Make(Root("a"))
	f.ErrorIs(f.Import(f.T.Context(), Items(nil, nil)), store.ErrNotEmpty)
	f.Equal(Records(0, 1, 40), f.LogOf("a"))
}

// An import is the one way to put something old in a store.
func receiptsAndDeletedIDsRunOut(f *Fixture) {
	old, past := receipt("", "made", "old"), time.Now().Add(-time.Minute)
	items := []store.Item{store.Answered{Receipt: old, Expires: past}, store.Deleted{Key: Key("a"), Expires: past}}
	f.NoError(f.Import(f.T.Context(), Items(items, nil)))
	f.Empty(f.answer(old))
	f.Equal([]store.Item{store.Totals{}}, f.Dump())

	again := Root("a")
	again.Receipts = []store.Receipt{receipt("", "made", "new")}
	f.Make(again)
	f.Equal("new", f.answer(old))
	f.Drop("a")
	for _, item := range f.Dump()[1:] {
		switch item := item.(type) {
		case store.Answered:
			f.WithinDuration(time.Now().Add(store.ReceiptLife), item.Expires, time.Hour)
		case store.Deleted:
			f.WithinDuration(time.Now().Add(store.ReceiptLife), item.Expires, time.Hour)
		}
	}
}
