// Troupe hosts LLM agent sessions, and talks to a host that runs.
package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"troupe/internal/config"
)

type cli struct {
	Serve serveCommand `cmd:"" help:"Run a host."`
	clientCommands
	adminCommands
	Models  modelsCommand  `cmd:"" help:"List the models that a host would offer, and check them."`
	Tools   toolsCommand   `cmd:"" help:"List the tools of the config's MCP servers, and what is mended or left out."`
	Bench   benchCommand   `cmd:"" help:"Measure what this machine can host, with a mock model."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(&cli{},
		kong.Name("troupe"),
		kong.Description("Hosts LLM agent sessions."),
		kong.Vars{"data": config.DefaultDataDir(), "listen": config.DefaultListen},
		// Signals mean different things to different commands, so each handles its own.
		kong.BindTo(context.Background(), (*context.Context)(nil)),
	)
	command.FatalIfErrorf(command.Run())
}
