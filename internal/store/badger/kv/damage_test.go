package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv/files"
	"troupe/internal/testenv/harm"
)

func key(i int) string { return fmt.Sprintf("key%04d", i) }

// value is large enough for 100 of them to fill several blocks.
func value(i int, word string) []byte {
	return append(fmt.Appendf(nil, "<%s %d>", word, i), bytes.Repeat([]byte("."), 1000)...)
}

func fillWith(t *testing.T, db *DB, word string) {
	for i := range 100 {
		require.NoError(t, set(db, key(i), value(i, word)))
	}
}

// twoTables returns a closed folder in which each key is "old" in one table and "new" in the next.
func twoTables(t *testing.T) string {
	dir := t.TempDir()
	for _, word := range []string{"old", "new"} {
		db := open(t, dir)
		fillWith(t, db, word)
		require.NoError(t, db.Close())
	}
	return dir
}

// killed returns what a kill would leave after 100 commits, and its write-ahead log.
func killed(t *testing.T) (dir, log string) {
	live := t.TempDir()
	fillWith(t, open(t, live), "new")
	dir = harm.Copy(t, live)
	return dir, glob(t, dir, "*"+walExt)[0]
}

// unmark makes a folder like those of the versions that kept no mark.
func unmark(t *testing.T, dir string) {
	require.NoError(t, os.Remove(filepath.Join(dir, files.MarkFile)))
}

func refused(t *testing.T, dir, file string) {
	t.Helper()
	before := harm.Digests(t, dir)
	_, err := Open(dir, zerolog.Nop())
	require.ErrorIs(t, err, store.ErrDamaged)
	require.ErrorContains(t, err, file)
	require.ErrorContains(t, err, "troupe salvage")
	require.Equal(t, before, harm.Digests(t, dir))
}

func inspect(t *testing.T, dir string) *DB {
	before := harm.Digests(t, dir)
	db, err := Inspect(t.Context(), dir, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, db.Close())
		require.NoDirExists(t, db.dir)
		require.Equal(t, before, harm.Digests(t, dir))
	})
	return db
}

// requireOnlyABlockIsLost reads every key, and wants the new value or word of the damage.
func requireOnlyABlockIsLost(t *testing.T, db *DB, file string) {
	t.Helper()
	view := db.View()
	defer view.Release()
	lost := 0
	for i := range 100 {
		got, err := view.Get([]byte(key(i)))
		if err == nil {
			require.Equal(t, value(i, "new"), got)
			continue
		}
		require.ErrorIs(t, err, store.ErrDamaged)
		require.ErrorContains(t, err, file)
		lost++
	}
	require.Positive(t, lost)
	require.Less(t, lost, 20)
	var last error
	for entry, err := range view.Scan([]byte("key"), nil) {
		require.NotContains(t, string(entry.Value), "old")
		last = err
	}
	require.ErrorIs(t, last, store.ErrDamaged)
}

func compacting(db *DB) bool {
	db.inUse.Lock()
	defer db.inUse.Unlock()
	return db.compacting
}

func TestADamagedBlockIsNeitherServedNorCompacted(t *testing.T) {
	dir := twoTables(t)
	file := harm.FlipText(t, dir, "<new 50>")
	before := harm.Digests(t, dir)[filepath.Base(file)]
	db := open(t, dir)
	requireOnlyABlockIsLost(t, db, file)

	// This is more tables than level 0 may hold while Badger compacts.
	for i := range 12 {
		require.NoError(t, set(db, fmt.Sprintf("more%02d", i), make([]byte, memtableBytes)))
	}
	require.ErrorIs(t, db.Drop([][]byte{[]byte("more")}), store.ErrDamaged)
	require.NoError(t, set(db, key(50), []byte("written again")))
	got, err := db.Begin(0).Get([]byte(key(50)))
	require.NoError(t, err)
	require.Equal(t, "written again", string(got))
	require.NoError(t, db.Close())
	require.Equal(t, before, harm.Digests(t, dir)[filepath.Base(file)])
}

func TestDamageUnderAnOpenDatabaseStopsCompaction(t *testing.T) {
	dir := twoTables(t)
	db := open(t, dir)
	view := db.View()
	require.NoError(t, set(db, "later", nil))
	require.True(t, compacting(db))
	file := harm.FlipText(t, dir, "<new 50>")
	requireOnlyABlockIsLost(t, db, file)
	require.Eventually(t, func() bool { return !compacting(db) }, time.Minute, time.Millisecond)
	requireOnlyABlockIsLost(t, db, file)
	_, err := view.Get([]byte("later"))
	require.ErrorIs(t, err, store.ErrNotFound, "a view outlasts the reopening")
	require.NoError(t, set(db, "last", nil))
}

