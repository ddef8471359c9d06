// Soak keeps a host under a mixed load with faults, and then judges it: every
// message must be accounted for, and memory, goroutines and open files must be flat.
//
// The host runs in this process, behind its HTTP API on loopback, so that panics
// can be planted in what any Go program gives it: a model, a tool, a logger and a
// collector. The figures therefore include the clients, whose own use is bounded.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Duration time.Duration `default:"20m" help:"How long the load lasts (default: ${default})."`
	Sessions int           `default:"5000" help:"How many top-level sessions there are at any time (default: ${default})."`
	Rate     float64       `default:"40" help:"Visits a second, each of one to three messages (default: ${default})."`
}

func main() {
	var o options
	command := kong.Parse(&o, kong.Name("soak"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	samples, err := soak(ctx, o, os.Stdout)
	stop()
	command.FatalIfErrorf(errors.Join(err, judge(samples, os.Stdout)))
	fmt.Println("PASS")
}

// soak returns what it measured, and whatever it could not account for.
func soak(ctx context.Context, o options, out io.Writer) (_ []sample, err error) {
	books := newLedger()
	h, err := openHost(books)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	l := &load{host: h, books: books}
	if err := l.populate(ctx, o.Sessions); err != nil {
		return nil, err
	}

	loading, stop := context.WithTimeout(ctx, o.Duration)
	defer stop()
	watched := make(chan []sample)
	go func() { watched <- watch(loading, o.Duration, books, out) }()
	l.run(ctx, loading.Done(), o.Rate)
	samples := <-watched

	l.auditAll(ctx)
	books.fail(eventually(ctx, h.atRest))
	books.fail(h.countedPanics())
	books.fail(h.verify(ctx))
	return samples, books.report(out)
}

// patience is how long anything that should happen may take.
const patience = 2 * time.Minute

// eventually returns try's last error if it has not passed in time.
func eventually(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if err := try(); err == nil || !pause(ctx, delay) {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
