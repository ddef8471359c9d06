package integrity_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"troupe"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// A kill leaves the page cache, so only these tests notice a missing sync. They run alone:
// a process that another test was starting would keep the disk from being unmounted.

func TestAPowerCutLosesNothingThatWasAcknowledged(t *testing.T) {
	h, server := prepare(t)
	disk := mountDisk(t, h)
	var all []acknowledged
	// The later rounds start on what the earlier left, and the last fills a write-ahead log.
	for round, textBytes := range []int{10, 2000, 100_000} {
		h.Start()
		all = append(all, sendUntilCut(t, h, disk, round, textBytes)...)
		run(t, h, 0, "verify")
		require.Empty(t, missing(t, h.Dir, server, all))
	}
	t.Logf("%d acknowledged messages through 3 power cuts", len(all))
}

func TestAPowerCutLosesMessagesWithoutSyncs(t *testing.T) {
	h, server := prepare(t)
	disk := mountDisk(t, h)
	// The folder itself is made with syncs, so that only the messages lack them.
	h.Start()
	h.Stop()
	disableSyncs(t)
	h.Start()
	all := sendUntilCut(t, h, disk, 0, 10)
	lost := missing(t, h.Dir, server, all)
	require.NotEmpty(t, lost)
	t.Logf("%d of %d acknowledged messages were lost, the first as %s", len(lost), len(all), lost[0])
}

// disableSyncs has the kernel answer every sync with success and do nothing, for this
// goroutine's thread and the processes that it starts. The thread ends with the test.
func disableSyncs(t *testing.T) {
	runtime.LockOSThread()
	syncs := []uint32{unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_MSYNC}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for i, call := range syncs {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jt: uint8(len(syncs) - i)})
	}
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		testenv.Missing(t, "this test needs seccomp filters: %v", errno)
	}
}

type acknowledged struct {
	session, text string
	image         []byte
}

// sendUntilCut cuts the power while messages are under way.
func sendUntilCut(t *testing.T, h *harness.Host, disk loopDisk, round, textBytes int) (all []acknowledged) {
	const senders, cutAfter = 8, 120
	acks := make(chan acknowledged)
	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for n := 1000 * (senders*round + sender); ; n++ {
				view, err := h.Create(t.Context(), messages.CreateRequest{})
				sent := acknowledged{session: view.ID, text: filler(n, textBytes)}
				content := []messages.Part{harness.Text(sent.text)}
				if n%3 == 0 {
					sent.image = mock.PNG(n)
					content = append(content, harness.Image(sent.image))
				}
				if err == nil {
					_, err = h.Prompt(t.Context(), view.ID, messages.PromptRequest{Content: content})
				}
				if err != nil {
					return
				}
				acks <- sent
			}
		})
	}
	go func() {
		wg.Wait()
		close(acks)
	}()
	for sent := range acks {
		all = append(all, sent)
		if len(all) == cutAfter {
			h.Kill()
			disk.cutPower()
		}
	}
	require.GreaterOrEqual(t, len(all), cutAfter, "the host refused messages before the cut")
	return all
}

// missing says what is wrong with each acknowledged message that the folder lacks.
func missing(t *testing.T, dir string, server *mock.Server, all []acknowledged) (lost []string) {
	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{server.Model("main", mock.OpenAI)}})
	if err != nil {
		require.ErrorIs(t, err, troupe.ErrDamaged)
		return slices.Repeat([]string{err.Error()}, len(all))
	}
	defer func() { require.NoError(t, host.Close(t.Context())) }()
	for _, sent := range all {
		records, _, err := host.Events(t.Context(), sent.session, messages.EventsRequest{})
		if err == nil && !slices.ContainsFunc(records, func(r messages.Record) bool { return strings.Contains(string(r.JSON), sent.text) }) {
			err = fmt.Errorf("%s lacks its message", sent.session)
		}
		if err == nil && sent.image != nil {
			_, _, err = host.Attachment(t.Context(), sent.session, messages.AttachmentID(sent.image))
		}
		if err != nil {
			lost = append(lost, err.Error())
		}
	}
	return lost
}

// loopDisk is ext4 in a file of the test's own, mounted on a host's data folder.
type loopDisk struct {
	t         *testing.T
	file, dir string
}

func mountDisk(t *testing.T, h *harness.Host) loopDisk {
	d := loopDisk{t: t, file: filepath.Join(t.TempDir(), "disk"), dir: h.Dir}
	require.NoError(t, os.Mkdir(d.dir, 0o700))
	said, err := exec.CommandContext(t.Context(), testenv.Program(t, "mkfs.ext4"), "-q", "-b", "4096", d.file, "512M").CombinedOutput()
	require.NoError(t, err, "%s", said)
	if err := d.mount(); err != nil {
		testenv.Missing(t, "this test needs the right to mount a loop device: %v", err)
	}
	t.Cleanup(func() {
		h.Kill()
		require.NoError(t, unix.Unmount(d.dir, unix.MNT_DETACH))
	})
	return d
}

// mount puts off ext4's own commits, which would save what the host had not synced.
func (d loopDisk) mount() error {
	said, err := exec.CommandContext(d.t.Context(), testenv.Program(d.t, "mount"), "-t", "ext4", "-o", "loop,commit=600", d.file, d.dir).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

// cutPower stops the file system without writing its journal or its cache, and mounts it again.
func (d loopDisk) cutPower() {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH
	fd, err := unix.Open(d.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	require.NoError(d.t, err)
	// On any other file system this would stop the machine's own disk.
	d.requireOwn(fd)
	require.NoError(d.t, unix.IoctlSetPointerInt(fd, shutdown, noLogFlush))
	require.NoError(d.t, unix.Close(fd))
	require.NoError(d.t, unix.Unmount(d.dir, 0))
	require.NoError(d.t, d.mount())
}

// requireOwn requires the device under fd to be a loop device on the test's file.
func (d loopDisk) requireOwn(fd int) {
	var stat unix.Stat_t
	require.NoError(d.t, unix.Fstat(fd, &stat))
	backing, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/loop/backing_file", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	require.NoError(d.t, err)
	own, err := filepath.EvalSymlinks(d.file)
	require.NoError(d.t, err)
	require.Equal(d.t, own, strings.TrimSpace(string(backing)))
}