func TestAReadOfTheLastLevelIsCheckedOnlyIfItFindsNothing(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	fillWith(t, db, "old")
	// The view keeps both versions of each key in the table, and some pairs straddle two blocks.
	pinned := db.View()
	defer pinned.Release()
	fillWith(t, db, "new")
	require.NoError(t, db.Drop([][]byte{[]byte("none")}))
	require.NoError(t, db.badger.Flatten(1))
	db.guard.forget()
	_, err := db.Begin(0).Get([]byte(key(50)))
	require.NoError(t, err)
	require.Equal(t, lastLevel, db.guard.list()[0].level)
	require.Empty(t, db.guard.indexes)

	for i := 40; i < 60; i++ {
		file, at := harm.Find(t, dir, fmt.Sprintf("<new %d>", i))
		harm.Flip(t, file, at+100, 6)
		requireOnlyABlockIsLost(t, db, file)
		harm.Flip(t, file, at+100, 6)
	}
}

func TestEveryByteOfABlocksEndIsGuarded(t *testing.T) {
	dir := twoTables(t)
	file, start := harm.Find(t, dir, "<new 30>")
	// Badger trusts the lengths at the end of a block before it looks at the checksum.
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	end := start + int64(bytes.Index(data[start:], []byte("\x00\x00\x00\x06\x00\x00"))) + 4
	db := open(t, dir)
	for at := end - 16; at < end; at++ {
		harm.Flip(t, file, at, 6)
		requireOnlyABlockIsLost(t, db, file)
		harm.Flip(t, file, at, 6)
	}
}

func TestATableThatIsRemovedUnderAnOpenDatabaseEndsWrites(t *testing.T) {
	dir := twoTables(t)
	db := open(t, dir)
	file, _ := harm.Find(t, dir, "<new 50>")
	require.NoError(t, os.Remove(file))
	found, err := db.Check(t.Context())
	require.NoError(t, err)
	require.Equal(t, []*store.Damage{{File: file, Problem: "is missing"}}, found)
	require.ErrorIs(t, set(db, "out of reach", nil), store.ErrDamaged)
}

func TestALargeDatabaseCompactsOnceItHasBeenReadThrough(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	require.NoError(t, set(db, "large", make([]byte, scrubAtOpenBytes)))
	require.NoError(t, db.Close())
	db = open(t, dir)
	require.NoError(t, set(db, "a", []byte("early")))
	require.Eventually(t, func() bool { return compacting(db) }, time.Minute, time.Millisecond)
	require.NoError(t, set(db, "b", []byte("late")))
	require.Len(t, contents(t, db.View()), 3)
}

func TestACompactionThatMeetsDamageLosesNothing(t *testing.T) {
	const victimEnv = "TROUPE_TEST_COMPACT"
	if dir := os.Getenv(victimEnv); dir != "" {
		db := open(t, dir)
		harm.FlipText(t, dir, "<new 50>")
		t.Fatal(db.badger.Flatten(1), db.Flatten())
	}
	dir := twoTables(t)
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimEnv+"="+dir)
	said, err := victim.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(said), "was stopped before it lost anything")
	requireOnlyABlockIsLost(t, open(t, dir), "000002.sst")
}

func TestWhatBadgerWouldDestroyIsRefused(t *testing.T) {
	for name, damage := range map[string]func(*testing.T, string){
		"missing":      func(t *testing.T, path string) { require.NoError(t, os.Remove(path)) },
		"empty":        func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, 0)) },
		"a byte short": func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, harm.Size(t, path)-1)) },
		"flipped":      func(t *testing.T, path string) { harm.Flip(t, path, harm.Size(t, path)-3, 1) },
	} {
		for _, file := range []string{badger.ManifestFilename, "000002.sst"} {
			t.Run(file+" "+name, func(t *testing.T) {
				dir := twoTables(t)
				damage(t, filepath.Join(dir, file))
				refused(t, dir, file)
				unmark(t, dir)
				refused(t, dir, file)
				if got := contents(t, inspect(t, dir).View()); file == badger.ManifestFilename || name == "a byte short" {
					require.Equal(t, string(value(99, "new")), got[key(99)])
				}
			})
		}
	}
}

func TestDamageToTheLogIsRefused(t *testing.T) {
	at := func(t *testing.T, log string, i int) int64 {
		_, offset := harm.Find(t, filepath.Dir(log), fmt.Sprintf("<new %d>", i))
		return offset
	}
	for name, damage := range map[string]func(*testing.T, string){
		"a flip early on":           func(t *testing.T, log string) { harm.Flip(t, log, at(t, log, 5), 0) },
		"a flip in the first":       func(t *testing.T, log string) { harm.Flip(t, log, at(t, log, 0), 0) },
		"a flip in the last commit": func(t *testing.T, log string) { harm.Flip(t, log, at(t, log, 99), 0) },
		"a flip in the last byte": func(t *testing.T, log string) {
			data, err := os.ReadFile(log)
			require.NoError(t, err)
			harm.Flip(t, log, int64(harm.Used(data)-1), 0)
		},
		"a flip in the header": func(t *testing.T, log string) { harm.Flip(t, log, 3, 0) },
		"a lost sector":        func(t *testing.T, log string) { harm.Zero(t, log, at(t, log, 50)/512*512, 512) },
		"cut short":            func(t *testing.T, log string) { require.NoError(t, os.Truncate(log, at(t, log, 99))) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, log := killed(t)
			damage(t, log)
			refused(t, dir, walExt)
			unmark(t, dir)
			refused(t, dir, walExt)
		})
	}
}

