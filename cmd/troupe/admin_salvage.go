package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"troupe"
	"troupe/internal/store/badger"
)

type salvageCommand struct {
	File  string `arg:"" optional:"" help:"A backup to write, or - for standard output."`
	Force bool   `help:"Replace the file if it exists."`
	Into  string `help:"A new data folder to fill, in place of a backup." type:"path" placeholder:"DIR"`
	Data  string `help:"The damaged folder, which is only read (default: ${default})." type:"path" default:"${data}" env:"TROUPE_DATA" placeholder:"DIR"`
}

func (salvageCommand) Help() string {
	return "Stop the folder's host first. What was lost is listed on standard error."
}

func (c *salvageCommand) Run(ctx context.Context) error {
	switch {
	case (c.File == "") == (c.Into == ""):
		return errors.New("name either a backup to write or, with --into, a new data folder")
	case !badger.Holds(c.Data):
		return fmt.Errorf("%s holds no sessions; name the damaged folder with --data", c.Data)
	case c.Into != "" && sameFolder(c.Into, c.Data):
		return errors.New("--into must be a new folder, not the damaged one")
	}
	meter := newMeter(os.Stderr)
	var report troupe.Salvaged
	err := untilSignal(ctx, func(ctx context.Context) error {
		salvage := func(w io.Writer) (err error) {
			report, err = troupe.Salvage(ctx, c.Data, w, meter.show)
			return err
		}
		if c.Into != "" {
			return restoreFrom(ctx, c.Into, salvage)
		}
		return outputFlags{File: c.File, Force: c.Force}.write(salvage)
	})
	if err := meter.finish("Salvaged", err); err != nil {
		return err
	}
	printLosses(os.Stderr, report)
	return nil
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// restoreFrom restores a backup into dir while write writes it.
func restoreFrom(ctx context.Context, dir string, write func(io.Writer) error) error {
	storage, err := troupe.OpenStorage(troupe.Options{Dir: dir})
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(w)
		w.CloseWithError(err)
		written <- err
	}()
	err = storage.Restore(ctx, r, nil)
	r.CloseWithError(err)
	// Each side fails with the other's error, and the writer's is the one without wrapping.
	if failure := <-written; failure != nil {
		err = failure
	}
	return errors.Join(err, storage.Close())
}

func printLosses(w io.Writer, report troupe.Salvaged) {
	for _, finding := range report.Files {
		fmt.Fprintln(w, "damaged:", finding)
	}
	for _, finding := range report.Lost {
		fmt.Fprintln(w, "lost:", finding)
	}
	for _, finding := range report.Unsure {
		fmt.Fprintln(w, "kept:", finding)
	}
	for _, id := range report.LostImages {
		fmt.Fprintf(w, "lost: the image %s; send it again to mend it\n", id)
	}
	fmt.Fprintf(w, "Lost %s and %s; %d of those kept may lack their latest changes.\n",
		amount(uint64(len(report.Lost)), "session"), amount(uint64(len(report.LostImages)), "image"), len(report.Unsure))
	if len(report.Files) > 0 {
		fmt.Fprintln(w, "A session that was stored only in the damaged bytes has left no name, and is not listed.")
	}
}
