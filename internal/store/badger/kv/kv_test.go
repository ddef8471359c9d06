package kv

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/internal/store"
)

func open(t testing.TB, dir string) *DB {
	db, err := Open(dir, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func set(db *DB, key string, value []byte) error {
	tx := db.Begin(1)
	tx.Set([]byte(key), value)
	return db.Commit(tx)
}

func contents(t require.TestingT, view *View) map[string]string {
	defer view.Release()
	found := map[string]string{}
	for entry, err := range view.Scan(nil, nil) {
		require.NoError(t, err)
		found[string(entry.Key)] = string(entry.Value)
	}
	return found
}

func glob(t *testing.T, dir, pattern string) []string {
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	return names
}

func TestNoViewSeesACommitBeforeItsSync(t *testing.T) {
	db := open(t, t.TempDir())
	syncs := 0
	db.wal.syncFile = func() error {
		syncs++
		require.Empty(t, contents(t, db.View()))
		return nil
	}
	require.NoError(t, set(db, "a", make([]byte, 3<<20)))
	require.Greater(t, syncs, 1)
	require.Len(t, contents(t, db.View())["a"], 3<<20)
}

func TestAFailedSyncEndsAllWrites(t *testing.T) {
	db := open(t, t.TempDir())
	require.NoError(t, set(db, "a", []byte("good")))
	failure := errors.New("input/output error")
	db.wal.syncFile = func() error { return failure }
	require.ErrorIs(t, set(db, "a", []byte("doubtful")), failure)

	db.wal.syncFile = db.wal.file.sync
	require.ErrorIs(t, set(db, "b", nil), failure)
	require.ErrorIs(t, db.Err(), failure)
	require.Equal(t, map[string]string{"a": "good"}, contents(t, db.View()))
}

func TestEachNewLogHasItsNameSynced(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	named := glob(t, dir, "*"+walExt)
	db.wal.syncDir = func(string) error {
		named = glob(t, dir, "*"+walExt)
		return nil
	}
	written := map[string]bool{}
	db.wal.syncFile = func() error {
		newest := slices.Max(glob(t, dir, "*"+walExt))
		require.Contains(t, named, newest)
		written[newest] = true
		return nil
	}
	require.NoError(t, set(db, "a", make([]byte, memtableBytes*3/2)))
	require.NoError(t, db.Drop([][]byte{[]byte("a")}))
	require.NoError(t, set(db, "b", make([]byte, memtableBytes*3/2)))
	require.Len(t, written, 4)
}

func TestNothingGoesToTheValueLog(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	for _, size := range []int{chunkBytes, chunkBytes + 1, 5 << 20} {
		require.NoError(t, set(db, fmt.Sprintf("%08d", size), make([]byte, size)))
	}
	require.NoError(t, db.Close())
	logs := glob(t, dir, "*.vlog")
	require.Len(t, logs, 1)
	info, err := os.Stat(logs[0])
	require.NoError(t, err)
	require.Less(t, info.Size(), int64(100))
}

func TestAnOpenDatabaseIsSmall(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	open(t, t.TempDir())
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(14<<20))
}

func TestEmptyLogsDoNotStopOpen(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	require.NoError(t, set(db, "a", []byte("kept")))
	require.NoError(t, db.Close())
	for _, name := range []string{"00007.mem", "000007.vlog", "000099.sst"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	require.Equal(t, map[string]string{"a": "kept"}, contents(t, open(t, dir).View()))
}

func TestACommitThatIsCutShortIsTakenBack(t *testing.T) {
	before := map[string]string{"changed": "old", "deleted": "old", "large": string(bytes.Repeat([]byte("old"), 1<<20))}
	for _, cutAt := range []int{1, 3, 12} {
		dir := t.TempDir()
		db := open(t, dir)
		for key, value := range before {
			require.NoError(t, set(db, key, []byte(value)))
		}
		syncs := 0
		db.wal.syncFile = func() error {
			if syncs++; syncs == cutAt {
				return errors.New("the power is cut")
			}
			return nil
		}
		tx := db.Begin(0)
		tx.Set([]byte("changed"), []byte("new"))
		tx.Set([]byte("added"), []byte("new"))
		tx.Delete([]byte("deleted"))
		tx.Set([]byte("large"), make([]byte, 16<<20))
		require.Error(t, db.Commit(tx))
		require.NoError(t, db.Close())

		for range 2 {
			db = open(t, dir)
			require.True(t, maps.Equal(before, contents(t, db.View())), "cut at sync %d", cutAt)
			require.NoError(t, db.Close())
		}
	}
}

func TestManySmallWritesFitOneCommit(t *testing.T) {
	db := open(t, t.TempDir())
	tx := db.Begin(0)
	for i := range 30_000 {
		tx.Set(fmt.Appendf(nil, "%05d", i), nil)
	}
	require.NoError(t, db.Commit(tx))
	require.Len(t, contents(t, db.View()), 30_000)
}

// The copy is what a kill would leave, and has to be replayed from the log.
func TestALogOfManySyncsReplays(t *testing.T) {
	dir, left := t.TempDir(), t.TempDir()
	db := open(t, dir)
	want := map[string]string{}
	for i := range 300 {
		key := fmt.Sprintf("%03d", i)
		want[key] = key
		require.NoError(t, set(db, key, []byte(key)))
	}
	require.NoError(t, os.CopyFS(left, os.DirFS(dir)))
	require.Equal(t, want, contents(t, open(t, left).View()))
}

func TestAViewOutlastsCompaction(t *testing.T) {
	db := open(t, t.TempDir())
	require.NoError(t, set(db, "a", []byte("old")))
	view := db.View()
	require.NoError(t, set(db, "a", []byte("new")))
	require.NoError(t, db.Drop([][]byte{[]byte("other")}))
	require.Equal(t, map[string]string{"a": "old"}, contents(t, view))
}

// Badger's own remarks quote keys, so they stay out of the log at every level.
func TestBadgerIsSilentEvenAtDebug(t *testing.T) {
	var log bytes.Buffer
	db, err := Open(t.TempDir(), zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.DebugLevel))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	require.Empty(t, log.String())
}

func TestMembersBehaveAsAMap(t *testing.T) {
	db := open(t, t.TempDir())
	db.wal.syncFile = func() error { return nil }
	model := map[string]string{}
	refused := errors.New("refused")
	rapid.Check(t, func(t *rapid.T) {
		tx := db.Begin(0)
		for range rapid.IntRange(1, 4).Draw(t, "members") {
			draft := maps.Clone(model)
			err := tx.Member(func(tx *Tx) error {
				for range rapid.IntRange(0, 5).Draw(t, "steps") {
					step(t, tx, draft)
				}
				return rapid.SampledFrom([]error{nil, refused}).Draw(t, "outcome")
			})
			if err == nil {
				model = draft
			}
		}
		require.NoError(t, db.Commit(tx))
		require.Equal(t, model, contents(t, db.View()))
	})
}

func step(t *rapid.T, tx *Tx, model map[string]string) {
	key, value := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), rapid.String().Draw(t, "value")
	got, err := tx.Get([]byte(key))
	want, present := model[key]
	require.Equal(t, !present, errors.Is(err, store.ErrNotFound))
	require.Equal(t, want, string(got))

	model[key] = value
	switch rapid.IntRange(0, 2).Draw(t, "kind") {
	case 0:
		tx.Set([]byte(key), []byte(value))
	case 1:
		tx.SetHot([]byte(key), []byte(value))
	default:
		tx.Delete([]byte(key))
		delete(model, key)
	}
}

func TestAScanWaitsForEarlierMembers(t *testing.T) {
	tx := open(t, t.TempDir()).Begin(0)
	require.NoError(t, tx.Member(func(tx *Tx) error { tx.Set([]byte("a"), nil); return nil }))
	var failures []error
	for _, err := range tx.Scan(nil, nil) {
		failures = append(failures, err)
	}
	require.Equal(t, []error{ErrCommitFirst}, failures)
}

func TestRecentIsBoundedAndNeverStale(t *testing.T) {
	var r recent
	key := func(i int) []byte { return fmt.Append(nil, i) }
	for i := range 10_000 {
		r.note(write{Entry: Entry{Key: key(i), Value: make([]byte, 1000)}, hot: true})
	}
	require.Less(t, len(r.young)+len(r.old), 2*recentBytes/1000)
	for i := range 10_000 {
		r.note(write{Entry: Entry{Key: key(i)}, deleted: true})
		_, found := r.get(key(i))
		require.False(t, found)
	}
}
