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

const progressEvery = 500 * time.Millisecond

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
	defer s.watch(open)()
	if _, err := open.Run(ctx, Load{Turns: 1, Ramp: s.Load.Ramp}); err != nil {
		return Report{}, err
	}
	return open.Run(ctx, s.Load)
}

func (s Sizing) watch(open *Sessions) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for retry.Sleep(ctx, progressEvery) {
			s.Progress(max(open.Turns()-s.Sessions, 0))
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// Prose returns text of a size, with line breaks and quotes to escape as a real prompt has.
func Prose(bytes int) string {
	const line = "Answer briefly, name the \"source\" of each fact, and ask when something is unclear.\n"
	return strings.Repeat(line, bytes/len(line)+1)[:bytes]
}
