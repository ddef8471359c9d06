// Package mcp gives a host the tools of MCP servers, over stdio or HTTP.
//
//	servers := &mcp.Servers{Configs: map[string]mcp.Config{
//		"files": {Command: []string{"npx", "-y", "@modelcontextprotocol/server-filesystem", "/srv/notes"}},
//	}}
//	defer servers.Close()
//	host, err := troupe.Open(troupe.Options{Dir: dir, Models: models, Setup: servers.Connect})
//
// A server runs a call at most once: if its connection fails, it fails. The server is
// then started or dialled again, with backoff, and at once when a call needs it.
// Its tools stay on offer meanwhile, so that requests keep their prefix. A
// server's process sees none of the host's environment but the basics, and ends
// with the host. Neither errors nor logs hold a value of Env or Headers.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"troupe/registry"
)

// startWait is how long servers may hold up a host's start, so that sessions
// resume with the tools that they had.
const startWait = 5 * time.Second

// Servers keeps MCP servers connected and their tools on offer.
type Servers struct {
	// Configs holds the servers by name. A name prefixes its server's tools, and is
	// the tool group that a [registry.Grant] gives to a tenant.
	Configs map[string]Config
	// Log gets connections and failures. The zero value logs nothing.
	Log zerolog.Logger

	started []*server
}

// Connect starts the servers and waits a few seconds for their tools. It fits the
// host's Options.Setup. Only a bad config is an error: a server that is down or
// slow is logged, and its tools come when it does.
func (s *Servers) Connect(offered *registry.Registry) error {
	for name, config := range s.Configs {
		if err := config.Check(); err != nil {
			return fmt.Errorf("the MCP server %s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Configs)) {
		s.started = append(s.started, startServer(offered, name, s.Configs[name], s.Log))
	}
	ctx, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	s.each(func(server *server) {
		if errors.Is(server.wait(ctx), context.DeadlineExceeded) {
			server.log.Warn().Msg("MCP server is slow to start; its tools will come later")
		}
	})
	return nil
}

// Report says what one server offers.
type Report struct {
	Name string
	// Err says why the first attempt to connect failed, if it did.
	Err error
	// Tools is in the server's order. It is shared, and must not be changed.
	Tools []Listed
}

// Report waits until each server has been tried once, and describes them by name.
func (s *Servers) Report(ctx context.Context) []Report {
	var reports []Report
	for _, server := range s.started {
		err := server.wait(ctx)
		reports = append(reports, Report{Name: server.name, Err: err, Tools: *server.listed.Load()})
	}
	return reports
}

// Close fails the calls under way, withdraws the tools and waits for the servers'
// processes to end. Close the host first, so that its calls can finish.
func (s *Servers) Close() { s.each((*server).close) }

func (s *Servers) each(do func(*server)) {
	var all sync.WaitGroup
	for _, server := range s.started {
		all.Go(func() { do(server) })
	}
	all.Wait()
}
