package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"troupe/mcp/internal/link"
	"troupe/messages"
	"troupe/registry"
)

const (
	maxNameBytes = 64
	// maxProseRunes bounds a server's instructions and each description, which go into every request.
	maxProseRunes = 32_000
)

// Listed is a tool that a server lists.
type Listed struct {
	// Name is the server's name for the tool, which Config.ApproveTools takes.
	Name string
	// Tool is the tool as the host has it, unless Err says why it is left out.
	Tool registry.Tool
	Err  error
}

// listing is what a server said of its tools, as it wrote it.
type listing struct {
	tools        []json.RawMessage
	instructions string
}

func (l listing) equal(other listing) bool {
	return l.instructions == other.instructions && slices.EqualFunc(l.tools, other.tools, slices.Equal)
}

// offer replaces the server's group of tools. A tool that can't be offered costs only itself.
func (s *server) offer(list listing) {
	if list.equal(s.listing) {
		return
	}
	var (
		listed []Listed
		tools  []registry.Tool
	)
	names, others, instructions := map[string]bool{}, s.registry.Offer(messages.Operator), s.introduce(list.instructions)
	for _, text := range list.tools {
		entry := s.read(text)
		entry.Tool.Instructions = instructions
		name := entry.Tool.Name
		if _, taken := others.Tool(name); entry.Err == nil && (names[name] || taken && !s.offered[name]) {
			entry.Err = fmt.Errorf("there is already a tool named %q", name)
		}
		listed = append(listed, entry)
		if entry.Err != nil {
			s.log.Warn().Str("tool", entry.Name).Err(entry.Err).Msg("MCP tool left out")
			continue
		}
		tools, names[name] = append(tools, entry.Tool), true
	}
	if err := s.registry.SetToolGroup(s.name, tools); err != nil {
		s.log.Error().Err(err).Msg("MCP tools not registered")
		return
	}
	s.listing, s.offered = list, names
	s.listed.Store(&listed)
	s.warnOfStrayPolicies(listed)
}

// introduce tells a model whose instructions these are.
func (s *server) introduce(instructions string) string {
	if messages.Blank(instructions) {
		return ""
	}
	return fmt.Sprintf("The server of the tools whose names begin with %s__ gives these instructions:\n%s", s.name, shorten(instructions))
}

func shorten(prose string) string {
	text := fmt.Sprintf("%.*s", maxProseRunes, prose)
	if len(text) < len(prose) {
		text += " [cut]"
	}
	return text
}

// warnOfStrayPolicies points out a misspelt name, which leaves a tool on the default policy.
func (s *server) warnOfStrayPolicies(listed []Listed) {
	stray := maps.Clone(s.config.ApproveTools)
	for _, tool := range listed {
		delete(stray, tool.Name)
	}
	for name := range stray {
		s.log.Warn().Str("tool", name).Msg("approve names a tool that the MCP server does not list")
	}
}

// read makes a tool of an entry in the server's list.
func (s *server) read(text json.RawMessage) Listed {
	entry := membersOf(text)
	name, hints := entry.text("name"), membersOf(entry["annotations"])
	if name == "" {
		return Listed{Err: errors.New("the entry has no name")}
	}
	policy := s.config.policy(name)
	spec, err := registry.CheckSpec(messages.ToolSpec{
		Name:        toolName(s.name, name),
		Description: shorten(cmp.Or(entry.text("description"), entry.text("title"))),
		InputSchema: withType(entry["inputSchema"]),
		ReadOnly:    hints.flag("readOnlyHint"),
	})
	mirrored := link.MirroredIn(spec.InputSchema)
	return Listed{Name: name, Err: err, Tool: registry.Tool{
		ToolSpec: spec, Ask: policy != Allow, UserMayApprove: policy == AskUser,
		Parallel: s.config.Parallel, Idempotent: hints.flag("idempotentHint"), Timeout: s.config.Timeout,
		Run: func(ctx context.Context, call registry.ToolCall) (registry.ToolOutput, error) {
			return s.call(ctx, link.Call{Name: name, Arguments: call.Arguments, Caller: callerOf(call), Mirrored: mirrored})
		},
	}}
}

// withType adds the type that some servers leave out of a schema.
func withType(schema json.RawMessage) json.RawMessage {
	switch keywords := membersOf(schema); {
	case keywords == nil || keywords["type"] != nil:
		return schema
	case len(keywords) == 0:
		return nil
	default:
		return append([]byte(`{"type":"object",`), schema[1:]...)
	}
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
