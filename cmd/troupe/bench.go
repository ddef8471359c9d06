package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"troupe/internal/bench"
	"troupe/messages"
)

// benchGrace is how long a run may overstay before the host counts as stuck.
const benchGrace = 2 * time.Minute

type benchCommand struct {
	Sessions    int           `help:"Sessions that are busy at once, each with a subscriber (default: ${default})." default:"256" placeholder:"N"`
	Turns       int           `help:"Turns on each session (default: ${default})." default:"100" placeholder:"N"`
	Duration    time.Duration `help:"Start no turn after this long (default: ${default})." default:"30s" placeholder:"TIME"`
	Ramp        time.Duration `help:"Spread the sessions' first turns over this long." placeholder:"TIME"`
	Chunks      int           `help:"Chunks in each reply of the mock model (default: ${default})." default:"32" placeholder:"N"`
	Pace        time.Duration `help:"The model's wait before each chunk, such as 20ms." placeholder:"TIME"`
	SystemBytes int           `help:"The size of each session's system prompt." placeholder:"N"`
	Data        string        `help:"A folder on the disk to measure. The host's data goes in a temporary folder there." type:"existingdir" placeholder:"DIR"`
	JSON        bool          `help:"Print the report as JSON."`
}

func (c *benchCommand) Validate() error {
	switch {
	case c.Sessions < 1 || c.Turns < 1 || c.Chunks < 1 || c.Duration <= 0:
		return errors.New("--sessions, --turns, --chunks and --duration must be above 0")
	case c.Pace < 0 || c.Ramp < 0 || c.SystemBytes < 0:
		return errors.New("--pace, --ramp and --system-bytes can't be negative")
	case c.Chunks > 100_000 || c.SystemBytes > 1<<20:
		return errors.New("--chunks can be at most 100000, and --system-bytes at most 1048576")
	case c.Sessions > bench.MaxSessions():
		return fmt.Errorf("the limit on open files allows %d sessions, at two files each; raise it with ulimit -n", bench.MaxSessions())
	}
	return nil
}

func (c *benchCommand) Run(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// The warm-up and the last turn each take a ramp and a reply beyond the duration.
	limit := c.Duration + 2*(c.Ramp+c.Pace*time.Duration(c.Chunks)) + benchGrace
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run did not end within %s; try fewer sessions", limit))
	defer cancel()

	progress, finish := c.progress()
	report, err := bench.Sizing{
		Binary: binary, Dir: c.Data, Sessions: c.Sessions, SystemBytes: c.SystemBytes, Progress: progress,
		Load:  bench.Load{Turns: c.Turns, Ramp: c.Ramp, Duration: c.Duration},
		Model: &bench.Model{Chunks: c.Chunks, Pace: c.Pace},
	}.Run(ctx)
	finish()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case c.JSON:
		defer fmt.Println()
		return messages.MarshalTo(os.Stdout, report)
	}
	return printReport(os.Stdout, report)
}

// progress keeps one line of a terminal up to date, and gives a log a line now and then.
func (c *benchCommand) progress() (show func(turns int), finish func()) {
	line := func(turns int) string {
		if turns == 0 {
			return "warming up"
		}
		return fmt.Sprintf("%d of %d turns", turns, c.Sessions*c.Turns)
	}
	if isTerminal(os.Stderr) {
		return func(turns int) { fmt.Fprint(os.Stderr, "\r", line(turns)) }, func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
	}
	last := time.Now()
	return func(turns int) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			fmt.Fprintln(os.Stderr, line(turns))
		}
	}, func() {}
}

func printReport(w io.Writer, r bench.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	latency := func(name string, p bench.Percentiles) {
		fmt.Fprintf(table, "%s\tp50 %.1f ms\tp90 %.1f ms\tp99 %.1f ms\tmax %.1f ms\n", name, p.P50, p.P90, p.P99, p.Max)
	}
	fmt.Fprintf(table, "Turns\t%d on %d sessions in %.1f s\n", r.Turns, r.Sessions, r.Seconds)
	fmt.Fprintf(table, "Turns per second\t%.0f\n", r.TurnsPerSecond)
	latency("To acknowledge", r.Acknowledge)
	latency("To the turn's end", r.Turn)
	fmt.Fprintf(table, "Host's CPU per turn\t%.3f ms\n", r.CPUPerTurnMS)
	fmt.Fprintf(table, "Host's memory at its peak\t%.0f MiB private, %.0f MiB resident\n", r.PrivateMiB, r.PeakMiB)
	fmt.Fprintf(table, "Disk per turn\t%.2f kB\n", r.DiskPerTurnKB)
	return table.Flush()
}
