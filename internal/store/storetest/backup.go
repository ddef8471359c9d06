package storetest

import (
	"errors"
	"iter"
	"time"

	"troupe/internal/store"
)

var backupTests = map[string]func(*Fixture){
	"AnImportIsTheExport":         func(f *Fixture) { Move(f, New(f.T, f.place), importExport) },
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
	f.Make(root, child, gone, Root("other"))
	f.Commit(store.Commit{Key: Key("root"), Epoch: 3, After: 1, Events: Records(1, 3, 300_000), Summary: []byte("summary")})
	f.Drop("gone")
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
	to.Reopen()
	items := to.Dump()
	to.ElementsMatch(from.Dump(), items)
	to.Equal(store.Totals{Sessions: 3, Events: 6, Objects: 1}, items[0])

	to.Equal(from.LogOf("root"), to.LogOf("root"))
	to.Equal([]string{"child"}, ids(drain(to, to.Active(ctx, ""))))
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

	f.NoError(f.Import(f.T.Context(), Items(items, nil)))
	f.Equal(source.LogOf("root"), f.LogOf("root"))
	f.Len(drain(f, f.Active(f.T.Context(), "")), 1)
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
