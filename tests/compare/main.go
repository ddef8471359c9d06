// Compare runs Troupe and its peers on the same work, and prints ratios.
//
//	tests/compare/run [flags] [SCENARIO...]
//
// The peers are a bare relay, DBOS, Restate and sharp. They take turns, round by
// round, so that they meet the same noise, and each figure is the median of its
// rounds. CPU is that of the measured host, and of the server that an engine needs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"troupe/internal/testenv"
	"troupe/messages"
)

// scenarioTimeout ends a scenario whose peer hangs.
const scenarioTimeout = 10 * time.Minute

type scenario struct {
	name string
	run  func(*trial)
}

var scenarios = []scenario{
	{"realistic", realistic}, {"single", single}, {"busy", busy}, {"paced", paced}, {"long", long},
	{"images", images}, {"streams", streams}, {"idle", idle}, {"live", live}, {"stored", stored},
	{"compacted", compacted}, {"fanout", fanout}, {"uploads", uploads}, {"features", features},
}

type options struct {
	Scenarios []string `arg:"" optional:"" enum:"${scenarios}" help:"Any of: ${scenarios}. The default is all."`
	Images    string   `help:"The folder of sample images, for uploads." type:"existingdir"`
	Binary    string   `help:"Troupe's binary. The default is to build it." type:"existingfile"`
	Quick     bool     `help:"Do a token amount of work, without DBOS and Restate, to see that it runs."`
	JSON      string   `help:"Write the results to this file too." placeholder:"FILE"`
	Plot      string   `help:"Draw the CPU per turn in this SVG file." placeholder:"FILE"`
	Profiles  string   `help:"Write Troupe's CPU profile of each load to this folder, or for streams an execution trace. That slows it a little." type:"existingdir"`
}

func main() {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var o options
	command := kong.Parse(&o, kong.Name("compare"), kong.Vars{"scenarios": strings.Join(names, ", ")})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	rows, err := compare(ctx, o)
	stop()
	command.FatalIfErrorf(errors.Join(err, o.write(rows)))
}

// compare prints each scenario's rows as it ends, and returns them all, even if some scenario failed.
func compare(ctx context.Context, o options) (rows []row, err error) {
	dir, err := os.MkdirTemp("", "troupe-compare-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if o.Binary == "" {
		o.Binary = filepath.Join(dir, "troupe")
		if err := goBuild(ctx, testenv.Root(), o.Binary, "./cmd/troupe"); err != nil {
			return nil, err
		}
	}
	for _, s := range scenarios {
		if ctx.Err() != nil || len(o.Scenarios) > 0 && !slices.Contains(o.Scenarios, s.name) {
			continue
		}
		start, t := time.Now(), &trial{options: o, name: s.name, root: dir}
		if failure := t.run(ctx, s.run); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		rows = append(rows, t.rows...)
		fmt.Printf("\n%s (%.0f s)\n", s.name, time.Since(start).Seconds())
		err = errors.Join(err, printRows(os.Stdout, t.rows))
	}
	return rows, errors.Join(err, ctx.Err())
}

func (o options) write(rows []row) (err error) {
	if o.JSON != "" {
		text, failure := messages.Marshal(rows)
		err = errors.Join(failure, os.WriteFile(o.JSON, text, 0o644))
	}
	if o.Plot != "" {
		err = errors.Join(err, os.WriteFile(o.Plot, plot(rows), 0o644))
	}
	return err
}
