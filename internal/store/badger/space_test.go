package badger

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/storetest"
)

// used is the real disk use of a folder, as du counts it.
func used(f *storetest.Fixture, dir string) (total int64) {
	f.NoError(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			total += disk.Used(path)
		}
		return err
	}))
	return total
}

// grow appends about so many bytes to a session, in events of 20 KB.
func grow(f *storetest.Fixture, id string, bytes int) error {
	after := f.HeadOf(id).Seq
	_, err := storetest.Append(f.Store, store.Commit{Key: storetest.Key(id), Epoch: 1, After: after, Events: storetest.Records(after, bytes/20_000, 20_000)})
	return err
}

func TestCollectFreesTheDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := storetest.New(t, in(dir))
	f.Make(storetest.Root("a"))
	image := make([]byte, 2<<20)
	for i := range storetest.Scale(512, 16) {
		id := strconv.Itoa(i)
		f.NoError(f.PutObject(t.Context(), id, image))
		f.Commit(store.Commit{Key: storetest.Key("a"), Epoch: 1, After: 1, Citations: storetest.Cite(id, 1)})
	}
	before := used(f, dir)
	f.Drop("a")
	f.Sweep()
	after := used(f, dir)
	t.Logf("%d MiB before, %d MiB after", before>>20, after>>20)
	if !*storetest.Big {
		before, after = before-disk.Ballast, after-disk.Ballast
	}
	f.Less(after, before/10)
}

func TestDeletedEventsFreeTheDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := storetest.New(t, in(dir))
	sessions := max(storetest.Scale(1000, 25), 20)
	for i := range sessions {
		f.Make(storetest.Root(strconv.Itoa(i)))
	}
	for range 4 {
		for i := range sessions {
			f.NoError(grow(f, strconv.Itoa(i), 250_000))
		}
	}
	log := filepath.Join(dir, logDir)
	before, kept := disk.Used(log), f.LogOf("0")
	for i := range sessions {
		if i%20 != 0 {
			f.Drop(strconv.Itoa(i))
		}
	}
	f.Eventually(func() bool { return disk.Used(log) < before/10 }, 5*time.Minute, 20*time.Millisecond)
	t.Logf("%d MiB before, %d MiB after", before>>20, disk.Used(log)>>20)
	f.Equal(kept, f.LogOf("0"))
	f.Reopen()
	f.Equal(kept, f.LogOf("0"))
	f.ErrorIs(f.Create(t.Context(), storetest.Root("1")), store.ErrNotFound)
}

func TestABackupKeepsWhatIsDeletedUnderIt(t *testing.T) {
	t.Parallel()
	f, s, _ := withoutUpkeep(t)
	f.Make(storetest.Root("a"))
	f.NoError(grow(f, "a", 2*minDead))
	events := 0
	for item, err := range f.Export(t.Context()) {
		f.NoError(err)
		switch item := item.(type) {
		case store.Totals:
			f.Drop("a")
			f.Sweep()
			f.NoError(s.erase(t.Context(), true))
		case store.Events:
			events += len(item.Records)
		}
	}
	f.Equal(1+2*minDead/20_000, events)
}
