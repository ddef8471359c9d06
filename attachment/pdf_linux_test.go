package attachment

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

// BenchmarkPDF reports the CPU that the host and a warm decoder spend on a PDF, as a ratio to pdftotext's.
func BenchmarkPDF(b *testing.B) {
	pdftotext := testenv.Program(b, "pdftotext")
	for _, name := range []string{"writer.pdf", "google-doc.pdf", "two-columns.pdf", "book.pdf"} {
		b.Run(name, func(b *testing.B) {
			path := testenv.Sample(b, "files/"+name)
			s, file := start(b, Config{}), readFile(b, path)
			mustAdmit(b, s, file)
			pids := append(decoders(b), "self")
			var ours, theirs time.Duration
			for b.Loop() {
				before := threadTime(b, pids)
				mustAdmit(b, s, file)
				ours += threadTime(b, pids) - before
				command := exec.Command(pdftotext, path, os.DevNull)
				require.NoError(b, command.Run())
				theirs += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
			}
			b.ReportMetric(ours.Seconds()*1000/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-pdftotext")
		})
	}
}

// threadTime adds up the time for which the threads of some processes have run.
func threadTime(b *testing.B, pids []string) (total time.Duration) {
	for _, pid := range pids {
		threads, err := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
		require.NoError(b, err)
		for _, thread := range threads {
			nanoseconds, err := strconv.ParseInt(strings.Fields(string(readFile(b, thread)))[0], 10, 64)
			require.NoError(b, err)
			total += time.Duration(nanoseconds)
		}
	}
	return total
}
