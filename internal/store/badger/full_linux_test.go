package badger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/badger/disk"
	"troupe/internal/store/storetest"
	"troupe/internal/testenv"
)

// smallDisk mounts a file system that has so many bytes for the store to fill.
func smallDisk(t *testing.T, room int) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", disk.Margin+disk.Ballast+room)); err != nil {
		testenv.Missing(t, "this test needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// fill takes every free byte, as another program might.
func fill(t *testing.T, dir string) (path string) {
	file, err := os.CreateTemp(dir, "")
	require.NoError(t, err)
	defer file.Close()
	var stat syscall.Statfs_t
	require.NoError(t, syscall.Statfs(dir, &stat))
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Fallocate(int(file.Fd()), 0, 0, int64(stat.Bavail*uint64(stat.Bsize)))
	}
	require.NoError(t, err)
	return file.Name()
}

func awaitRoom(f *storetest.Fixture) {
	f.Eventually(func() bool { return f.Writable() == nil }, time.Minute, 10*time.Millisecond)
}

func TestADiskThatTheStoreFills(t *testing.T) {
	t.Parallel()
	room := max(storetest.Scale(1000, 20), 40) << 20
	f := storetest.New(t, in(filepath.Join(smallDisk(t, room), "data")))
	f.Make(storetest.Root("kept"))
	for i := range 8 {
		f.Make(storetest.Root(strconv.Itoa(i)))
	}
	var err error
	for i := 0; err == nil; i++ {
		err = grow(f, strconv.Itoa(i%8), 200_000)
	}
	f.ErrorIs(err, store.ErrFull)
	f.ErrorIs(f.PutObject(t.Context(), "image", make([]byte, store.MaxValue)), store.ErrFull)
	f.Empty(imageFiles(f))
	seq := f.HeadOf("0").Seq
	f.Reopen()
	f.Len(f.LogOf("0"), int(seq))

	for i := range 8 {
		f.Drop(strconv.Itoa(i))
	}
	f.Eventually(func() bool { return testutil.ToFloat64(f.Metrics.DiskFree) > float64(disk.Margin+room*3/4) }, time.Minute, 10*time.Millisecond)
	f.NoError(grow(f, "kept", 16<<20))
}

func TestADiskThatAnotherProgramFills(t *testing.T) {
	t.Parallel()
	mount := smallDisk(t, 64<<20)
	dir := filepath.Join(mount, "data")
	f := storetest.New(t, in(dir))
	f.Put("image")
	c := storetest.Root("a")
	c.Citations = storetest.Cite("image", 1)
	f.Make(c, storetest.Root("kept"))
	f.NoError(grow(f, "a", 6<<20))
	want := f.LogOf("a")

	filler := fill(t, mount)
	f.Refuse(storetest.Next("kept", 1, 1), store.ErrFull)
	f.ErrorIs(f.Create(t.Context(), storetest.Root("b")), store.ErrFull)
	f.ErrorIs(f.PutObject(t.Context(), "other", []byte("other")), store.ErrFull)
	f.ErrorIs(f.Writable(), store.ErrFull)
	f.Reopen()
	f.ErrorIs(f.Writable(), store.ErrFull)
	f.Equal(want, f.LogOf("a"))
	f.True(f.Holds("image"))
	f.Drop("a")
	f.Equal(1, f.Sweep())
	f.NoError(f.Close())

	// With the ballast's space gone too, Open refuses where Badger would crash.
	rest := fill(t, mount)
	_, err := Open(Config{Dir: dir})
	f.ErrorIs(err, store.ErrFull)
	f.NoError(os.Remove(rest))
	f.Reopen()

	f.NoError(os.Remove(filler))
	awaitRoom(f)
	f.Commit(storetest.Next("kept", 1, 1))
	f.GreaterOrEqual(disk.Used(dir), int64(disk.Ballast))
}

// The victim dies of its first refused write, or of a SIGBUS in the middle of one.
func TestAHostThatAFullDiskKillsStartsAgain(t *testing.T) {
	t.Parallel()
	mount := smallDisk(t, 300<<20)
	dir := filepath.Join(mount, "data")
	acknowledged := map[string]uint64{}
	runVictim(t, dir, 60, acknowledged, func(victim *os.Process) {
		require.NoError(t, victim.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(victim.Pid, nil, syscall.WUNTRACED, nil)
		require.NoError(t, err)
		fill(t, mount)
		require.NoError(t, victim.Signal(syscall.SIGCONT))
	})
	f := storetest.New(t, in(dir))
	f.ErrorIs(f.Writable(), store.ErrFull)
	for id, seq := range acknowledged {
		f.GreaterOrEqual(uint64(len(f.LogOf(id))), seq)
		f.Drop(id)
	}
}

func TestWritingAndDeletingByTurnsDoesNotFillTheDisk(t *testing.T) {
	t.Parallel()
	f := storetest.New(t, in(filepath.Join(smallDisk(t, 64<<20), "data")))
	s := stopUpkeep(f)
	for i := range 20 {
		id := strconv.Itoa(i)
		f.Make(storetest.Root(id))
		f.NoError(grow(f, id, 4<<20))
		f.Drop(id)
		f.NoError(s.purge(t.Context()))
		// Each turn of the loop is a tick of a busy host, far from its deadline.
		f.NoError(s.erase(t.Context(), false))
		f.NoError(s.Writable())
	}
}

func TestAForkThatFillsTheDiskCanBeDiscarded(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t, 64<<20)
	f := storetest.New(t, in(filepath.Join(dir, "data")))
	s, fork := stopUpkeep(f), storetest.Key("fork")
	var err error
	for after := uint64(0); err == nil; after += 50 {
		err = f.Stage(t.Context(), fork, after, storetest.Records(after, 50, 20_000), nil)
	}
	f.ErrorIs(err, store.ErrFull)
	f.NoError(f.Stage(t.Context(), fork, 0, nil, nil))
	f.NoError(s.erase(t.Context(), true))
	f.NoError(f.Stage(t.Context(), storetest.Key("next"), 0, storetest.Records(0, 50, 20_000), nil))
	f.Less(disk.Used(filepath.Join(dir, "data", logDir)), int64(8<<20))
}
