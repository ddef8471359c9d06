package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"troupe/internal/mcp"
	"troupe/registry"
)

// toolsWait is how long MCP servers may hold up the start, so that sessions
// resume with the tools that they had.
const toolsWait = 5 * time.Second

func (s *service) startTools(ctx context.Context, offered *registry.Registry) {
	waiting, cancel := context.WithTimeout(ctx, toolsWait)
	defer cancel()
	var first sync.WaitGroup
	for name, settings := range s.settings.MCP {
		server := mcp.Start(ctx, offered, name, settings, s.log)
		s.tools = append(s.tools, server)
		first.Go(func() {
			// A server logs its own failures.
			if errors.Is(server.Wait(waiting), context.DeadlineExceeded) {
				s.log.Warn().Str("mcp", name).Msg("MCP server is slow to start; its tools will come later")
			}
		})
	}
	first.Wait()
}

func (s *service) stopTools() {
	var stopping sync.WaitGroup
	for _, server := range s.tools {
		stopping.Go(server.Close)
	}
	stopping.Wait()
}
