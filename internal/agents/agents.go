// Package agents keeps agent definitions: each tenant's own, and those of the host's
// config, which tenants are granted. Both kinds are versioned in the store, so all
// nodes of a cluster agree on what a name and a version mean.
package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
)

// configured starts the stored name of an agent of the config, which is kept with
// the operator's own. No name that a caller can give has a slash.
const configured = "config/"

// Directory is safe for concurrent use.
type Directory struct {
	store    store.Agents
	registry *registry.Registry
	cache    cache
}

// New returns a directory that has no configured agents yet.
func New(db store.Agents, offered *registry.Registry) *Directory {
	return &Directory{store: db, registry: offered}
}

// place is where the store has a definition.
type place struct {
	tenant, name string
	version      int
}

// locate prefers an agent of the config to the tenant's own of the same name.
func (d *Directory) locate(tenant string, id messages.AgentID) place {
	if d.isConfigured(tenant, id.Name) {
		return place{messages.Operator, configured + id.Name, id.Version}
	}
	return place{tenant, id.Name, id.Version}
}

func (d *Directory) isConfigured(tenant, name string) bool {
	return slices.Contains(d.registry.Offer(tenant).Agents(), name)
}

// Get reads an agent from the store.
func (d *Directory) Get(ctx context.Context, tenant string, id messages.AgentID) (*messages.Agent, error) {
	found, err := d.read(ctx, d.locate(tenant, id))
	return found.agent, nameMissing(id, err)
}

// findTimeout gives up on a store that is slow. A session then goes on with the definition that it has.
const findTimeout = 10 * time.Second

// Find is Get for sessions, which look at every turn. Its result is shared, and may
// be [MaxAge] behind a change that another node made.
func (d *Directory) Find(ctx context.Context, tenant string, id messages.AgentID) (*messages.Agent, error) {
	at := d.locate(tenant, id)
	found, err := d.cache.get(at, func() (entry, error) {
		ctx, cancel := context.WithTimeout(ctx, findTimeout)
		defer cancel()
		return d.read(ctx, at)
	})
	return found.agent, nameMissing(id, err)
}

func (d *Directory) read(ctx context.Context, at place) (entry, error) {
	started := time.Now()
	stored, err := d.store.Agent(ctx, at.tenant, at.name, at.version)
	if err != nil {
		return entry{}, err
	}
	agent, err := decode(stored)
	return entry{agent: agent, bytes: len(stored.Definition), readAt: started}, err
}

func nameMissing(id messages.AgentID, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return messages.Errorf(messages.AgentNotFound, "there is no agent %q; GET /v1/agents lists them", id)
	}
	return err
}

func decode(stored store.Agent) (*messages.Agent, error) {
	var agent messages.Agent
	if err := messages.Unmarshal(stored.Definition, &agent); err != nil {
		return nil, fmt.Errorf("%w: version %d of the agent %s: %w", store.ErrDamaged, stored.Version, stored.Name, err)
	}
	agent.Version = stored.Version
	return &agent, nil
}

