package badger

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe/internal/store"
	"troupe/internal/store/storetest"
	"troupe/metrics"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimEnv); dir != "" {
		victim(dir)
	}
	if dir := os.Getenv(migrantEnv); dir != "" {
		migrant(dir)
	}
	goleak.VerifyTestMain(m)
}

func in(dir string) storetest.Place {
	return func(testing.TB) storetest.Opener {
		return func(m *metrics.Metrics) (store.Store, error) { return Open(Config{Dir: dir, Metrics: m}) }
	}
}

func newFolder(t testing.TB) storetest.Opener { return in(t.TempDir())(t) }

func TestContract(t *testing.T) { storetest.Run(t, newFolder) }

func TestAFolderHasOneHolder(t *testing.T) {
	dir := t.TempDir()
	f := storetest.New(t, in(dir))
	_, err := Open(Config{Dir: dir})
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, dir)
	f.Make(storetest.Root("a"))
}

func TestAnUnknownFormatIsRefusedUntouched(t *testing.T) {
	for text, want := range map[string]string{"4\n": "has format 4 and this version reads up to 3", "": "no version number"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, formatFile), []byte(text), 0o600))
		for range 2 {
			_, err := Open(Config{Dir: dir})
			require.ErrorIs(t, err, ErrFormat)
			require.ErrorContains(t, err, want)
		}
		require.NoDirExists(t, filepath.Join(dir, logDir))
	}
}

func TestANewFolderIsPrivateAndVersioned(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there yet")
	storetest.New(t, in(dir))
	format, err := os.ReadFile(filepath.Join(dir, formatFile))
	require.NoError(t, err)
	require.Equal(t, "3\n", string(format))
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	for _, name := range []string{".", logDir, imagesDir} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o700), info.Mode().Perm(), name)
	}
}

func TestARestartDiscardsStaging(t *testing.T) {
	f := storetest.New(t, newFolder)
	f.Put("image")
	for _, id := range []string{"a", "b"} {
		f.NoError(f.Stage(t.Context(), storetest.Key(id), 0, storetest.Records(0, 2, 40), storetest.Cite("image", 1)))
	}
	f.Reopen()
	f.Equal(1, f.Sweep())
	f.ErrorIs(f.Stage(t.Context(), storetest.Key("a"), 2, nil, nil), store.ErrFenced)
}

func TestTurnsLeaveNoTrailInTheActiveTable(t *testing.T) {
	f := storetest.New(t, newFolder)
	for i := range 20 {
		c := storetest.Root(strconv.Itoa(i))
		c.Activity = store.Unfinished
		f.Make(c)
		f.Commit(storetest.Next(c.Key.ID, 1, 1))
	}
	f.EqualValues(1, f.Store.(*Store).slots[storetest.Tenant].highest)
}

func TestALostFileIsMissingAndCanBePutAgain(t *testing.T) {
	f := storetest.New(t, newFolder)
	f.Put("image")
	c := storetest.Root("a")
	c.Citations = storetest.Cite("image", 1)
	f.Make(c)
	f.NoError(os.Remove(f.Store.(*Store).folder.imagePath("image")))
	f.False(f.Holds("image"))
	f.Contains(f.Dump(), store.Object{ID: "image"})
	f.Put("image")
	f.Zero(f.Sweep())
	f.True(f.Holds("image"))
}

// A store that is closed under an import can't clean up, as if it were killed.
func TestOpenUndoesAnUnfinishedImport(t *testing.T) {
	source, f := storetest.New(t, newFolder), storetest.New(t, newFolder)
	source.Populate()
	source.Commit(store.Commit{Key: storetest.Key("other"), Epoch: 1, After: 1, Events: storetest.Records(1, 3, 1<<20)})
	err := f.Import(t.Context(), func(yield func(store.Item, error) bool) {
		source.Export(t.Context())(yield)
		f.HeadOf("root")
		f.NoError(f.Close())
	})
	f.ErrorIs(err, store.ErrClosed)
	f.Reopen()
	f.Equal([]store.Item{store.Totals{}}, f.Dump())
	f.Empty(imageFiles(f))
	f.NoError(f.Import(t.Context(), source.Export(t.Context())))
}

func imageFiles(f *storetest.Fixture) []string {
	names, err := filepath.Glob(f.Store.(*Store).folder.path(imagesDir, "*", "*"))
	f.NoError(err)
	return names
}
