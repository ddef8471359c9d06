package storetest

import (
	"errors"
	"fmt"
	"math"
	"time"

	"troupe/internal/store"
	"troupe/messages"
)

var ledgerTests = map[string]func(*Fixture){
	"UsageIsAtomicAndOutlivesSessions": usageIsAtomicAndOutlivesSessions,
	"ALongLedgerAddsUp":                aLongLedgerAddsUp,
	"AUsersCostFollowsEveryWrite":      aUsersCostFollowsEveryWrite,
	"BytesFollowEveryWrite":            bytesFollowEveryWrite,
	"DerivedObjectsShareTheirSource":   derivedObjectsShareTheirSource,
}

// Used returns usage whose amounts are n, 2n and so on. It costs 5n.
func Used(day store.Day, model string, n int64) store.Usage {
	amounts := store.Amounts{Input: n, Cached: 2 * n, CacheWrite: 3 * n, Output: 4 * n, Cost: 5 * n}
	return store.Usage{Day: day, Agent: "agent", Model: model, Amounts: amounts}
}

// Ledger returns all of [Tenant]'s usage.
func (f *Fixture) Ledger() []store.Entry {
	f.T.Helper()
	return drain(f, f.Usage(f.T.Context(), Tenant, 0, math.MaxUint32))
}

func (f *Fixture) cost(user store.UserID, day store.Day) int64 {
	f.T.Helper()
	cost, err := f.Cost(f.T.Context(), Tenant, user, day)
	f.NoError(err)
	return cost
}

func usageIsAtomicAndOutlivesSessions(f *Fixture) {
	ctx, ann := f.T.Context(), f.Enrol("ann")
	using := func(id string, after uint64, usage ...store.Usage) store.Commit {
		c := Next(id, after, 1)
		c.Usage = usage
		return c
	}
	f.Make(Owned("a", ann), Child("child", "a", "a"), Root("b"))
	f.Commit(using("a", 1, Used(7, "m", 1), Used(7, "m", 2), Used(8, "m", 4)))
	f.Commit(using("child", 1, Used(7, "m", 8)))
	f.NoError(f.Charge(ctx, Tenant, ann, Used(7, "n", 16)))
	f.Commit(using("b", 1, Used(7, "m", 32)))
	f.NoError(f.Charge(ctx, Tenant, store.NoUser, Used(7, "m", 64)))
	f.NoError(f.Charge(ctx, "other", store.NoUser, Used(7, "m", 1000)))
	f.Refuse(using("a", 1, Used(7, "m", 1000)), store.ErrFenced)
	lost := using("a", 2, Used(7, "m", 1000))
	lost.Citations = Cite("lost", 1)
	f.Refuse(lost, store.ErrObjectGone)
	f.Drop("a")
	f.Sweep()
	f.Reopen()

	f.ElementsMatch([]store.Entry{
		{Usage: Used(7, "m", 96)},
		{UserID: ann, User: "ann", Usage: Used(7, "m", 11)},
		{UserID: ann, User: "ann", Usage: Used(7, "n", 16)},
	}, drain(f, f.Usage(ctx, Tenant, 0, 7)))
	f.Equal([]store.Entry{{UserID: ann, User: "ann", Usage: Used(8, "m", 4)}}, drain(f, f.Usage(ctx, Tenant, 8, 8)))
	f.Equal([]int64{5 * 27, 5 * 123, 0}, []int64{f.cost(ann, 7), f.cost(store.NoUser, 7), f.cost(store.NoUser, 6)})
}

func aLongLedgerAddsUp(f *Fixture) {
	const days, writers = 300, 8
	var usage []store.Usage
	var want []store.Entry
	for day := range store.Day(days) {
		usage = append(usage, Used(day, "a", 1), Used(day, "b", 1))
		want = append(want, store.Entry{Usage: Used(day, "a", writers)}, store.Entry{Usage: Used(day, "b", writers)})
	}
	f.concurrently(writers, func(i int) error {
		c := Root(fmt.Sprint(i))
		c.Usage = usage
		return f.Create(f.T.Context(), c)
	})
	f.Equal(want, f.Ledger())
	f.EqualValues(2*5*writers, f.cost(store.NoUser, days-1))
}