func TestOnlyAMarkTellsALostLogFromAFlushedOne(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"emptied": func(log string) error { return os.Truncate(log, 0) },
		"removed": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			dir, log := killed(t)
			require.NoError(t, lose(log))
			refused(t, dir, walExt)

			// Badger closes its value log last, so this is what a kill just before that leaves.
			dir = twoTables(t)
			unmark(t, dir)
			require.NoError(t, os.Truncate(glob(t, dir, "*.vlog")[0], 2<<20))
			log = filepath.Join(dir, filepath.Base(log))
			require.NoError(t, os.WriteFile(log, nil, 0o600))
			require.NoError(t, lose(log))
			var said bytes.Buffer
			db, err := Open(dir, zerolog.New(zerolog.SyncWriter(&said)))
			require.NoError(t, err)
			require.Len(t, contents(t, db.View()), 100)
			require.NoError(t, db.Close())
			require.Contains(t, said.String(), "left no write-ahead log")
		})
	}
}

func TestAnEarlierVersionMayGoOnInAMarkedFolder(t *testing.T) {
	live := twoTables(t)
	earlier, err := badger.OpenManaged(tuned(live, zerolog.Nop(), true))
	require.NoError(t, err)
	defer earlier.Close()
	version := earlier.MaxVersion()
	commit := func(key string) {
		txn := earlier.NewTransactionAt(version, true)
		version++
		require.NoError(t, txn.Set([]byte(key), nil))
		require.NoError(t, txn.CommitAt(version, nil))
	}
	commit("dropped")
	require.NoError(t, earlier.DropPrefix([]byte("dropped")))
	commit("kept")
	require.Len(t, contents(t, open(t, harm.Copy(t, live)).View()), 101)
}

// copyBeforeSync commits a value to a filled store, and copies the store's folder
// when the commit is written and not yet acknowledged.
func copyBeforeSync(t *testing.T, value []byte) (live, copied string) {
	t.Helper()
	live = t.TempDir()
	db := open(t, live)
	fillWith(t, db, "new")
	db.wal.syncFile = func() error {
		copied = harm.Copy(t, live)
		return nil
	}
	require.NoError(t, set(db, "torn", value))
	return live, copied
}

func TestTextInATornWriteIsNotTakenForARecord(t *testing.T) {
	text := []byte("@.\x20\x20\x20" + strings.Repeat("x", 64))
	text = binary.BigEndian.AppendUint32(text, crc32.Checksum(text, crc32.MakeTable(crc32.Castagnoli)))
	_, dir := copyBeforeSync(t, append(text, "<torn>"...))
	log, at := harm.Find(t, dir, "<torn>")
	harm.Zero(t, log, at, 4096)
	require.Len(t, contents(t, open(t, dir).View()), 100)
}

func TestATornLastWriteIsNoDamage(t *testing.T) {
	for name, size := range map[string]int64{"by a kill": 4096, "by a power cut that kept its end": 512} {
		t.Run(name, func(t *testing.T) {
			live, dir := copyBeforeSync(t, append([]byte("<torn>"), bytes.Repeat([]byte("."), 2000)...))
			log, at := harm.Find(t, dir, "<torn>")
			harm.Zero(t, log, (at/512+1)*512, size)
			unmarked := harm.Copy(t, dir)
			unmark(t, unmarked)
			require.Len(t, contents(t, open(t, dir).View()), 100)
			require.Len(t, contents(t, open(t, unmarked).View()), 100)

			// The same bytes are damage once the commit has been acknowledged.
			dir = harm.Copy(t, live)
			harm.Zero(t, filepath.Join(dir, filepath.Base(log)), (at/512+1)*512, size)
			refused(t, dir, walExt)
		})
	}
}

func TestWhatACrashLeavesOfAFlushIsNoDamage(t *testing.T) {
	dir, _ := killed(t)
	flushed := harm.Copy(t, dir)
	require.NoError(t, open(t, flushed).Close())
	table, err := os.ReadFile(filepath.Join(flushed, "000001.sst"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "000001.sst"), table, 0o600))
	manifest, err := os.ReadFile(filepath.Join(dir, badger.ManifestFilename))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, badger.ManifestFilename), append(manifest, 0, 0, 1, 0, 9, 9, 9, 9, 1), 0o600))
	require.Len(t, contents(t, open(t, dir).View()), 100)
}

func TestAnInspectionKeepsEveryIntactRecord(t *testing.T) {
	dir, _ := killed(t)
	harm.FlipText(t, dir, "<new 5>")
	require.Len(t, contents(t, inspect(t, dir).View()), 99)

	dir = twoTables(t)
	harm.FlipText(t, dir, "<new 50>")
	view := inspect(t, dir).View()
	stale := 0
	for i := range 100 {
		got, err := view.Get([]byte(key(i)))
		require.NoError(t, err)
		doubted, err := view.MayBeStale([]byte(key(i)))
		require.NoError(t, err)
		require.True(t, doubted || bytes.Equal(value(i, "new"), got), key(i))
		if doubted {
			stale++
		}
	}
	require.Positive(t, stale)
	require.Less(t, stale, 20)
}
