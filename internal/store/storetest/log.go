package storetest

import (
	"math"
	"strings"
	"sync"

	"troupe/internal/store"
	"troupe/messages"
)

var logTests = map[string]func(*Fixture){
	"CommitsSurviveARestart":      commitsSurviveARestart,
	"CreateRefusesWhole":          createRefusesWhole,
	"AppendIsFenced":              appendIsFenced,
	"InvalidWritesAreRefused":     invalidWritesAreRefused,
	"OneFailureSparesItsGroup":    oneFailureSparesItsGroup,
	"EventsComeInPages":           eventsComeInPages,
	"ReceiptsAreScoped":           receiptsAreScoped,
	"ATreeSharesItsCounts":        aTreeSharesItsCounts,
	"DeleteMayBeConditional":      deleteMayBeConditional,
	"DeleteTakesDescendants":      deleteTakesDescendants,
	"AnyTextIsAName":              anyTextIsAName,
	"CloseFinishesAndThenRefuses": closeFinishesAndThenRefuses,
}

func commitsSurviveARestart(f *Fixture) {
	f.Make(Root("a"))
	snapshot, err := f.Snapshot(f.T.Context(), Key("a"))
	f.NoError(err)
	f.Nil(snapshot)

	first := Next("a", 1, 3)
	first.Snapshot = []byte("old")
	second := Next("a", 4, 1)
	second.Snapshot = []byte("new")
	last := store.Commit{Key: Key("a"), Epoch: 7, After: 5, Activity: store.Parked, Summary: []byte("no events")}
	f.Commit(first)
	f.Commit(second)
	f.Commit(last)
	f.Reopen()

	head := f.HeadOf("a")
	f.Equal(store.Head{
		Key: Key("a"), Epoch: 7, Seq: 5, Activity: store.Parked, Summary: last.Summary,
		CreatedAt: At(0), UpdatedAt: At(0), Ordinal: head.Ordinal, Bytes: 250,
	}, head)
	f.Equal(Records(0, 5, 40), f.LogOf("a"))
	snapshot, err = f.Snapshot(f.T.Context(), Key("a"))
	f.NoError(err)
	f.Equal("new", string(snapshot))
}

func createRefusesWhole(f *Fixture) {
	ctx := f.T.Context()
	first := Root("a")
	first.ExternalID, first.Receipts = "ticket", []store.Receipt{receipt("", "r1", "a")}
	f.Make(first, Root("gone"))
	f.Drop("gone")
	f.ErrorIs(f.Create(ctx, first), store.ErrRepeated)
	f.ErrorIs(f.Create(ctx, Root("a")), store.ErrExists)
	f.ErrorIs(f.Create(ctx, Root("gone")), store.ErrNotFound)

	before := f.Dump()
	for want, spoil := range map[error]func(*store.Creation){
		store.ErrRepeated:   func(c *store.Creation) { c.Receipts = first.Receipts },
		store.ErrExternalID: func(c *store.Creation) { c.ExternalID = "ticket" },
		store.ErrTreeFull:   func(c *store.Creation) { c.MaxChildren = 0 },
		store.ErrNotFound:   func(c *store.Creation) { c.ParentID = "gone" },
		store.ErrObjectGone: func(c *store.Creation) { c.Citations = Cite("never put", 1) },
		store.ErrFenced:     func(c *store.Creation) { c.Commit = Next("b", 3, 1) },
	} {
		c := Child("b", "a", "a")
		c.ExternalID, c.Activity, c.Spend = "other", store.Unfinished, 5
		c.Receipts = []store.Receipt{receipt("", "r2", "b")}
		spoil(&c)
		f.ErrorIs(f.Create(ctx, c), want)
		f.ElementsMatch(before, f.Dump(), "after %v", want)
	}
	f.Empty(drain(f, f.Active(ctx, Tenant)))

	elsewhere := first
	elsewhere.Key.Tenant, elsewhere.Receipts = "other", nil
	f.Make(elsewhere)
}

func appendIsFenced(f *Fixture) {
	f.Refuse(Next("a", 0, 1), store.ErrNotFound)
	f.Make(Root("a"))
	f.Refuse(Next("a", 0, 1), store.ErrFenced)
	f.Refuse(Next("a", 2, 1), store.ErrFenced)
	f.Commit(store.Commit{Key: Key("a"), Epoch: 2, After: 1})
	f.Refuse(Next("a", 1, 1), store.ErrFenced)
	f.Equal(Records(0, 1, 40), f.LogOf("a"))
}

