package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"troupe/messages"
)

// Registry is safe for concurrent use.
type Registry struct {
	mu           sync.RWMutex
	reserved     map[string]bool
	models       []Model
	defaultModel string
	// groups holds tools by group. The group "" is everyone's.
	groups   map[string][]Tool
	commands map[string]Command
	agents   []string
	grants   map[string]Grant
	webhooks []Webhook
	// terms holds the term of each tenant that has had a grant.
	terms map[string]term
	// grantsRequired makes any tenant without a grant a removed one.
	grantsRequired bool
	offers         map[string]*Offer
	// down holds the groups whose tools can't be listed now.
	down map[string]bool

	watch struct {
		sync.Mutex
		report   func(ToolNote)
		reported []ToolNote
	}
}

// New returns a registry in which the names of the built-in tools are taken and
// the built-in commands are listed. Sessions run those themselves. The optional
// tools are built in too, but their names stay free for others.
func New(builtinTools []string, builtinCommands []messages.CommandInfo, optionalTools ...string) *Registry {
	r := &Registry{
		reserved: map[string]bool{},
		groups:   map[string][]Tool{},
		commands: map[string]Command{},
		offers:   map[string]*Offer{},
		down:     map[string]bool{},
		terms:    map[string]term{},
	}
	for _, name := range builtinTools {
		r.reserved[name] = true
	}
	for _, name := range optionalTools {
		r.reserved[name] = false
	}
	for _, info := range builtinCommands {
		r.commands[info.Name] = Command{CommandInfo: info}
	}
	return r
}

// change runs edit under the lock and drops the cached offers, which it may outdate.
func (r *Registry) change(edit func() error) error {
	defer r.reportToolNotes()
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.offers)
	return edit()
}

// maxModelName keeps a name within what the store can index a wait by.
const maxModelName = 240

// AddModel offers a model. The first is the default until another is set.
func (r *Registry) AddModel(model Model) error {
	if model.Name == "" || model.Provider == nil {
		return errors.New("a model needs a name and a provider")
	}
	if len(model.Name) > maxModelName || strings.Contains(model.Name, "\n") {
		return fmt.Errorf("the model name %.80q must be one line of at most %d bytes", model.Name, maxModelName)
	}
	if min(model.ContextWindow, model.MaxImages, model.MaxImageBytes) < 0 {
		return fmt.Errorf("the model %s has a negative limit; 0 means the default", model.Name)
	}
	if err := model.Price.Check(); err != nil {
		return fmt.Errorf("the price of the model %s %w", model.Name, err)
	}
	model.Origin = messages.OpaqueOrigin(cmp.Or(model.Origin, model.Name))
	model.MaxImages = cmp.Or(model.MaxImages, DefaultMaxImages)
	model.MaxImageBytes = cmp.Or(model.MaxImageBytes, DefaultMaxImageBytes)
	model.ModelInfo = copyModel(model.ModelInfo)
	return r.change(func() error {
		if r.hasModel(model.Name) {
			return fmt.Errorf("there is already a model named %q", model.Name)
		}
		r.models = append(r.models, model)
		return nil
	})
}

func copyModel(info messages.ModelInfo) messages.ModelInfo {
	if info.Images != nil {
		info.Images = new(*info.Images)
	}
	info.Price = info.Price.Clone()
	return info
}

func (r *Registry) hasModel(name string) bool {
	return slices.ContainsFunc(r.models, func(m Model) bool { return m.Name == name })
}

// SetDefaultModel names the model of sessions that name none.
func (r *Registry) SetDefaultModel(name string) error {
	return r.change(func() error {
		if !r.hasModel(name) {
			return fmt.Errorf("the default model %q is not one of the models", name)
		}
		r.defaultModel = name
		return nil
	})
}

// AddTool offers a tool to every tenant.
func (r *Registry) AddTool(tool Tool) error {
	return r.change(func() error { return r.setGroup("", append(slices.Clone(r.groups[""]), tool)) })
}

// SetToolGroup replaces a set of tools that come and go together, such as an MCP
// server's. Only tenants that are granted the group have them. If any tool is
// invalid or its name is taken, nothing changes.
func (r *Registry) SetToolGroup(group string, tools []Tool) error {
	if group == "" {
		return errors.New("a tool group needs a name")
	}
	return r.change(func() error { return r.setGroup(group, slices.Clone(tools)) })
}

// SetToolGroupDown says whether a group's source is out of reach. While it is, a
// session's allowedTools may have any name that begins with the group's and "__".
func (r *Registry) SetToolGroupDown(group string, down bool) {
	_ = r.change(func() error {
		r.down[group] = down
		return nil
	})
}

func (r *Registry) setGroup(group string, tools []Tool) error {
	taken := maps.Clone(r.reserved)
	for other, theirs := range r.groups {
		for _, tool := range theirs {
			taken[tool.Name] = taken[tool.Name] || other != group
		}
	}
	for i, tool := range tools {
		spec, err := CheckSpec(tool.ToolSpec)
		switch {
		case err != nil:
			return err
		case taken[tool.Name]:
			return fmt.Errorf("there is already a tool named %q", tool.Name)
		case tool.Run == nil:
			return fmt.Errorf("the tool %s has no Run function", tool.Name)
		}
		taken[tool.Name] = true
		spec.Ask = spec.Ask || tool.Ask
		tools[i].Ask = spec.Ask
		tools[i].ToolSpec, tools[i].Timeout = spec, cmp.Or(tool.Timeout, DefaultToolTimeout)
	}
	r.groups[group] = tools
	return nil
}

// AddCommand offers a command to every tenant.
func (r *Registry) AddCommand(command Command) error {
	if !commandName.MatchString(command.Name) {
		return fmt.Errorf("the command name %q is not a lower-case letter followed by up to 63 letters, digits, _ or -", command.Name)
	}
	if command.Run == nil {
		return fmt.Errorf("the command /%s has no Run function", command.Name)
	}
	command.CommandInfo = copyInfo(command.CommandInfo)
	return r.change(func() error {
		if _, taken := r.commands[command.Name]; taken {
			return fmt.Errorf("there is already a command named /%s", command.Name)
		}
		r.commands[command.Name] = command
		return nil
	})
}

func copyInfo(info messages.CommandInfo) messages.CommandInfo {
	if info.Input != nil {
		info.Input = new(*info.Input)
	}
	return info
}

// SetAgentNames says which agents the host has. The host calls it once their definitions are stored.
func (r *Registry) SetAgentNames(names []string) {
	_ = r.change(func() error {
		r.agents = slices.Clone(names)
		return nil
	})
}

// Offer returns a tenant's share as it is now.
func (r *Registry) Offer(tenant string) *Offer {
	r.mu.RLock()
	offer := r.offers[tenant]
	r.mu.RUnlock()
	if offer != nil {
		return offer
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offers[tenant] = r.newOffer(tenant)
	return r.offers[tenant]
}
