package storetest

import (
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"troupe/internal/store"
)

var objectTests = map[string]func(*Fixture){
	"CitationsKeepAnObject":     citationsKeepAnObject,
	"CollectHonoursTheCutoff":   collectHonoursTheCutoff,
	"PutMendsADamagedCopy":      putMendsADamagedCopy,
	"CollectLooksAgainAtTheEnd": collectLooksAgainAtTheEnd,
	"GaugesAreCurrent":          gaugesAreCurrent,
}

func (f *Fixture) cite(session, image string, delta int) {
	f.T.Helper()
	f.Commit(store.Commit{Key: Key(session), Epoch: 1, After: 1, Citations: Cite(image, delta)})
}

func citationsKeepAnObject(f *Fixture) {
	ctx := f.T.Context()
	f.Put("image")
	f.Make(Root("a"), Root("b"))
	f.cite("a", "image", 2)
	f.cite("b", "image", 1)
	ref, err := f.Citation(ctx, Key("a"), "image")
	f.NoError(err)
	f.Equal(Cite("image", 0)[0].Ref, ref)

	f.cite("a", "image", -1)
	f.cite("b", "image", -1)
	f.cite("b", "image", -1)
	f.cite("b", "never put", -1)
	_, err = f.Citation(ctx, Key("b"), "image")
	f.ErrorIs(err, store.ErrNotFound)
	f.Zero(f.Sweep())
	f.True(f.Holds("image"))

	f.cite("a", "image", -1)
	f.Equal(1, f.Sweep())
	f.False(f.Holds("image"))
	f.Refuse(store.Commit{Key: Key("a"), Epoch: 1, After: 1, Citations: Cite("image", 1)}, store.ErrObjectGone)
	f.Put("image")
	f.cite("a", "image", 1)
}

func collectHonoursTheCutoff(f *Fixture) {
	f.Put("old", "put again", "let go", "deleted early", "deleted late", "kept")
	f.Make(Root("a"), Root("early"), Root("late"))
	f.cite("a", "let go", 1)
	f.cite("early", "deleted early", 1)
	f.cite("late", "deleted late", 1)
	f.Drop("early")
	cutoff := time.Now()
	f.Put("put again", "new")
	f.cite("a", "let go", -1)
	f.Drop("late")
	f.Reopen()

	removed, err := f.Collect(f.T.Context(), cutoff, func(id string) bool { return id == "kept" })
	f.NoError(err)
	f.Equal(2, removed)
	f.False(f.Holds("old"))
	f.False(f.Holds("deleted early"))
	f.Equal(5, f.Sweep())
}

func putMendsADamagedCopy(f *Fixture) {
	f.NoError(f.PutObject(f.T.Context(), "image", []byte("imagE, and more")))
	f.Make(Root("a"))
	f.cite("a", "image", 1)
	f.Put("image")
	f.Zero(f.Sweep())
	f.True(f.Holds("image"))
	f.InDelta(len("image"), testutil.ToFloat64(f.Metrics.AttachmentBytes), 0)
}

// keep runs after Collect has chosen an object and before it removes it.
func collectLooksAgainAtTheEnd(f *Fixture) {
	f.Put("cited", "put")
	f.Make(Root("a"))
	removed, err := f.Collect(f.T.Context(), time.Now(), func(id string) bool {
		if id == "cited" {
			f.cite("a", id, 1)
		} else {
			f.Put(id)
		}
		return false
	})
	f.NoError(err)
	f.Zero(removed)
	f.True(f.Holds("cited"))
	f.True(f.Holds("put"))
}

func gaugesAreCurrent(f *Fixture) {
	check := func(objects, bytes int) {
		f.T.Helper()
		f.InDelta(objects, testutil.ToFloat64(f.Metrics.AttachmentObjects), 0)
		f.InDelta(bytes, testutil.ToFloat64(f.Metrics.AttachmentBytes), 0)
		f.Positive(testutil.ToFloat64(f.Metrics.DiskUsed))
	}
	f.Put("one", "three", "one")
	check(2, 8)
	f.Reopen()
	check(2, 8)
	f.Make(Root("a"))
	f.cite("a", "one", 1)
	f.Sweep()
	check(1, 3)

	families, err := f.Metrics.Registry.Gather()
	f.NoError(err)
	for _, family := range families {
		if name := family.GetName(); name == "troupe_commit_seconds" || name == "troupe_commit_batch_size" {
			f.Positive(family.GetMetric()[0].GetHistogram().GetSampleCount(), name)
		}
	}
}