func invalidWritesAreRefused(f *Fixture) {
	f.Make(Root("a"))
	gap := Next("a", 1, 2)
	gap.Events[1].Seq++
	f.Refuse(gap, store.ErrInvalid)
	tooLarge := make([]byte, store.MaxValue+1)
	huge := Next("a", 1, 1)
	huge.Events[0].JSON = tooLarge
	f.Refuse(huge, store.ErrInvalid)
	f.ErrorIs(f.PutObject(f.T.Context(), "x", tooLarge), store.ErrInvalid)
	f.ErrorIs(f.Create(f.T.Context(), Root(string(tooLarge[:100_000]))), store.ErrInvalid)
	f.Absent(string(tooLarge[:100_000]))
	f.Commit(Next("a", 1, 1))
}

// The commits are handed over without waiting, so that they share groups, and
// each good one rests on the one before it.
func oneFailureSparesItsGroup(f *Fixture) {
	const rounds = 100
	f.Make(Root("a"))
	f.Put("kept")
	var wg sync.WaitGroup
	var outcomes [rounds][3]error
	for round := range rounds {
		bad, good := Next("a", uint64(round+1), 2), Next("a", uint64(round+1), 1)
		bad.Citations = append(Cite("kept", 1), Cite("never put", 1)...)
		bad.Spend, good.Spend = 1000, 1
		for i, c := range []store.Commit{bad, good, good} {
			wg.Add(1)
			f.Append(c, func(_ int64, err error) { outcomes[round][i] = err; wg.Done() })
		}
	}
	wg.Wait()
	for _, outcome := range outcomes {
		f.ErrorIs(outcome[0], store.ErrObjectGone)
		f.NoError(outcome[1])
		f.ErrorIs(outcome[2], store.ErrFenced)
	}
	f.Equal(Records(0, rounds+1, 40), f.LogOf("a"))
	f.EqualValues(rounds, f.Commit(Next("a", rounds+1, 0)))
	f.Equal(1, f.Sweep())
}

func eventsComeInPages(f *Fixture) {
	f.Make(Root("a"), Root("ab"))
	f.Commit(Next("a", 1, 4))
	f.Commit(Next("a", 5, 2000))
	all := Records(0, 2005, 40)
	for _, c := range []struct {
		after, through uint64
		maxBytes       int
		want           []messages.Record
	}{
		{0, 2005, math.MaxInt, all},
		{2, 4, 1000, all[2:4]},
		{3, 900, 80, all[3:5]},
		{3, 900, 81, all[3:6]},
		{700, 2005, 0, all[700:701]},
		{100, 2005, 40 * 1500, all[100:1600]},
		{2000, math.MaxUint64, 1000, all[2000:]},
		{2005, math.MaxUint64, 1000, nil},
		{math.MaxUint64, math.MaxUint64, 1000, nil},
		{4, 2, 1000, nil},
	} {
		events, err := f.Events(f.T.Context(), Key("a"), c.after, c.through, c.maxBytes)
		f.NoError(err)
		f.Equal(c.want, events, "after %d through %d in %d bytes", c.after, c.through, c.maxBytes)
	}
	f.Empty(f.LogOf("nobody"))
}

func receiptsAreScoped(f *Fixture) {
	f.Make(Root("a"))
	for i, answer := range []string{"first", "second"} {
		c := Next("a", uint64(i+1), 1)
		c.Receipts = []store.Receipt{receipt("a", "r", answer)}
		f.Commit(c)
	}
	f.Reopen()
	want := receipt("a", "r", "second")
	got, err := f.Receipt(f.T.Context(), want.Key)
	f.NoError(err)
	f.Equal(want, got)
	for _, change := range []func(*store.ReceiptKey){
		func(k *store.ReceiptKey) { k.Session.Tenant = "other" },
		func(k *store.ReceiptKey) { k.Session.ID = "" },
		func(k *store.ReceiptKey) { k.Route, k.RPCID = "promptr", "" },
	} {
		other := want
		change(&other.Key)
		f.Empty(f.answer(other))
	}
}

func aTreeSharesItsCounts(f *Fixture) {
	limited := func(id, parent string) store.Creation {
		c := Child(id, parent, "root")
		c.MaxChildren, c.Spend = 2, 1
		return c
	}
	spend := func(id string, refill bool, tokens int64) int64 {
		return f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, Refill: refill, Spend: tokens})
	}
	f.Make(Root("root"), Root("stranger"), limited("child", "root"), limited("grandchild", "child"))
	f.EqualValues(12, spend("root", false, 10))
	f.EqualValues(17, spend("grandchild", false, 5))
	f.EqualValues(0, spend("stranger", false, 0))
	f.Reopen()
	f.EqualValues(17, spend("child", false, 0))
	f.EqualValues(3, spend("child", true, 3))
	f.EqualValues(3, spend("root", false, 0))

	f.ErrorIs(f.Create(f.T.Context(), limited("x", "root")), store.ErrTreeFull)
	f.Drop("child")
	f.Make(limited("x", "root"), limited("y", "root"))
	f.ErrorIs(f.Create(f.T.Context(), limited("z", "x")), store.ErrTreeFull)
}

