package troupe

import (
	"context"
	"errors"

	"troupe/internal/store"
	"troupe/messages"
)

// PutAgent stores a definition as the next version of its name, unless it is the same as
// the latest. Sessions of the agent take it up at their next turn, unless they are pinned.
func (t *Tenant) PutAgent(ctx context.Context, agent messages.Agent) (messages.Agent, error) {
	stored, err := t.putAgent(ctx, agent, 0)
	return stored, t.refuse("", err)
}

// UpdateAgent puts what change makes of an agent's latest version. If another put comes
// between, it calls change again with that one, so that neither is lost.
func (t *Tenant) UpdateAgent(ctx context.Context, name string, change func(*messages.Agent) error) (messages.Agent, error) {
	for {
		latest, err := t.DatedAgent(ctx, name)
		agent := latest.Agent
		if err == nil {
			err = change(&agent)
		}
		if err != nil {
			return messages.Agent{}, err
		}
		agent.Name = name
		if stored, err := t.putAgent(ctx, agent, latest.Version); !errors.Is(err, store.ErrFenced) {
			return stored, t.refuse("", err)
		}
	}
}

func (t *Tenant) putAgent(ctx context.Context, agent messages.Agent, replaces int) (messages.Agent, error) {
	release, refused := t.host.node.Catalog.ReserveStorage(t.name, int64(len(agent.System)))
	if refused != nil {
		return messages.Agent{}, refused
	}
	defer release()
	stored, err := t.host.agents.Put(ctx, t.name, agent, replaces)
	if err != nil {
		return messages.Agent{}, err
	}
	return *stored, nil
}

// Agent returns the latest version of an agent or, for a reference such as "support@3", that one.
func (t *Tenant) Agent(ctx context.Context, ref string) (messages.Agent, error) {
	id, refused := messages.ParseAgentRef(ref)
	if refused != nil {
		return messages.Agent{}, refused
	}
	agent, err := t.host.agents.Get(ctx, t.name, id)
	if err != nil {
		return messages.Agent{}, t.refuse("", err)
	}
	return *agent, nil
}

// Agents lists the latest version of the tenant's own agents and of those that it is granted, by name.
func (t *Tenant) Agents(ctx context.Context) ([]messages.Agent, error) {
	agents, err := t.host.agents.List(ctx, t.name)
	return agents, t.refuse("", err)
}

// DatedAgent is [Tenant.Agent] for the latest version, with the times at which the agent was made and last changed.
func (t *Tenant) DatedAgent(ctx context.Context, name string) (messages.DatedAgent, error) {
	if refused := messages.CheckAgentName(name); refused != nil {
		return messages.DatedAgent{}, messages.Errorf(messages.AgentNotFound, "there is no agent %.80q", name)
	}
	agent, err := t.host.agents.Dated(ctx, t.name, name)
	return agent, t.refuse("", err)
}

// DeleteAgent removes every version of an agent. Its sessions keep the version that they have.
func (t *Tenant) DeleteAgent(ctx context.Context, name string) error {
	return t.refuse("", t.host.agents.Delete(ctx, t.name, name))
}

// SetAgents replaces [Options.Agents]. If one of them is invalid, nothing changes.
func (h *Host) SetAgents(ctx context.Context, agents []messages.Agent) error {
	return h.agents.Configure(ctx, agents)
}

// CheckAgents returns the error for which [Host.SetAgents] would refuse agents, and changes nothing.
func (h *Host) CheckAgents(ctx context.Context, agents []messages.Agent) error {
	return h.agents.Check(ctx, agents)
}
