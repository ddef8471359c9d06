package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"troupe/actors/session"
	"troupe/provider"
	"troupe/registry"
)

const checkTimeout = time.Minute

type modelsCommand struct {
	configFlags
	Check bool `help:"Make one small call to each model, and explain any failure."`
}

func (c *modelsCommand) Run(ctx context.Context) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	if c.Check {
		return checkModels(ctx, settings.Host.Models)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tIMAGES\tCONTEXT\tORIGIN")
	for _, model := range settings.Host.Models {
		name, images, window := model.Name, "unknown", "unknown"
		if name == settings.Host.DefaultModel {
			name += " (default)"
		}
		if model.Images != nil {
			images = map[bool]string{true: "yes", false: "no"}[*model.Images]
		}
		if model.ContextWindow > 0 {
			window = humanize.Comma(int64(model.ContextWindow))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, images, window, model.Origin)
	}
	return table.Flush()
}

func checkModels(ctx context.Context, models []registry.Model) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	errs := make([]error, len(models))
	var checks sync.WaitGroup
	for i, model := range models {
		checks.Go(func() { errs[i] = provider.Check(ctx, model, session.BuiltinTools()...) })
	}
	checks.Wait()
	failed := 0
	for i, model := range models {
		if errs[i] == nil {
			fmt.Printf("%s: ok\n", model.Name)
			continue
		}
		failed++
		fmt.Printf("%s: failed: %v\n", model.Name, errs[i])
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d models failed", failed, len(models))
	}
	return nil
}
