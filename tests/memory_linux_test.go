package tests

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var big = flag.Bool("big", false, "also run the tests that move gigabytes")

func needBig(t *testing.T) {
	if !*big {
		t.Skip("it takes a minute or so; run it with -big")
	}
}

// memoryMiB returns a figure of the process's status, such as its peak, "VmHWM".
func memoryMiB(t *testing.T, h *harness.Host, name string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.PID()))
	require.NoError(t, err)
	kib, err := strconv.Atoi(regexp.MustCompile(name + `:\s+(\d+)`).FindStringSubmatch(string(status))[1])
	require.NoError(t, err)
	return kib >> 10
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

// The host's memory limit is the machine's, so the collector gets no help in staying under the cap.
func TestHugeImagesStayUnderAGibibyte(t *testing.T) {
	needBig(t)
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)})
	for name, c := range map[string]struct {
		file   []byte
		images int
	}{"capture": {imagetest.PageCapture(), 9}, "108 MP": {imagetest.Photo108MP(), 1}, "one pixel": {imagetest.OnePixel(), 1}} {
		s := h.NewSession()
		require.Equal(t, messages.EndCompleted, s.Ask(harness.Image(c.file)).Reason, name)
		require.Len(t, harness.Logged[*messages.UserMessage](s)[0].Content, c.images, name)
	}

	s, photo := h.NewSession(), imagetest.Photo48MP()
	start := time.Now()
	refusedImage(t, promptWith(h, s.ID, harness.Image(imagetest.Claim900MP())), messages.ImageTooManyPixels)
	t.Log("900 MP refused in", time.Since(start))
	refusedImage(t, promptWith(h, s.ID, harness.Image(photo[:len(photo)/2])), messages.InvalidImage)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.URL+client.Path(s.ID, "prompt"),
		io.MultiReader(strings.NewReader(`{"content":[{"type":"image","data":"`), io.LimitReader(endless('A'), 300<<20), strings.NewReader(`"}]}`)))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+h.Token)
	response, err := h.HTTP.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)

	var uploads sync.WaitGroup
	part := harness.Image(photo)
	for range 20 {
		uploader := h.NewSession()
		uploads.Go(func() { assert.NoError(t, promptWith(h, uploader.ID, part)) })
	}
	var slowest time.Duration
	for range 200 {
		start := time.Now()
		s.Ask(harness.Text("text goes on"))
		slowest = max(slowest, time.Since(start))
	}
	uploads.Wait()
	peak := memoryMiB(t, h, "VmHWM")
	t.Logf("peak %d MiB; the slowest text turn during the uploads took %v", peak, slowest)
	require.Less(t, peak, 1024)
}

func diskMiB(t *testing.T, dir string) int64 {
	var blocks int64
	require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			blocks += info.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	}))
	return blocks * 512 >> 20
}

func TestDeletingImagesFreesTheDisk(t *testing.T) {
	needBig(t)
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)}, "[attachments]", `collect_after = "1s"`)
	var sessions []*harness.Session
	for n := 0; h.Metric("troupe_attachment_bytes") < 1<<30; n++ {
		sessions = append(sessions, h.NewSession())
		sessions[n].Send(messages.Queue, harness.Image(imagetest.HeavyPNG(n)))
	}
	before := diskMiB(t, h.Dir)
	for _, s := range sessions {
		require.NoError(t, h.Delete(t.Context(), s.ID))
	}
	h.AwaitMetric(objects, 0)
	after := diskMiB(t, h.Dir)
	t.Logf("%d MiB before, %d MiB after", before, after)
	require.Less(t, after*10, before)
}

func TestALongLogAndManyIdleSessionsAreNotLoaded(t *testing.T) {
	needBig(t)
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)}, "context_window = 128000")
	long := h.NewSession()
	// Each message is in the log twice.
	for range 500 {
		long.Ask(harness.Text(strings.Repeat("word ", 20_000)))
	}
	for range 10_000 {
		_, err := h.Create(t.Context(), messages.CreateRequest{})
		require.NoError(t, err)
	}
	h.Stop()
	h.Start()

	listed := 0
	for page := (messages.SessionPage{}); listed == 0 || page.NextCursor != ""; listed += len(page.Sessions) {
		var err error
		page, err = h.List(t.Context(), messages.ListRequest{Cursor: page.NextCursor})
		require.NoError(t, err)
	}
	require.Equal(t, 10_001, listed)
	require.Equal(t, 501, long.Ask(harness.Text("still there?")).Turn)
	private := memoryMiB(t, h, "RssAnon")
	t.Logf("%d MiB of private memory", private)
	require.Less(t, private, 80)
}
