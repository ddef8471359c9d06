//go:build linux

package tests

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/store/badger/disk"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// serveOnSmallDisk starts a host on a file system that has so many bytes for it to fill.
func serveOnSmallDisk(t *testing.T, room int, config ...string) *harness.Host {
	h := harness.New(t, config...)
	require.NoError(t, os.Mkdir(h.Dir, 0o700))
	if err := syscall.Mount("tmpfs", h.Dir, "tmpfs", 0, fmt.Sprint("size=", disk.Margin+disk.Ballast+room)); err != nil {
		testenv.Missing(t, "this test needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(h.Dir, syscall.MNT_DETACH)) })
	h.Start()
	return h
}

func requireFull(t *testing.T, err error) {
	t.Helper()
	require.Positive(t, harness.Refused(t, err, http.StatusInsufficientStorage, messages.HostStorageFull).RetryAfter)
}

func TestTheHostFillsItsDisk(t *testing.T) {
	alone(t)
	server := mock.New(t, mock.Options{Forget: true, Handler: func(call *mock.Call) { call.Text("noted") }})
	h := serveOnSmallDisk(t, 16<<20, server.TOML("main", mock.OpenAI))
	kept := h.NewSession()
	acknowledged := map[string]string{}
	for {
		text := noise(400_000)
		view, err := h.Create(t.Context(), messages.CreateRequest{})
		if err == nil {
			_, err = h.Prompt(t.Context(), view.ID, messages.PromptRequest{Content: []messages.Part{harness.Text(text)}})
		}
		if err != nil {
			requireFull(t, err)
			break
		}
		acknowledged[view.ID] = text
	}
	t.Logf("%d messages were acknowledged", len(acknowledged))
	require.NotEmpty(t, acknowledged)

	h.Crash()
	administer(t, h, 0, "verify")
	for id, text := range acknowledged {
		added := harness.Logged[*messages.InboxAdded](h.Session(id))
		require.Len(t, added, 1)
		require.True(t, text == messages.TextOf(added[0].Content), "%s has another text", id)
		require.NoError(t, h.Delete(t.Context(), id))
	}
	h.AwaitMetric("troupe_ready", 1)
	require.Equal(t, "noted", kept.Ask(harness.Text("is there room?")).Text)
}

func TestAnotherProgramFillsTheDisk(t *testing.T) {
	alone(t)
	server := mock.New(t, mock.Options{})
	h := serveOnSmallDisk(t, 64<<20, server.TOML("main", mock.OpenAI))
	s, doomed := h.NewSession(), h.NewSession()
	child, err := h.StartSubagent(t.Context(), doomed.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("help")}})
	require.NoError(t, err)
	server.Next()
	s.Queue("running")
	running := server.Next()
	s.Send(messages.Queue, harness.Text("queued"), harness.Image(mock.PNG(1)))
	before := s.Events()

	filler := fillDisk(t, h)
	running.Reply("there is no room for this")
	h.AwaitMetric("troupe_ready", 0)

	for _, restart := range []func(){h.Crash, func() { h.Stop(); h.Start() }, func() {}} {
		for _, part := range []messages.Part{harness.Text("more"), harness.Image(mock.PNG(2))} {
			_, err = h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{part}})
			requireFull(t, err)
		}
		err = h.Ready(t.Context())
		requireFull(t, err)
		require.Equal(t, before, s.Events())
		require.Len(t, s.View().Inbox, 1)
		image, err := h.Attachment(t.Context(), s.ID, imageID(mock.PNG(1)))
		require.NoError(t, err)
		require.Equal(t, mock.PNG(1), image)
		restart()
	}
	administer(t, h, 0, "backup", filepath.Join(t.TempDir(), "backup"))
	require.NoError(t, h.Delete(t.Context(), child.ID))
	require.NoError(t, h.Delete(t.Context(), doomed.ID))

	require.NoError(t, os.Remove(filler))
	for _, want := range []string{"running", "queued"} {
		call := server.Next()
		require.Contains(t, call.UserTexts()[len(call.UserTexts())-1], want)
		call.Reply("done")
	}
	s.AwaitIdle()
	require.Len(t, harness.Logged[*messages.UserMessage](s), 2)
	administer(t, h, 0, "verify")
}

func TestCancellingAndDeletingAChildWorkOnAFullDisk(t *testing.T) {
	alone(t)
	server := mock.New(t, mock.Options{})
	h := serveOnSmallDisk(t, 64<<20, server.TOML("main", mock.OpenAI))
	s := h.NewSession()
	s.Queue("running")
	running := server.Next()
	running.Text("so far")
	s.Queue("queued")
	var children [2]messages.Session
	var calls [2]*mock.Call
	for i := range children {
		var err error
		children[i], err = h.StartSubagent(t.Context(), s.ID, messages.SubagentRequest{Content: texts("help")})
		require.NoError(t, err)
		calls[i] = server.Next()
	}
	filler := fillDisk(t, h)
	_, err := h.Create(t.Context(), messages.CreateRequest{})
	requireFull(t, err)

	require.NoError(t, h.Delete(t.Context(), children[0].ID))
	calls[0].WaitClosed()
	s.Cancel(messages.CancelRequest{Descendants: true})
	running.WaitClosed()
	calls[1].WaitClosed()
	require.Equal(t, messages.EndAborted, harness.Await[*messages.TurnEnded](h.Session(children[1].ID)).Reason)
	h.Crash()
	require.Equal(t, messages.EndAborted, harness.Logged[*messages.TurnEnded](s)[0].Reason)
	require.Equal(t, 3, server.Count(), "no reply is paid for that could not be kept")

	require.NoError(t, os.Remove(filler))
	require.Contains(t, server.Next().UserTexts(), "queued")
}

// fillDisk takes all the room on the host's disk with one file, and returns its name.
func fillDisk(t *testing.T, h *harness.Host) string {
	filler, err := os.Create(filepath.Join(h.Dir, "filler"))
	require.NoError(t, err)
	var stat syscall.Statfs_t
	require.NoError(t, syscall.Statfs(h.Dir, &stat))
	require.NoError(t, syscall.Fallocate(int(filler.Fd()), 0, 0, int64(stat.Bavail)*stat.Bsize))
	require.NoError(t, filler.Close())
	return filler.Name()
}

func TestOneOfSeveralTenantsCannotFillTheDisk(t *testing.T) {
	alone(t)
	server := mock.New(t, mock.Options{Forget: true, Handler: mock.Chunks(1)})
	h := serveOnSmallDisk(t, 128<<20, server.TOML("main", mock.OpenAI), tenants(t, "flood", "quiet"))
	flood := as(h, "flood")
	source := start(t, flood, noise(4<<20))
	_, err := flood.Ask(t.Context(), source, "done?")
	for err == nil {
		_, err = flood.Fork(t.Context(), source, messages.ForkRequest{})
	}
	harness.Refused(t, err, http.StatusInsufficientStorage, messages.TenantStorageFull)
	require.NoError(t, h.Ready(t.Context()))
	quiet := as(h, "quiet")
	answer, err := quiet.Ask(t.Context(), start(t, quiet), noise(1<<20))
	require.NoError(t, err)
	require.Equal(t, messages.EndCompleted, answer.Reason)
}
