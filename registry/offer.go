package registry

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"troupe/messages"
)

// Offer is a frozen view of one tenant's models, tools and commands.
type Offer struct {
	models       []Model
	defaultModel string
	// tools is sorted by name, so that requests keep a stable prefix.
	tools []Tool
	// down names the groups that the tenant has, and whose tools can't be listed now.
	down     []string
	commands map[string]Command
	agents   []string
	grant    Grant
	webhooks []Webhook
	// sharesDisk says that the tenant is one of several.
	sharesDisk bool
	term       context.Context
	removed    bool
	// builtins holds the names of the built-in tools, and whether each is taken.
	builtins map[string]bool
}

func (r *Registry) newOffer(tenant string) *Offer {
	grant, all := r.grants[tenant], tenant == messages.Operator
	offer := &Offer{commands: maps.Clone(r.commands), grant: grant, builtins: r.reserved, term: r.termOf(tenant)}
	offer.sharesDisk, offer.removed = !all && len(r.grants) > 1, offer.term.Err() != nil
	if offer.removed {
		return offer
	}
	for _, model := range r.models {
		if all || grant.Models == nil || slices.Contains(grant.Models, model.Name) {
			offer.models = append(offer.models, model)
			if offer.defaultModel == "" || model.Name == r.defaultModel {
				offer.defaultModel = model.Name
			}
		}
	}
	for _, webhook := range r.webhooks {
		if webhook.Tenant == tenant {
			offer.webhooks = append(offer.webhooks, webhook)
		}
	}
	for _, name := range r.agents {
		if all || slices.Contains(grant.Agents, name) {
			offer.agents = append(offer.agents, name)
		}
	}
	granted := func(group string) bool { return all || group == "" || slices.Contains(grant.ToolGroups, group) }
	for group, tools := range r.groups {
		if granted(group) {
			offer.tools = append(offer.tools, tools...)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(r.down)) {
		if r.down[group] && granted(group) {
			offer.down = append(offer.down, group)
		}
	}
	slices.SortFunc(offer.tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return offer
}

// MaxTurns is that of the tenant's [Grant].
func (o *Offer) MaxTurns() int { return o.grant.MaxTurns }

// compactionBytes is about the most that a store needs for a second copy of what it is compacting.
const compactionBytes = 128 << 20

// MaxStorage returns how many bytes the tenant may hold while the disk has so many left.
func (o *Offer) MaxStorage(free int64) int64 {
	switch {
	case o.grant.MaxStorage > 0:
		return o.grant.MaxStorage
	case o.sharesDisk && free > 0:
		// A disk that is full is the host's fault, and the store says so itself.
		return max(free/2, free-compactionBytes)
	default:
		return math.MaxInt64
	}
}

// Term ends when the tenant is removed.
func (o *Offer) Term() context.Context { return o.term }

// ErrRemoved refuses every model to a tenant that is removed.
var ErrRemoved = messages.Errorf(messages.RequestForbidden, "this tenant has been removed from the host, and can use no model or tool")

// Agents names the host's agents that the tenant is granted. The slice is shared, and must not be changed.
func (o *Offer) Agents() []string { return o.agents }

// DefaultModel names the model of sessions that name none.
func (o *Offer) DefaultModel() string { return o.defaultModel }

// Model finds a model. Its refusal lists the ones that there are.
func (o *Offer) Model(name string) (Model, *messages.Error) {
	if o.removed {
		return Model{}, ErrRemoved
	}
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

// MatchTool reports whether a tool's name fits an entry of allowedTools, which may end in "*".
func MatchTool(pattern, name string) bool {
	start, wild := strings.CutSuffix(pattern, "*")
	return name == pattern || wild && strings.HasPrefix(name, start)
}

// MayHaveTool reports whether an entry of allowedTools fits a built-in tool, one on
// offer, or one that a group may have when it is no longer down.
func (o *Offer) MayHaveTool(pattern string) bool {
	for name := range o.builtins {
		if MatchTool(pattern, name) {
			return true
		}
	}
	return slices.ContainsFunc(o.tools, func(tool Tool) bool { return MatchTool(pattern, tool.Name) }) ||
		slices.ContainsFunc(o.down, func(group string) bool {
			return MatchTool(pattern, group+"__") || strings.HasPrefix(pattern, group+"__") && IsToolName(strings.TrimSuffix(pattern, "*"))
		})
}

// Tools lists the tools by name. The slice is shared, and must not be changed.
func (o *Offer) Tools() []Tool { return o.tools }

// DownGroups names the tenant's tool groups that are down. The slice is shared, and must not be changed.
func (o *Offer) DownGroups() []string { return o.down }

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
