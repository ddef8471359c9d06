package attachment

import (
	"flag"
	"image"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"sync"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/messages"
)

var big = flag.Bool("big", false, "admit the largest images, which takes minutes")

func TestTheProcessStaysUnder1GiB(t *testing.T) {
	if !*big {
		t.Skip("this test takes minutes: pass -big")
	}
	converted := func(format, options string) func() []byte {
		return func() []byte {
			path := filepath.Join(t.TempDir(), "photo.jpg")
			require.NoError(t, os.WriteFile(path, imagetest.Photo48MP(), 0o600))
			file, err := sharp(t, "convert", path, format, options).Output()
			require.NoError(t, err)
			return file
		}
	}
	for _, c := range []struct {
		name    string
		clients int
		file    func() []byte
	}{
		{"108 MP", 1, imagetest.Photo108MP},
		{"48 MP from twenty", 20, imagetest.Photo48MP},
		{"48 MP progressive from twenty", 20, converted("jpeg", `{"progressive": true, "quality": 90}`)},
		{"64 MP of 16 bits from three", 3, func() []byte { return imagetest.PNG(image.NewNRGBA64(image.Rect(0, 0, 8000, 8000))) }},
		{"128 MP page from three", 3, func() []byte { return imagetest.PNG(imagetest.Page(4000, 32000)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, file := start(t, Config{}), c.file()
			// Each client has its own upload. Encoding it leaves as much again in garbage, which is not the host's.
			uploads := make([]messages.Upload, c.clients)
			for i := range uploads {
				uploads[i] = imagetest.Upload("", file)
			}
			debug.FreeOSMemory()
			require.NoError(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // forget the peak so far
			var clients sync.WaitGroup
			for _, upload := range uploads {
				clients.Go(func() {
					_, err := s.AdmitEncodedImages(t.Context(), []messages.Upload{upload})
					assert.NoError(t, err)
				})
			}
			clients.Wait()
			peak := peakKiB(t, "self")
			for _, decoder := range decoders(t) {
				peak += peakKiB(t, decoder)
			}
			t.Logf("a file of %.1f MB; the peaks of the process and its decoder add up to %d MiB", float64(len(file))/1e6, peak>>10)
			assert.Less(t, peak, 1<<20)
		})
	}
}

func peakKiB(t *testing.T, pid string) int {
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(readFile(t, "/proc", pid, "status"))[1]))
	require.NoError(t, err)
	return peak
}

// decoders returns the ids of the process's children.
func decoders(t testing.TB) (pids []string) {
	self, err := process.NewProcess(int32(os.Getpid()))
	require.NoError(t, err)
	children, err := self.Children()
	require.NoError(t, err)
	for _, child := range children {
		pids = append(pids, strconv.Itoa(int(child.Pid)))
	}
	return pids
}
