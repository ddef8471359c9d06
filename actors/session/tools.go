package session

import (
	"errors"
	"slices"

	"troupe/messages"
	"troupe/registry"
)

// builtin is a tool that is part of the decision, so its effect and its result
// are committed together.
type builtin struct {
	messages.ToolSpec
	// offered, unless nil, says when the model is told of the tool.
	offered func(*decision) bool
	// needed, unless nil, says when the session has it even though it is not among
	// its allowed tools, because it is the only way out of a mode.
	needed func(*decision) bool
	// run returns the result, or errUnderWay if the call now waits for one.
	// It emits nothing if it returns any other error.
	run func(d *decision, callID string, arguments []byte) (string, error)
}

// errUnderWay says that a built-in tool or command will be closed by a later decision.
var errUnderWay = errors.New("under way")

// newBuiltin derives a tool's schema from the type of its arguments.
func newBuiltin[T any](tool builtin, run func(d *decision, callID string, arguments T) (string, error)) *builtin {
	schema, err := registry.ArgumentsFor[T]()
	if err != nil {
		panic(err)
	}
	tool.InputSchema = schema.Schema
	tool.run = func(d *decision, callID string, text []byte) (string, error) {
		arguments, err := schema.Decode(text)
		if err != nil {
			return "", err
		}
		return run(d, callID, arguments)
	}
	return &tool
}

var builtinTools = []*builtin{
	askUserTool,
	getGoalTool, createGoalTool, updateGoalTool,
	subagentTool, sendMessageTool, interruptAgentTool, listAgentsTool, reportTool,
	exitPlanTool,
}

// NewRegistry returns a registry that has the built-in tools and commands.
func NewRegistry() *registry.Registry {
	var (
		tools    []string
		commands []messages.CommandInfo
	)
	for _, tool := range builtinTools {
		tools = append(tools, tool.Name)
	}
	for _, command := range builtinCommands {
		commands = append(commands, command.CommandInfo)
	}
	return registry.New(tools, commands)
}

func findBuiltin(name string) *builtin {
	if i := slices.IndexFunc(builtinTools, func(tool *builtin) bool { return tool.Name == name }); i >= 0 {
		return builtinTools[i]
	}
	return nil
}

func findSpec(specs []messages.ToolSpec, name string) *messages.ToolSpec {
	if i := slices.IndexFunc(specs, func(spec messages.ToolSpec) bool { return spec.Name == name }); i >= 0 {
		return &specs[i]
	}
	return nil
}

// sessionTool is a built-in tool, an outside one or, if neither, the client's.
type sessionTool struct {
	spec    messages.ToolSpec
	builtin *builtin
	outside registry.Tool
}

func (d *decision) findTool(name string) (sessionTool, bool) {
	if spec := findSpec(d.Settings.Tools, name); spec != nil {
		return sessionTool{spec: *spec}, true
	}
	if tool := findBuiltin(name); tool != nil && d.has(tool) {
		return sessionTool{spec: tool.ToolSpec, builtin: tool}, true
	}
	if tool, found := d.Offer.Tool(name); found && d.allows(name) {
		return sessionTool{spec: tool.ToolSpec, outside: tool}, true
	}
	return sessionTool{}, false
}

func (d *decision) has(tool *builtin) bool {
	return d.allows(tool.Name) || tool.needed != nil && tool.needed(d)
}

// toolSpecs lists the tools that the model is told of, always in the same order.
func (d *decision) toolSpecs() []messages.ToolSpec {
	specs := make([]messages.ToolSpec, 0, len(builtinTools)+len(d.Offer.Tools())+len(d.Settings.Tools))
	specs = append(specs, d.Settings.Tools...)
	for _, tool := range d.Offer.Tools() {
		if d.allows(tool.Name) && findSpec(d.Settings.Tools, tool.Name) == nil {
			specs = append(specs, tool.ToolSpec)
		}
	}
	for _, tool := range builtinTools {
		if d.has(tool) && (tool.offered == nil || tool.offered(d)) {
			specs = append(specs, tool.ToolSpec)
		}
	}
	return specs
}

func (d *decision) runBuiltin(tool *builtin, callID, arguments string) {
	switch text, err := tool.run(d, callID, []byte(arguments)); {
	case err == nil:
		d.finish(callID, "", say("%s", text))
	case errors.Is(err, registry.ErrArguments):
		d.finish(callID, messages.ToolInvalidArguments, say("%s", shorten(err.Error(), 1000)))
	case !errors.Is(err, errUnderWay):
		d.finish(callID, messages.ToolFailed, say("%s", explain(err)))
	}
}

// explain words an error for a model, with its code if it has one.
func explain(err error) string {
	if reason := messages.ReasonOf(err); reason != "" {
		return string(reason) + ": " + err.Error()
	}
	return err.Error()
}