// List returns the latest version of each of a tenant's agents, sorted by name.
func (d *Directory) List(ctx context.Context, tenant string) ([]messages.Agent, error) {
	stored, err := d.store.Agents(ctx, tenant)
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(own store.Agent) bool {
		return strings.HasPrefix(own.Name, configured) || d.isConfigured(tenant, own.Name)
	})
	for _, name := range d.registry.Offer(tenant).Agents() {
		granted, err := d.store.Agent(ctx, messages.Operator, configured+name, 0)
		if err != nil {
			return nil, err
		}
		stored = append(stored, granted)
	}
	list := make([]messages.Agent, len(stored))
	for i := range stored {
		agent, err := decode(stored[i])
		if err != nil {
			return nil, err
		}
		list[i] = *agent
	}
	slices.SortFunc(list, func(a, b messages.Agent) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// Put checks a definition and stores it as a tenant's own. replaces is as for [store.Agents.PutAgent].
func (d *Directory) Put(ctx context.Context, tenant string, agent messages.Agent, replaces int) (*messages.Agent, error) {
	if d.isConfigured(tenant, agent.Name) {
		return nil, notYours(agent.Name)
	}
	agent, err := d.check(ctx, place{tenant: tenant, name: agent.Name}, agent)
	if err != nil {
		return nil, err
	}
	for _, ref := range agent.Subagents {
		id, _ := messages.ParseAgentRef(ref)
		if id == (messages.AgentID{Name: agent.Name}) {
			continue
		}
		_, err := d.Get(ctx, tenant, id)
		if messages.CodeOf(err) == messages.AgentNotFound {
			return nil, messages.Invalid("subagents has %q, but there is no such agent; put that one first", ref)
		}
		if err != nil {
			return nil, err
		}
	}
	agent.Configured = false
	return d.write(ctx, tenant, agent.Name, agent, replaces)
}

// check lets an agent keep the names of tools that its latest version has. Otherwise a
// host could not start again once an MCP server had dropped one of them.
func (d *Directory) check(ctx context.Context, at place, agent messages.Agent) (messages.Agent, error) {
	if refusal := messages.CheckAgentName(agent.Name); refusal != nil {
		return agent, refusal
	}
	var known []string
	switch latest, err := d.read(ctx, at); {
	case err == nil:
		known = slices.Concat(latest.agent.AllowedTools, latest.agent.VisibleTools)
	case !errors.Is(err, store.ErrNotFound):
		return agent, err
	}
	agent, refusal := session.CheckAgent(agent, known, d.registry.Offer(at.tenant))
	if refusal != nil {
		return agent, refusal
	}
	return agent, nil
}

func notYours(name string) error {
	return messages.Errorf(messages.RequestConflict, "the agent %s comes from the host's config, and can be changed only there", name)
}

// write stores a definition as the next version, unless it is the latest already.
func (d *Directory) write(ctx context.Context, tenant, name string, agent messages.Agent, replaces int) (*messages.Agent, error) {
	agent.Version = 0
	definition, err := messages.Marshal(&agent)
	if err != nil {
		return nil, messages.Invalid("the agent %s is not valid JSON: %v", agent.Name, err)
	}
	// Reading first lets a host with a full disk start with the config that it had.
	stored, err := d.store.Agent(ctx, tenant, name, 0)
	if err != nil || !slices.Equal(stored.Definition, definition) {
		stored, err = d.store.PutAgent(ctx, tenant, name, definition, replaces)
	}
	d.cache.forget(tenant, name)
	if err != nil {
		return nil, err
	}
	return decode(stored)
}

// Delete removes every version of a tenant's own agent.
func (d *Directory) Delete(ctx context.Context, tenant, name string) error {
	if refusal := messages.CheckAgentName(name); refusal != nil {
		return refusal
	}
	if d.isConfigured(tenant, name) {
		return notYours(name)
	}
	defer d.cache.forget(tenant, name)
	return nameMissing(messages.AgentID{Name: name}, d.store.DeleteAgent(ctx, tenant, name))
}

// Configure replaces the agents of the host's config. If one of them is invalid, nothing changes.
func (d *Directory) Configure(ctx context.Context, agents []messages.Agent) error {
	checked, names, err := d.checkConfigured(ctx, agents)
	if err != nil {
		return err
	}
	for _, agent := range checked {
		if _, err := d.write(ctx, messages.Operator, configured+agent.Name, agent, 0); err != nil {
			return fmt.Errorf("storing the agent %s: %w", agent.Name, err)
		}
	}
	d.registry.SetAgentNames(names)
	return nil
}

// Check returns the error for which Configure would refuse agents.
func (d *Directory) Check(ctx context.Context, agents []messages.Agent) error {
	_, _, err := d.checkConfigured(ctx, agents)
	return err
}

func (d *Directory) checkConfigured(ctx context.Context, agents []messages.Agent) (checked []messages.Agent, names []string, _ error) {
	for _, agent := range agents {
		agent, err := d.check(ctx, place{tenant: messages.Operator, name: configured + agent.Name}, agent)
		if err != nil {
			return nil, nil, fmt.Errorf("the agent %.80q: %w", agent.Name, err)
		}
		if slices.Contains(names, agent.Name) {
			return nil, nil, fmt.Errorf("there are two agents named %q", agent.Name)
		}
		agent.Configured = true
		checked, names = append(checked, agent), append(names, agent.Name)
	}
	for _, agent := range checked {
		for _, ref := range agent.Subagents {
			if id, _ := messages.ParseAgentRef(ref); !slices.Contains(names, id.Name) {
				return nil, nil, fmt.Errorf("the agent %q has the subagent %q, which is not one of the host's agents", agent.Name, ref)
			}
		}
	}
	return checked, names, nil
}
