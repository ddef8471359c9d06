package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"troupe/actors/session"
	"troupe/mcp"
	"troupe/registry"
)

type toolsCommand struct {
	configFlags
}

func (c *toolsCommand) Run(ctx context.Context) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	if len(settings.MCP) == 0 {
		fmt.Println("The config has no MCP server. Add an [mcp.NAME] table, and name the file with --config.")
		return nil
	}
	offered := session.NewRegistry()
	for _, model := range settings.Host.Models {
		if err := offered.AddModel(model); err != nil {
			return err
		}
	}
	servers := &mcp.Servers{Configs: settings.MCP}
	defer servers.Close()
	if err := servers.Connect(offered); err != nil {
		return err
	}
	reports := servers.Report(ctx)
	notes, down := offered.ToolNotes(), 0
	for _, report := range reports {
		if report.Err != nil {
			down++
			fmt.Printf("%s: %s\n\n", report.Name, printable(report.Err.Error()))
			continue
		}
		printServer(os.Stdout, report, notes)
	}
	for _, note := range notes {
		if note.Tool == "" {
			fmt.Printf("Too many tools for %s: %s\n", strings.Join(note.Models, ", "), note.Text)
		}
	}
	if down > 0 {
		return fmt.Errorf("%d of %d servers did not connect", down, len(reports))
	}
	return nil
}

func printServer(out io.Writer, report mcp.Report, notes []registry.ToolNote) {
	offered := slices.DeleteFunc(slices.Clone(report.Tools), func(listed mcp.Listed) bool { return listed.Err != nil })
	fmt.Fprintf(out, "%s: %d tools\n", report.Name, len(offered))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, listed := range offered {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", listed.Tool.Name, policyOf(listed.Tool), strings.Join(traitsOf(listed.Tool), ", "))
	}
	_ = table.Flush()
	for _, listed := range report.Tools {
		if listed.Err != nil {
			fmt.Fprintf(out, "  %.80q is left out: %s\n", listed.Name, printable(listed.Err.Error()))
			continue
		}
		if listed.Tool.Name != report.Name+"__"+listed.Name {
			fmt.Fprintf(out, "  %s is the server's %.200q\n", listed.Tool.Name, listed.Name)
		}
		for _, note := range notes {
			if note.Tool == listed.Tool.Name {
				fate := map[bool]string{true: "mended", false: "left out"}[note.Mended]
				fmt.Fprintf(out, "  %s is %s for %s: %s\n", note.Tool, fate, strings.Join(note.Models, ", "), printable(note.Text))
			}
		}
	}
	if len(offered) > 0 && offered[0].Tool.Instructions != "" {
		fmt.Fprintf(out, "  Its instructions add %d bytes to the system prompt.\n", len(offered[0].Tool.Instructions))
	}
	fmt.Fprintln(out)
}

func policyOf(tool registry.Tool) string {
	switch {
	case tool.UserMayApprove:
		return mcp.AskUser
	case tool.Ask:
		return mcp.Ask
	default:
		return mcp.Allow
	}
}

func traitsOf(tool registry.Tool) []string {
	if tool.ReadOnly {
		return []string{"read-only"}
	}
	traits := []string{"writes"}
	if tool.Idempotent {
		traits = append(traits, "idempotent")
	}
	if tool.Parallel {
		traits = append(traits, "parallel")
	}
	return traits
}

// printable keeps what a server wrote from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
