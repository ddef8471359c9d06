package registry

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"troupe/messages"
)

// Offer is a frozen view of one tenant's models, tools and commands.
type Offer struct {
	models       []Model
	defaultModel string
	// tools is sorted by name, so that requests keep a stable prefix.
	tools    []Tool
	commands map[string]Command
	maxTurns int
	// builtins holds the names of the built-in tools.
	builtins map[string]bool
}

func (r *Registry) newOffer(tenant string) *Offer {
	grant, all := r.grants[tenant], tenant == messages.Operator
	offer := &Offer{commands: maps.Clone(r.commands), maxTurns: grant.MaxTurns, builtins: r.reserved}
	for _, model := range r.models {
		if all || grant.Models == nil || slices.Contains(grant.Models, model.Name) {
			offer.models = append(offer.models, model)
			if offer.defaultModel == "" || model.Name == r.defaultModel {
				offer.defaultModel = model.Name
			}
		}
	}
	for group, tools := range r.groups {
		if all || group == "" || slices.Contains(grant.ToolGroups, group) {
			offer.tools = append(offer.tools, tools...)
		}
	}
	slices.SortFunc(offer.tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return offer
}

// MaxTurns is that of the tenant's [Grant].
func (o *Offer) MaxTurns() int { return o.maxTurns }

// DefaultModel names the model of sessions that name none.
func (o *Offer) DefaultModel() string { return o.defaultModel }

// Model finds a model. Its refusal lists the ones that there are.
func (o *Offer) Model(name string) (Model, *messages.Error) {
	for _, model := range o.models {
		if model.Name == name {
			return model, nil
		}
	}
	names := make([]string, len(o.models))
	for i, model := range o.models {
		names[i] = model.Name
	}
	return Model{}, messages.Invalid("there is no model %.80q; choose from: %s", name, strings.Join(names, ", "))
}

// Models lists copies of the models' descriptors, in the order in which they were added.
func (o *Offer) Models() []messages.ModelInfo {
	infos := make([]messages.ModelInfo, len(o.models))
	for i, model := range o.models {
		infos[i] = copyModel(model.ModelInfo)
	}
	return infos
}

// Tool finds a tool.
func (o *Offer) Tool(name string) (Tool, bool) {
	i, found := slices.BinarySearchFunc(o.tools, name, func(tool Tool, name string) int { return cmp.Compare(tool.Name, name) })
	if !found {
		return Tool{}, false
	}
	return o.tools[i], true
}

// HasToolName reports whether a tool on offer, or a built-in one, has a name.
func (o *Offer) HasToolName(name string) bool {
	_, found := o.Tool(name)
	return found || o.builtins[name]
}

// Tools lists the tools by name. The slice is shared, and must not be changed.
func (o *Offer) Tools() []Tool { return o.tools }

// Command finds a command. A built-in one has no Run.
func (o *Offer) Command(name string) (Command, bool) {
	command, found := o.commands[name]
	return command, found
}

// Commands lists copies of the commands' descriptors, by name.
func (o *Offer) Commands() []messages.CommandInfo {
	var infos []messages.CommandInfo
	for _, name := range slices.Sorted(maps.Keys(o.commands)) {
		infos = append(infos, copyInfo(o.commands[name].CommandInfo))
	}
	return infos
}
