package storetest

import "troupe/internal/store"

var forkTests = map[string]func(*Fixture){
	"AForkIsUnseenUntilCreated": aForkIsUnseenUntilCreated,
	"StagingStartsOver":         stagingStartsOver,
	"StageRefuses":              stageRefuses,
	"DeleteDiscardsStaging":     deleteDiscardsStaging,
}

func (f *Fixture) stage(id string, after uint64, n int, citations []store.Citation) error {
	return f.Stage(f.T.Context(), Key(id), after, Records(after, n, 40), citations)
}

func published(id string, after uint64) store.Creation {
	c := Root(id)
	c.Commit = Next(id, after, 1)
	return c
}

func aForkIsUnseenUntilCreated(f *Fixture) {
	ctx := f.T.Context()
	f.Put("image")
	f.NoError(f.stage("fork", 0, 3, Cite("image", 1)))
	f.NoError(f.stage("fork", 3, 3, Cite("image", 1)))
	f.Absent("fork")
	f.Empty(f.LogOf("fork"))
	f.Empty(drain(f, f.All(ctx)))
	f.Refuse(Next("fork", 6, 1), store.ErrNotFound)
	_, err := f.Citation(ctx, Key("fork"), "image")
	f.ErrorIs(err, store.ErrNotFound)
	f.Zero(f.Sweep())

	f.Make(published("fork", 6))
	f.Reopen()
	f.Equal(Records(0, 7, 40), f.LogOf("fork"))
	once := Next("fork", 7, 0)
	once.Citations = Cite("image", -1)
	f.Commit(once)
	f.Zero(f.Sweep())
	f.Commit(once)
	f.Equal(1, f.Sweep())
}

func stagingStartsOver(f *Fixture) {
	f.Put("first", "second", "third")
	f.NoError(f.Stage(f.T.Context(), Key("fork"), 0, Records(0, 9, 7), Cite("first", 1)))
	f.NoError(f.stage("fork", 0, 2, Cite("second", 1)))
	f.Make(published("fork", 2))
	f.Commit(Next("fork", 3, 10))
	f.Equal(Records(0, 13, 40), f.LogOf("fork"))

	f.NoError(f.stage("plain", 0, 5, Cite("third", 1)))
	f.Make(Root("plain"))
	f.Equal(Records(0, 1, 40), f.LogOf("plain"))
	f.Equal(2, f.Sweep())
	f.True(f.Holds("second"))
}

func stageRefuses(f *Fixture) {
	f.Make(Root("live"), Root("gone"))
	f.Drop("gone")
	f.ErrorIs(f.stage("live", 0, 1, nil), store.ErrExists)
	f.ErrorIs(f.stage("gone", 0, 1, nil), store.ErrNotFound)
	f.ErrorIs(f.stage("fork", 2, 1, nil), store.ErrFenced)
	f.NoError(f.stage("fork", 0, 2, nil))
	f.ErrorIs(f.stage("fork", 0, 1, Cite("never put", 1)), store.ErrObjectGone)
	f.ErrorIs(f.stage("fork", 1, 1, nil), store.ErrFenced)
	f.ErrorIs(f.Create(f.T.Context(), published("fork", 1)), store.ErrFenced)
	f.Make(published("fork", 2))
	f.Equal(Records(0, 3, 40), f.LogOf("fork"))
}

func deleteDiscardsStaging(f *Fixture) {
	f.Put("image")
	f.NoError(f.stage("fork", 0, 2, Cite("image", 1)))
	_, err := f.Delete(f.T.Context(), Key("fork"))
	f.ErrorIs(err, store.ErrNotFound)
	f.Equal(1, f.Sweep())
	f.ErrorIs(f.Create(f.T.Context(), published("fork", 2)), store.ErrFenced)
	f.Make(Root("fork"))
}
