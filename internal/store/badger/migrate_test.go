package badger

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/badger/kv"
	"troupe/internal/store/codec"
	"troupe/internal/store/storetest"
)

// writeFormat1 makes a folder with the records that format 1 had for items.
func writeFormat1(t *testing.T, items iter.Seq[store.Item]) (dir string) {
	dir = t.TempDir()
	s, err := Open(Config{Dir: dir})
	require.NoError(t, err)
	b := &batch{store: s}
	add := func(step func(*kv.Tx) error) { require.NoError(t, b.add(t.Context(), 1, step)) }
	for item := range items {
		switch item := item.(type) {
		case store.Session:
			add(func(tx *kv.Tx) error { return putFormat1Head(tx, item.Head) })
		case store.Answered:
			add(func(tx *kv.Tx) error { putReceipt(tx, item.Receipt, item.Expires); return nil })
		default:
			require.NoError(t, s.loadItem(t.Context(), b, item))
		}
	}
	add(func(tx *kv.Tx) error { tx.Delete(table(formatTable)); return nil })
	require.NoError(t, b.flush(t.Context()))
	require.NoError(t, s.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, formatFile), []byte("1\n"), 0o600))
	return dir
}

func putFormat1Head(tx *kv.Tx, h store.Head) error {
	var slot uint64
	if h.Activity != store.Resting {
		slot = h.Ordinal
		tx.Set(slotKey(h.Key.Tenant, slot), []byte(h.Key.ID))
	}
	w := codec.Writer{}.Text("").Uint(h.Epoch).Uint(h.Seq).Uint(uint64(h.Activity)).Bytes(h.Summary)
	tx.Set(headKey(h.Key), w.Text("").Text("").Time(h.CreatedAt).Uint(h.Ordinal).Uint(slot).Int(0).Int(0))
	return enrol(tx, &head{Head: h})
}

func TestFormat1IsMigratedInPlace(t *testing.T) {
	dir := writeFormat1(t, slices.Values(storetest.OldItems()))
	f := storetest.New(t, in(dir))
	format, err := os.ReadFile(filepath.Join(dir, formatFile))
	f.NoError(err)
	f.Equal("3\n", string(format))
	// A parked session no longer costs a start anything.
	keys, err := read(t.Context(), f.Store.(*Store), func(view *kv.View) (int, error) {
		keys, err := indexedKeys(view, [][]byte{table(activeTable)})
		return len(keys), err
	})
	f.NoError(err)
	f.Equal(1, keys)
	f.Reopen()
	f.HoldsOldItems()
}

const migrantEnv = "TROUPE_TEST_MIGRANT"

// migrant opens a folder, and prints its log and then "open".
func migrant(dir string) {
	if _, err := Open(Config{Dir: dir, Log: zerolog.New(os.Stdout)}); err != nil {
		panic(err)
	}
	fmt.Println("open")
	os.Exit(0)
}

func TestAKillDuringTheMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	sessions := storetest.Scale(200_000, 10)
	dir, random := writeFormat1(t, storetest.OldCrowd(sessions)), rand.New(rand.NewPCG(1, 2))
	kills := 0
	// Each round lets the migration run for longer, so that it ends on any machine.
	for patience, done := 10*time.Millisecond, false; !done; patience += patience / 2 {
		ctx, kill := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), migrantEnv+"="+dir), os.Stderr
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		for lines := bufio.NewScanner(output); lines.Scan(); {
			done = lines.Text() == "open"
			if strings.Contains(lines.Text(), "safe to interrupt") {
				time.AfterFunc(patience+time.Duration(random.Int64N(int64(patience))), kill)
			}
		}
		_ = cmd.Wait() // It was killed, or else it must have opened the folder.
		require.True(t, done || ctx.Err() != nil)
		kill()
		if !done {
			kills++
		}
	}
	require.Positive(t, kills)
	storetest.New(t, in(dir)).HoldsOldCrowd(sessions)
}

func TestMigratingAMillionSessionsShowsProgress(t *testing.T) {
	if !*storetest.Big {
		t.Skip("it runs only with -big")
	}
	const sessions = 1_000_000
	dir := writeFormat1(t, storetest.OldCrowd(sessions))
	var log strings.Builder
	start := time.Now()
	s, err := Open(Config{Dir: dir, Log: zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.InfoLevel)})
	require.NoError(t, err)
	took := time.Since(start)
	require.NoError(t, s.Close())
	t.Log(log.String(), "opening took", took)
	require.Contains(t, log.String(), `"done":`)
	storetest.New(t, in(dir)).HoldsOldCrowd(sessions)
}