func deleteMayBeConditional(f *Fixture) {
	ctx := f.T.Context()
	f.Make(Root("root"), Child("child", "root", "root"), Child("gone", "root", "root"))
	root, child, gone := f.HeadOf("root"), f.HeadOf("child"), f.HeadOf("gone")
	f.Commit(Next("child", 1, 1))
	f.Drop("gone")
	for _, stale := range []store.Head{child, gone} {
		_, err := f.Delete(ctx, root.Key, root, stale)
		f.ErrorIs(err, store.ErrFenced)
	}
	ids, err := f.Delete(ctx, root.Key, root, f.HeadOf("child"))
	f.NoError(err)
	f.ElementsMatch([]string{"root", "child"}, ids)
}

func deleteTakesDescendants(f *Fixture) {
	ctx := f.T.Context()
	f.Put("image")
	root, leaf := Root("root"), Child("leaf", "child", "root")
	root.ExternalID, root.Receipts = "ticket", []store.Receipt{receipt("", "made", "root")}
	leaf.Activity, leaf.Citations, leaf.Snapshot = store.Unfinished, Cite("image", 2), []byte("state")
	leaf.Receipts = []store.Receipt{receipt("leaf", "r", "answer")}
	f.Make(root, Child("child", "root", "root"), leaf, Root("rootless"))

	f.ElementsMatch([]string{"root", "child", "leaf"}, f.Drop("root"))
	f.Absent("leaf")
	f.Refuse(Next("leaf", 1, 1), store.ErrNotFound)
	f.Empty(drain(f, f.Active(ctx, Tenant)))
	f.Equal([]string{"rootless"}, ids(drain(f, f.All(ctx))))
	_, err := f.Delete(ctx, Key("root"))
	f.ErrorIs(err, store.ErrNotFound)
	_, err = f.Citation(ctx, Key("leaf"), "image")
	f.ErrorIs(err, store.ErrNotFound)

	f.Reopen()
	f.Equal(1, f.Sweep())
	f.Empty(f.LogOf("leaf"))
	f.Empty(f.answer(leaf.Receipts[0]))
	f.Equal("root", f.answer(root.Receipts[0]), "a repeat of the creation must not make another session")
	snapshot, err := f.Snapshot(ctx, Key("leaf"))
	f.NoError(err)
	f.Nil(snapshot)
	f.Equal(Records(0, 1, 40), f.LogOf("rootless"))

	again := Root("again")
	again.ExternalID = "ticket"
	f.Make(again)
}

func anyTextIsAName(f *Fixture) {
	ctx := f.T.Context()
	for _, name := range []string{"a", "a\x00", "A", "\xff\xfe", `\x61`, "../..", "'; --", "é", "e\u0301"} {
		// A slash would make it a derived object.
		object := strings.ReplaceAll(name, "/", `\`)
		f.Put(object)
		c := Root(name)
		c.Key.Tenant, c.ExternalID, c.Citations = name, name, Cite(object, 1)
		c.Receipts = []store.Receipt{{Key: store.ReceiptKey{Session: c.Key, Route: name, RPCID: name}, Answer: []byte(name)}}
		f.Make(c)

		head, err := f.External(ctx, name, name)
		f.NoError(err)
		f.Equal(c.Key, head.Key)
		listed, _, err := f.List(ctx, store.Query{Tenant: name, Limit: 10})
		f.NoError(err)
		f.Equal([]store.Head{head}, listed)
		f.Equal(name, f.answer(c.Receipts[0]))
		f.True(f.Holds(object))
	}
}

func closeFinishesAndThenRefuses(f *Fixture) {
	ctx := f.T.Context()
	f.Make(Root("a"))
	f.NoError(f.Writable())
	outcomes := make(chan error, 50)
	for i := range cap(outcomes) {
		f.Append(Next("a", uint64(i+1), 1), func(_ int64, err error) { outcomes <- err })
	}
	f.NoError(f.Close())
	f.Len(outcomes, cap(outcomes))

	f.ErrorIs(f.Writable(), store.ErrClosed)
	f.Refuse(Next("a", 51, 1), store.ErrClosed)
	f.ErrorIs(f.Create(ctx, Root("b")), store.ErrClosed)
	f.ErrorIs(f.PutObject(ctx, "x", nil), store.ErrClosed)
	_, err := f.Head(ctx, Key("a"))
	f.ErrorIs(err, store.ErrClosed)
	_, _, err = f.List(ctx, store.Query{Tenant: Tenant, Limit: 1})
	f.ErrorIs(err, store.ErrClosed)

	f.Reopen()
	f.EqualValues(51, f.HeadOf("a").Seq)
}
