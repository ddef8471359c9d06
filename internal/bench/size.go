package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"troupe/internal/retry"
)

// Sizing is a whole run against a host of its own.
type Sizing struct {
	// Binary is Troupe's. Dir holds the host's temporary folder; "" is the system's place.
	Binary, Dir string
	Sessions    int
	Load        Load
	Model       *Model
	SystemBytes int
	// Progress is called now and then with the turns so far, from one goroutine.
	Progress func(turns int)
}

const progressEvery = 250 * time.Millisecond

// Run starts a host, warms it with a turn on each session, measures the load,
// and leaves nothing behind.
func (s Sizing) Run(ctx context.Context) (Report, error) {
	dir, err := os.MkdirTemp(s.Dir, "troupe-bench-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(dir)
	modelURL, stop, err := Serve(s.Model)
	if err != nil {
		return Report{}, err
	}
	defer stop()
	host, err := StartHost(ctx, s.Binary, dir, modelURL)
	if err != nil {
		return Report{}, err
	}
	defer host.Stop()
	host.System = Prose(s.SystemBytes)
	open, err := OpenSessions(ctx, host, s.Sessions)
	if err != nil {
		return Report{}, fmt.Errorf("opening the sessions: %w", err)
	}
	defer open.Close()
	stopWatching := s.watch(open)
	defer stopWatching()
	if _, err := open.Run(ctx, Load{Turns: 1, Ramp: s.Load.Ramp}); err != nil {
		return Report{}, err
	}
	report, err := open.Run(ctx, s.Load)
	if err != nil {
		return Report{}, err
	}
	report.PrivateMiB = max(report.PrivateMiB, MiB(stopWatching()))
	host.Stop()
	report.DiskPerTurnKB = float64(LogBytes(dir)) / 1000 / float64(open.Turns())
	return report, nil
}

// watch reports progress until stop is called, which returns the most private memory that it saw.
func (s Sizing) watch(open *Sessions) (stop func() uint64) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	var private uint64
	go func() {
		defer close(done)
		for retry.Sleep(ctx, progressEvery) {
			s.Progress(max(open.Turns()-s.Sessions, 0))
			// The run itself reports a host that can't be measured.
			usage, _ := open.target.Usage()
			private = max(private, usage.Private)
		}
	}()
	return func() uint64 {
		cancel()
		<-done
		return private
	}
}

// Prose returns text of a size, with line breaks and quotes to escape as a real prompt has.
func Prose(bytes int) string {
	const line = "Answer briefly, name the \"source\" of each fact, and ask when something is unclear.\n"
	return strings.Repeat(line, bytes/len(line)+1)[:bytes]
}
