package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"troupe"
)

type outputFlags struct {
	File  string `arg:"" help:"The file to write, or - for standard output."`
	Force bool   `help:"Replace the file if it exists."`
}

// write gives the file its name only once it is whole and synced. Only its owner can read it.
func (f outputFlags) write(fill func(io.Writer) error) error {
	if f.File == "-" {
		if isTerminal(os.Stdout) {
			return errors.New("standard output is a terminal; name a file, or redirect it")
		}
		return fill(os.Stdout)
	}
	if info, err := os.Lstat(f.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or write to - and redirect that", f.File)
	} else if err == nil && !f.Force {
		return fmt.Errorf("%s exists; choose another name, or replace it with --force", f.File)
	}
	dir := filepath.Dir(f.File)
	partial, err := os.CreateTemp(dir, ".troupe-*.partial")
	if err != nil {
		return fmt.Errorf("can't write in %s: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	if err = fill(partial); err == nil {
		err = partial.Sync()
	}
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), f.File); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		defer folder.Close()
		// Not every system can sync a folder.
		_ = folder.Sync()
	}
	return nil
}

func readFile(name string, read func(io.Reader) error) error {
	if name == "-" {
		return read(os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}

// meter shows progress: in place on a terminal, and elsewhere as a line now and then.
type meter struct {
	out      io.Writer
	terminal bool
	last     troupe.Progress
	shown    time.Time
}

func newMeter(out io.Writer) *meter {
	return &meter{out: out, terminal: isTerminal(out), shown: time.Now()}
}

const clearLine = "\r\x1b[K"

func (m *meter) show(progress troupe.Progress) {
	m.last = progress
	format, every := "%3.0f%%  %s\n", 5*time.Second
	if m.terminal {
		format, every = clearLine+"%3.0f%%  %s", 100*time.Millisecond
	}
	if time.Since(m.shown) >= every {
		m.shown = time.Now()
		fmt.Fprintf(m.out, format, 100*progress.Fraction(), humanize.IBytes(uint64(progress.Bytes)))
	}
}

// finish says what was done, unless there is an error, which it returns.
func (m *meter) finish(verb string, err error) error {
	if m.terminal {
		fmt.Fprint(m.out, clearLine)
	}
	if done := m.last.Done; err == nil {
		fmt.Fprintf(m.out, "%s %s (%s).\n", verb, amounts(done.Sessions, done.Events, done.Objects), humanize.IBytes(uint64(m.last.Bytes)))
	}
	return err
}

func amounts(sessions, events, images uint64) string {
	return fmt.Sprintf("%s, %s and %s", amount(sessions, "session"), amount(events, "event"), amount(images, "image"))
}

func amount(n uint64, noun string) string { return english.Plural(int(n), noun, "") }
