package terminal

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"troupe/client"
	"troupe/messages"
)

// AgentsOptions say what [Agents] prints.
type AgentsOptions struct {
	// Agent, unless empty, is the one agent to print, in JSON.
	Agent string
	// JSON prints one Agent to a line.
	JSON bool
}

// Agents lists the latest version of each agent.
func Agents(ctx context.Context, target Target, options AgentsOptions, stdio Stdio) error {
	l := linkFor(target, stdio)
	if options.Agent != "" {
		agent, err := call(ctx, l, func(c *client.Client) (messages.Agent, error) { return c.Agent(ctx, options.Agent) })
		if err != nil {
			return err
		}
		return writeJSON(stdio.Out, agent)
	}
	agents, err := call(ctx, l, func(c *client.Client) ([]messages.Agent, error) { return c.Agents(ctx) })
	switch {
	case err != nil:
		return err
	case options.JSON:
		for _, agent := range agents {
			if err := writeJSON(stdio.Out, agent); err != nil {
				return err
			}
		}
		return nil
	case len(agents) == 0:
		l.screen.note("There are no agents yet; define one under [agents.NAME] in the config, or with PUT /v1/agents/NAME.")
		return nil
	default:
		return agentTable(stdio, agents)
	}
}

func agentTable(stdio Stdio, agents []messages.Agent) error {
	const width = 50
	table := tabwriter.NewWriter(stdio.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tVERSION\tFROM\tMODEL\tSUBAGENTS\tDESCRIPTION")
	for _, agent := range agents {
		from := "api"
		if agent.Configured {
			from = "config"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", printable(agent.Name), agent.Version, from,
			excerpt(agent.Model, width), excerpt(strings.Join(agent.Subagents, ","), width), excerpt(agent.Description, width))
	}
	return table.Flush()
}
