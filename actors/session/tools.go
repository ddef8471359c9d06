package session

import (
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/features"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
	"troupe/registry"
)

// builtinTool and builtinCommand belong to the feature at the index owner.
type (
	builtinTool struct {
		*feature.Tool
		owner int
	}
	builtinCommand struct {
		feature.Command
		owner int
	}
)

var builtinTools, builtinCommands = listBuiltins()

func listBuiltins() (tools []*builtinTool, commands map[string]builtinCommand) {
	commands = map[string]builtinCommand{}
	for owner, f := range new(features.Set).All() {
		for _, tool := range f.Tools() {
			tools = append(tools, &builtinTool{tool, owner})
		}
		for _, command := range f.Commands() {
			commands[command.Name] = builtinCommand{command, owner}
		}
	}
	return tools, commands
}

// NewRegistry returns a registry that has the built-in tools and commands.
func NewRegistry() *registry.Registry {
	var tools, optional []string
	for _, tool := range builtinTools {
		if tool.OptIn {
			optional = append(optional, tool.Name)
		} else {
			tools = append(tools, tool.Name)
		}
	}
	commands := []messages.CommandInfo{compactCommand}
	for _, command := range builtinCommands {
		commands = append(commands, command.CommandInfo)
	}
	return registry.New(tools, commands, optional...)
}

// BuiltinTools lists every built-in tool as a model is told of it.
func BuiltinTools() []messages.ToolSpec {
	specs := make([]messages.ToolSpec, len(builtinTools))
	for i, tool := range builtinTools {
		specs[i] = tool.ToolSpec
	}
	return specs
}

func findBuiltin(name string) *builtinTool {
	if i := slices.IndexFunc(builtinTools, func(tool *builtinTool) bool { return tool.Name == name }); i >= 0 {
		return builtinTools[i]
	}
	return nil
}

func (t *builtinTool) feature(d *decision) feature.Feature { return d.Features.All()[t.owner] }

// access reports whether the session can call the tool, and whether its model is told of it.
func (t *builtinTool) access(d *decision) (callable, listed bool) {
	if t.OptIn && (!settings.Names(&d.Settings, t.Name) || t.replaced(d)) {
		return false, false
	}
	access := t.feature(d).Access(&d.session, t.Tool)
	callable = access == feature.Always || settings.Allows(&d.Settings, t.Name) ||
		access == feature.Implied && settings.CallerAllows(&d.Settings, t.Name)
	return callable, callable && access != feature.Unlisted
}

// replaced reports whether a tool of the program or of the client has this one's name.
func (t *builtinTool) replaced(d *decision) bool {
	_, outside := d.Offer.Tool(t.Name)
	return outside || settings.FindTool(settings.ClientTools(&d.Settings), t.Name) != nil
}

// sessionTool is a built-in tool, an outside one or, if neither, the client's.
type sessionTool struct {
	spec    messages.ToolSpec
	builtin *builtinTool
	outside registry.Tool
}

func (t *sessionTool) isClients() bool { return t.builtin == nil && t.outside.Run == nil }

// overlaps reports whether a call of the tool may be open beside other such calls.
func (t *sessionTool) overlaps() bool {
	return t.spec.ReadOnly || t.outside.Parallel || t.builtin != nil && t.builtin.Parallel
}

// repeatable reports whether the host may run a call again that may have run before.
func (t *sessionTool) repeatable() bool {
	return !t.isClients() && (t.spec.ReadOnly || t.outside.Idempotent)
}

func findTool(d *decision, name string) (sessionTool, bool) {
	if spec := settings.FindTool(settings.ClientTools(&d.Settings), name); spec != nil {
		return sessionTool{spec: *spec}, true
	}
	if tool := findBuiltin(name); tool != nil && !tool.replaced(d) {
		callable, _ := tool.access(d)
		return sessionTool{spec: tool.ToolSpec, builtin: tool}, callable
	}
	tool, found := d.Offer.Tool(name)
	return sessionTool{spec: tool.ToolSpec, outside: tool}, found && settings.Allows(&d.Settings, name)
}

// hasOutside reports whether the session has a tool that is on offer. A client's tool of the same name hides it.
func hasOutside(d *decision, name string) bool {
	return settings.Allows(&d.Settings, name) && settings.FindTool(settings.ClientTools(&d.Settings), name) == nil
}

// toolInstructions lists, once each, the instructions of the outside tools that the session has.
func toolInstructions(d *decision) (instructions []string) {
	tools := d.Offer.Tools()
	for i := range tools {
		if text := tools[i].Instructions; text != "" && !slices.Contains(instructions, text) && hasOutside(d, tools[i].Name) {
			instructions = append(instructions, text)
		}
	}
	return instructions
}

// toolSpecs lists the tools that the model is told of, always in the same order.
func toolSpecs(d *decision) []messages.ToolSpec {
	clients := settings.ClientTools(&d.Settings)
	specs := append(make([]messages.ToolSpec, 0, len(builtinTools)+len(d.Offer.Tools())+len(clients)), clients...)
	for _, tool := range d.Offer.Tools() {
		if hasOutside(d, tool.Name) {
			specs = append(specs, tool.ToolSpec)
		}
	}
	for _, tool := range builtinTools {
		if _, listed := tool.access(d); listed {
			specs = append(specs, tool.SpecFor(&d.session))
		}
	}
	return specs
}
