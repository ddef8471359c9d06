package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"troupe/messages"
	"troupe/registry"
)

const (
	maxPages     = 1000
	maxNameBytes = 64
)

// refresh registers the tools that the server lists now.
func (s *server) refresh(l *link) error {
	if capabilities := l.session.InitializeResult().Capabilities; capabilities == nil || capabilities.Tools == nil {
		s.offer(nil)
		return nil
	}
	ctx, cancel := context.WithTimeout(l.alive, connectTimeout)
	defer cancel()
	var listed []*sdk.Tool
	cursor := ""
	for range maxPages {
		page, err := l.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return l.explain(err)
		}
		if listed, cursor = append(listed, page.Tools...), page.NextCursor; cursor == "" {
			s.warnOfStrayPolicies(listed)
			s.offer(listed)
			return nil
		}
	}
	return fmt.Errorf("its list of tools has over %d pages", maxPages)
}

// warnOfStrayPolicies points out a misspelt name, which leaves a tool on the default policy.
func (s *server) warnOfStrayPolicies(listed []*sdk.Tool) {
	stray := maps.Clone(s.config.ApproveTools)
	for _, tool := range listed {
		delete(stray, tool.Name)
	}
	for name := range stray {
		s.log.Warn().Str("tool", name).Msg("approve names a tool that the MCP server does not list")
	}
}

// offer replaces the group. A tool that can't be offered costs only itself.
func (s *server) offer(listed []*sdk.Tool) {
	var tools []registry.Tool
	names, others := map[string]bool{}, s.registry.Offer(messages.Operator)
	for _, remote := range listed {
		tool, err := s.tool(remote)
		if _, taken := others.Tool(tool.Name); names[tool.Name] || taken && !s.offered[tool.Name] {
			err = fmt.Errorf("there is already a tool named %q", tool.Name)
		}
		if err != nil {
			s.log.Warn().Err(err).Msg("MCP tool left out")
			continue
		}
		tools, names[tool.Name] = append(tools, tool), true
	}
	if err := s.registry.SetToolGroup(s.name, tools); err != nil {
		s.log.Error().Err(err).Msg("MCP tools not registered")
		return
	}
	s.offered = names
}

func (s *server) tool(remote *sdk.Tool) (registry.Tool, error) {
	spec := messages.ToolSpec{
		Name:        toolName(s.name, remote.Name),
		Description: cmp.Or(remote.Description, remote.Title),
		ReadOnly:    remote.Annotations != nil && remote.Annotations.ReadOnlyHint,
	}
	schema := remote.InputSchema
	if members, ok := schema.(map[string]any); ok && members["type"] == nil {
		members = maps.Clone(members)
		members["type"], schema = "object", members
	}
	if schema != nil {
		// It was decoded from JSON, so it encodes.
		spec.InputSchema, _ = messages.Marshal(schema)
	}
	spec, err := registry.CheckSpec(spec)
	return registry.Tool{
		ToolSpec: spec, Ask: s.config.asks(remote.Name), Timeout: s.config.Timeout,
		Run: func(ctx context.Context, call registry.ToolCall) (registry.ToolOutput, error) {
			return s.call(ctx, remote.Name, call)
		},
	}, err
}

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// toolName is SERVER__TOOL. Where that is unsafe, too long or could be another
// server's, it ends in a hash. It depends on no other tool, so it never changes.
func toolName(server, tool string) string {
	name := server + "__" + tool
	if len(name) <= maxNameBytes && !unsafeInName.MatchString(name) && strings.Index(name, "__") == len(server) {
		return name
	}
	sum := sha256.Sum256([]byte(server + "\x00" + tool))
	return fmt.Sprintf("%.*s_%x", maxNameBytes-9, unsafeInName.ReplaceAllString(name, "_"), sum[:4])
}

func (s *server) call(ctx context.Context, name string, call registry.ToolCall) (registry.ToolOutput, error) {
	l, err := s.acquire(ctx)
	if err != nil {
		return registry.ToolOutput{}, err
	}
	bound, cancel := l.bind(ctx)
	defer cancel()
	result, err := l.session.CallTool(bound, &sdk.CallToolParams{Name: name, Arguments: call.Arguments})
	switch {
	case err == nil:
		return outputOf(result), nil
	case ctx.Err() != nil:
		return registry.ToolOutput{}, ctx.Err()
	case l.alive.Err() != nil:
		return registry.ToolOutput{}, fmt.Errorf("the MCP server %s went away during the call, which may or may not have taken effect: %s",
			s.name, s.secrets.Hide(l.explain(err).Error()))
	default:
		return registry.ToolOutput{}, fmt.Errorf("the call to the MCP server %s failed: %s", s.name, s.secrets.Hide(err.Error()))
	}
}