func aUsersCostFollowsEveryWrite(f *Fixture) {
	const days, writers = 40, 4
	ctx, ann := f.T.Context(), f.Enrol("ann")
	// The first question about each day races with the other writers' commits.
	f.concurrently(writers, func(i int) error {
		for day := range store.Day(days) {
			if err := f.Charge(ctx, Tenant, ann, Used(day, fmt.Sprint(i%2), 1)); err != nil {
				return err
			}
			if cost, err := f.Cost(ctx, Tenant, ann, day); err != nil || cost == 0 {
				return errors.Join(err, fmt.Errorf("day %d costs %d after a charge", day, cost))
			}
		}
		return nil
	})
	f.Make(Owned("a", ann))
	refused := Next("a", 1, 1)
	refused.Usage, refused.Citations = []store.Usage{Used(0, "0", 1000)}, Cite("lost", 1)
	f.Refuse(refused, store.ErrObjectGone)
	for day := range store.Day(days) {
		f.EqualValues(5*writers, f.cost(ann, day), day)
	}
}

func bytesFollowEveryWrite(f *Fixture) {
	const event, image = 50, 5
	holds := func(want int) {
		f.T.Helper()
		f.EqualValues(want, f.Stored(Tenant))
		var sum int64
		for _, head := range drain(f, f.All(f.T.Context())) {
			sum += head.Bytes
		}
		f.EqualValues(want, sum)
	}
	cite := func(id string, after uint64, delta int) {
		f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: after, Citations: Cite("image", delta)})
	}
	f.Put("image")
	f.Make(Root("a"), Child("child", "a", "a"))
	f.Commit(Next("a", 1, 3))
	f.Refuse(Next("a", 1, 3), store.ErrFenced)
	holds(5 * event)
	cite("a", 4, 2)
	cite("a", 4, -1)
	cite("child", 1, 1)
	holds(5*event + 2*image)
	cite("a", 4, -1)
	holds(5*event + image)

	f.NoError(f.stage("fork", 0, 9, nil))
	f.NoError(f.stage("fork", 0, 2, Cite("image", 1)))
	f.NoError(f.stage("fork", 2, 1, nil))
	holds(5*event + image)
	fork := Root("fork")
	fork.Commit = Next("fork", 3, 1)
	f.Make(fork)
	holds(9*event + 2*image)
	f.Drop("a")
	holds(4*event + image)
	f.Reopen()
	holds(4*event + image)
	f.Zero(f.Stored("other"))
}

// CiteFile returns the citation of a file that is no image.
func CiteFile(id string) []store.Citation {
	ref := messages.Ref{
		AttachmentID: id, MediaType: "application/pdf", Bytes: 100, Name: "a.pdf",
		Characters: 9000, Pages: 3, Derived: &messages.Derived{Index: "text", Bytes: 20},
	}
	return []store.Citation{{Ref: ref, Delta: 1}}
}

func derivedObjectsShareTheirSource(f *Fixture) {
	ctx := f.T.Context()
	text, page, stray := store.DerivedID("file", "text"), store.DerivedID("file", "page"), store.DerivedID("unused", "text")
	f.ErrorIs(f.PutObject(ctx, text, []byte(text)), store.ErrObjectGone)
	f.Put("file", "unused")
	before := time.Now()
	f.Put(text, page, text, stray)
	removed, err := f.Collect(ctx, before, keepNone)
	f.NoError(err)
	f.Zero(removed)

	c := Root("a")
	c.Citations = Cite(text, 1)
	f.ErrorIs(f.Create(ctx, c), store.ErrInvalid)
	c.Citations = CiteFile("file")
	f.Make(c)
	f.Equal(store.Totals{Sessions: 1, Events: 1, Objects: 3}, f.Dump()[0])
	f.Equal(1, f.Sweep())
	f.Reopen()
	f.Equal([]bool{true, true, false}, []bool{f.Holds(text), f.Holds(page), f.Holds(stray)})
	ref, err := f.Citation(ctx, Key("a"), "file")
	f.NoError(err)
	f.Equal(c.Citations[0].Ref, ref)
	f.EqualValues(50+100+20, f.Stored(Tenant))

	f.Drop("a")
	f.Equal(1, f.Sweep())
	f.Put("file")
	f.Equal([]bool{false, false}, []bool{f.Holds(text), f.Holds(page)})
}
