package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"troupe"
	"troupe/internal/store"
	"troupe/internal/store/archive"
	"troupe/internal/terminal"
)

// statusDamaged is the exit status of a verification that finished, and found damage.
const statusDamaged = 2

// adminCommands are the commands that work on a host's data, whether or not it runs.
type adminCommands struct {
	Backup  backupCommand  `cmd:"" help:"Copy all sessions and images to a file."`
	Restore restoreCommand `cmd:"" help:"Load a backup into an empty data folder or database."`
	Verify  verifyCommand  `cmd:"" help:"Check every file, log and image, or a backup. It changes nothing."`
	Salvage salvageCommand `cmd:"" help:"Copy the sessions that are whole out of a damaged data folder."`
	Export  exportCommand  `cmd:"" help:"Write a session, its subagents and their images to a ZIP archive."`
}

// untilSignal lets a command clean up after itself. A second signal ends it at once.
func untilSignal(ctx context.Context, run func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		return &terminal.Exit{Status: terminal.StatusInterrupted, Err: errors.New("interrupted")}
	}
	return terminal.AsExit(err)
}

type backupCommand struct {
	outputFlags
	sourceFlags
}

func (c *backupCommand) Run(ctx context.Context) error {
	meter := newMeter(os.Stderr)
	err := c.with(ctx, func(ctx context.Context, from source) error {
		return c.write(func(w io.Writer) error { return from.Backup(ctx, w, meter.show) })
	})
	err = meter.finish("Backed up", err)
	if lost := meter.last.LostObjects; err == nil && lost > 0 {
		fmt.Fprintf(os.Stderr, "The backup lacks %s whose bytes are missing or damaged; `troupe verify` names them.\n", amount(lost, "image"))
	}
	return err
}

type exportCommand struct {
	Session string `arg:"" help:"The session."`
	outputFlags
	Tenant string `help:"Whose session it is, if not the token's or the operator's." placeholder:"NAME"`
	sourceFlags
}

func (c *exportCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(ctx context.Context, from source) error {
		return c.write(func(w io.Writer) error { return from.Export(ctx, w, c.Tenant, c.Session) })
	})
}

type restoreCommand struct {
	File string `arg:"" help:"The backup, or - for standard input."`
	Data string `help:"The data folder to fill (default: ${default})." type:"path" default:"${data}" env:"TROUPE_DATA" placeholder:"DIR"`
	databaseFlags
}

func (c *restoreCommand) Run(ctx context.Context) error {
	meter := newMeter(os.Stderr)
	return meter.finish("Restored", untilSignal(ctx, func(ctx context.Context) error {
		return readFile(c.File, func(backup io.Reader) error {
			options, err := c.storeOptions(c.Data)
			if err != nil {
				return err
			}
			storage, err := troupe.OpenStorage(options)
			if err != nil {
				return err
			}
			return errors.Join(storage.Restore(ctx, backup, meter.show), storage.Close())
		})
	}))
}

type verifyCommand struct {
	File string `arg:"" optional:"" help:"A backup to check instead, or - for standard input."`
	sourceFlags
}

func (verifyCommand) Help() string {
	return "Exit status: 0 sound, 1 the check could not be made, 2 damaged."
}

func (c *verifyCommand) Run(ctx context.Context) error {
	if c.File != "" {
		return c.checkBackup(ctx)
	}
	return c.with(ctx, func(ctx context.Context, from source) error {
		report, err := from.Verify(ctx)
		if err != nil {
			return err
		}
		for _, finding := range report.Findings {
			fmt.Println(finding)
		}
		checked := amounts(report.Sessions, report.Events, report.Images)
		if report.Damaged > 0 {
			return &terminal.Exit{Status: statusDamaged, Err: damageFound(report, checked)}
		}
		fmt.Printf("Verified %s.\n", checked)
		return nil
	})
}

func damageFound(report troupe.Report, checked string) error {
	findings := amount(uint64(report.Damaged), "finding")
	// The findings about files come first.
	if report.Findings[0].File != "" {
		return fmt.Errorf("the data is damaged: %s; %s", findings, store.WayOut)
	}
	return fmt.Errorf("the data is damaged: %s in %s", findings, checked)
}

func (c *verifyCommand) checkBackup(ctx context.Context) error {
	meter := newMeter(os.Stderr)
	return meter.finish("The backup is whole, with", untilSignal(ctx, func(ctx context.Context) error {
		err := readFile(c.File, func(backup io.Reader) error { return troupe.CheckBackup(ctx, backup, meter.show) })
		if errors.Is(err, archive.ErrCutShort) || errors.Is(err, archive.ErrDamaged) {
			return &terminal.Exit{Status: statusDamaged, Err: err}
		}
		return err
	}))
}
