//go:build unix

package attachment

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/internal/testenv"
	"troupe/messages"
)

// BenchmarkAdmit reports the process's CPU time from base64 to a reference, and
// its ratio to one pass of sharp. The two take turns, so they meet the same load.
func BenchmarkAdmit(b *testing.B) {
	for _, name := range []string{
		"jpeg-phone-12mp-gps-orientation-6.jpg", "png-screenshot-editor-alpha-icc.png", "png-screenshot-terminal-icc.png",
		"jpeg-display-p3.jpg", "png-clean-small.png", "webp-lossy.webp",
	} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(testenv.Sample(b, "images"), name)
			admit, pass := timeAdmission(b, imagetest.Upload(name, readFile(b, path))), timeSharp(b, path)
			var ours, theirs float64
			for b.Loop() {
				ours += admit()
				b.StopTimer()
				theirs += pass()
				b.StartTimer()
			}
			b.ReportMetric(ours/float64(b.N), "cpu-ms/op")
			b.ReportMetric(theirs/float64(b.N), "sharp-ms/op")
			b.ReportMetric(ours/theirs, "x-sharp")
		})
	}
}

func BenchmarkAdmitBatchOf20(b *testing.B) {
	var uploads []messages.Upload
	for i := range 20 {
		uploads = append(uploads, imagetest.Upload("", imagetest.PNG(imagetest.Page(640, 480+i))))
	}
	admit, total := timeAdmission(b, uploads...), 0.0
	for b.Loop() {
		total += admit()
	}
	b.ReportMetric(total/float64(b.N), "cpu-ms/op")
}

func BenchmarkRefuseClaimOf900MP(b *testing.B) {
	s, uploads := start(b, Config{}), []messages.Upload{imagetest.Upload("", imagetest.Claim900MP())}
	for b.Loop() {
		_, err := s.AdmitEncodedImages(b.Context(), uploads)
		require.Equal(b, messages.ImageTooManyPixels, messages.ReasonOf(err))
	}
}

func BenchmarkReadImage(b *testing.B) {
	s := start(b, Config{})
	refs, err := s.SaveImage(b.Context(), File{Data: imagetest.Photo(1500, 1000)})
	require.NoError(b, err)
	b.SetBytes(int64(refs[0].Bytes))
	for b.Loop() {
		_, err := s.ReadImage(b.Context(), refs[0])
		require.NoError(b, err)
	}
}

// timeAdmission returns a function that admits a message, and returns the CPU milliseconds that it took.
func timeAdmission(b *testing.B, uploads ...messages.Upload) func() float64 {
	s := start(b, Config{})
	cpu := func() float64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	return func() float64 {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		before := cpu()
		_, err := s.AdmitEncodedImages(ctx, uploads)
		require.NoError(b, err)
		return cpu() - before
	}
}

// timeSharp is timeAdmission for a sharp that has warmed up.
func timeSharp(b *testing.B, path string) func() float64 {
	cmd := sharp(b, "time", path)
	in, err := cmd.StdinPipe()
	require.NoError(b, err)
	out, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		require.NoError(b, in.Close())
		require.NoError(b, cmd.Wait())
	})
	run := func(passes int) (ms float64) {
		fmt.Fprintln(in, passes)
		_, err := fmt.Fscanln(out, &ms)
		require.NoError(b, err)
		return ms
	}
	run(2)
	return func() float64 { return run(1) }
}
