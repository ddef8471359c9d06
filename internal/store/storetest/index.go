package storetest

import (
	"slices"
	"strconv"
	"time"

	"troupe/internal/store"
)

var indexTests = map[string]func(*Fixture){
	"ListPagesLatestFirst":   listPagesLatestFirst,
	"ChildrenComeInOrder":    childrenComeInOrder,
	"ActiveFollowsCommits":   activeFollowsCommits,
	"LoopsMayUseTheStore":    loopsMayUseTheStore,
	"TenantsSeeOnlyTheirOwn": tenantsSeeOnlyTheirOwn,
}

func (f *Fixture) list(cursor string, limit int) ([]string, string) {
	f.T.Helper()
	heads, next, err := f.List(f.T.Context(), store.Query{Tenant: Tenant, Cursor: cursor, Limit: limit})
	f.NoError(err)
	return ids(heads), next
}

func listPagesLatestFirst(f *Fixture) {
	early, late := Root("early"), Root("late")
	early.CreatedAt, late.CreatedAt = time.Time{}, late.CreatedAt.Add(time.Microsecond)
	f.Make(late, Root("c"), Root("a"), Child("child", "a", "a"), Root("d"), Root("b"), early)

	page, cursor := f.list("", 2)
	f.Equal([]string{"late", "b"}, page)
	f.Drop("b")
	f.Drop("d")
	f.Make(Root("new"))
	f.Reopen()
	page, cursor = f.list(cursor, 2)
	f.Equal([]string{"a", "c"}, page)
	page, cursor = f.list(cursor, 1)
	f.Equal([]string{"early"}, page)
	f.Empty(cursor)

	for _, bad := range []string{"?", "AAAA", "next"} {
		_, _, err := f.List(f.T.Context(), store.Query{Tenant: Tenant, Cursor: bad, Limit: 1})
		f.ErrorIs(err, store.ErrCursor)
	}
}

func childrenComeInOrder(f *Fixture) {
	f.Make(Root("root"), Child("c", "root", "root"), Child("a", "root", "root"), Child("deep", "a", "root"), Child("b", "root", "root"))
	children, err := f.Children(f.T.Context(), Key("root"))
	f.NoError(err)
	f.Equal([]string{"c", "a", "b"}, ids(children))
	f.Equal("root", children[0].ParentID)
	f.Drop("a")
	children, err = f.Children(f.T.Context(), Key("root"))
	f.NoError(err)
	f.Equal([]string{"c", "b"}, ids(children))
}

func activeFollowsCommits(f *Fixture) {
	set := func(id string, activity store.Activity) {
		f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, Activity: activity})
	}
	active := func() []string { return ids(drain(f, f.Active(f.T.Context(), Tenant))) }
	f.Make(Root("a"), Root("b"), Root("c"), Root("d"))
	set("a", store.Unfinished)
	set("b", store.Unfinished)
	set("c", store.Parked)
	set("b", store.Parked)
	set("a", store.Resting)
	f.ElementsMatch([]string{"b", "c"}, active())
	f.Empty(drain(f, f.Unfinished(f.T.Context())))
	f.Reopen()
	set("d", store.Unfinished)
	set("a", store.Unfinished)
	set("b", store.Resting)
	f.ElementsMatch([]string{"a", "c", "d"}, active())
	f.ElementsMatch([]string{"a", "d"}, ids(drain(f, f.Unfinished(f.T.Context()))))
	f.Drop("c")
	f.ElementsMatch([]string{"a", "d"}, active())
}

func loopsMayUseTheStore(f *Fixture) {
	ctx := f.T.Context()
	var want []string
	f.concurrently(600, func(i int) error {
		c := Root(strconv.Itoa(i))
		c.Activity = store.Unfinished
		return f.Create(ctx, c)
	})
	for i := range 600 {
		want = append(want, strconv.Itoa(i))
	}
	slices.Sort(want)
	for _, loop := range []func(func(store.Head, error) bool){f.All(ctx), f.Unfinished(ctx), f.Active(ctx, Tenant)} {
		var seen []string
		for head, err := range loop {
			f.NoError(err)
			if seen = append(seen, head.Key.ID); len(seen)%100 == 0 {
				f.Commit(store.Commit{Key: head.Key, Epoch: 1, After: 1})
				f.Commit(store.Commit{Key: head.Key, Epoch: 1, After: 1, Activity: store.Unfinished})
			}
		}
		slices.Sort(seen)
		f.Equal(want, seen)
		for _, err := range loop {
			f.NoError(err)
			break
		}
	}
}

func tenantsSeeOnlyTheirOwn(f *Fixture) {
	ctx := f.T.Context()
	f.Put("image")
	theirs := Root("a")
	theirs.Key.Tenant, theirs.ExternalID = Tenant+"2", "ticket"
	theirs.Activity, theirs.Citations = store.Unfinished, Cite("image", 1)
	f.Make(theirs)

	f.Absent("a")
	f.Empty(f.LogOf("a"))
	f.Empty(drain(f, f.Active(ctx, Tenant)))
	f.Len(drain(f, f.Unfinished(ctx)), 1)
	listed, _ := f.list("", 10)
	f.Empty(listed)
	_, err := f.External(ctx, Tenant, "ticket")
	f.ErrorIs(err, store.ErrNotFound)
	f.ErrorIs(f.Create(ctx, Child("b", "a", "a")), store.ErrNotFound)

	f.Make(Root("a"))
	_, err = f.External(ctx, Tenant, "")
	f.ErrorIs(err, store.ErrNotFound)
	_, err = f.Citation(ctx, Key("a"), "image")
	f.ErrorIs(err, store.ErrNotFound)
	f.Drop("a")
	f.Zero(f.Sweep())
	f.Len(drain(f, f.All(ctx)), 1)
}
