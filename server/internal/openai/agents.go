package openai

import (
	"cmp"
	"slices"
	"strings"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type agentPath struct {
	Name string `path:"name"`
}

type agentParams struct {
	SettingsParams
	Name     optional[string]   `json:"name"`
	Metadata optional[metadata] `json:"metadata"`
}

func (p *agentParams) applyTo(agent *messages.Agent) (err error) {
	p.Name.applyTo(&agent.Title)
	if p.Metadata.Given {
		agent.Metadata, err = p.Metadata.Value.encode()
	}
	return cmp.Or(err, p.SettingsParams.applyTo(agent))
}

// agentObject has Troupe's name of the agent for its id, and its title for its name.
type agentObject struct {
	Identity
	Object    string   `json:"object"`
	Name      *string  `json:"name"`
	Metadata  metadata `json:"metadata"`
	CreatedAt int64    `json:"created_at"`
	UpdatedAt int64    `json:"updated_at"`
	Settings
}

func showAgent(c *gate.Call, agent messages.DatedAgent) agentObject {
	return agentObject{
		Identity: Identity{agent.Name}, Object: "agent", Name: orNull(agent.Title), Metadata: metadataOf(agent.Metadata),
		CreatedAt: agent.CreatedAt.Unix(), UpdatedAt: agent.UpdatedAt.Unix(), Settings: settingsOf(c.Tenant, &agent.Agent),
	}
}

func agentRoutes(g *gate.Gate) {
	handleBody(g, "POST ", "create-agent", gate.SettingsBody, createAgent)
	handle(g, "GET ", "list-agents", listAgents)
	handle(g, "GET /{name}", "get-agent", func(c *gate.Call, p *agentPath) error { return sendAgent(c, p.Name) })
	handleBody(g, "POST /{name}", "update-agent", gate.SettingsBody, func(c *gate.Call, p *agentPath, body agentParams) error {
		if _, err := c.Tenant.UpdateAgent(c.Context(), p.Name, body.applyTo); err != nil {
			return err
		}
		return sendAgent(c, p.Name)
	})
	handle(g, "DELETE /{name}", "delete-agent", func(c *gate.Call, p *agentPath) error {
		if err := c.Tenant.DeleteAgent(c.Context(), p.Name); err != nil {
			return err
		}
		return sendDeleted(c, "agent", p.Name)
	})
}

func sendAgent(c *gate.Call, name string) error {
	agent, err := c.Tenant.DatedAgent(c.Context(), name)
	if err != nil {
		return err
	}
	return send(c, showAgent(c, agent))
}

func putAgent(c *gate.Call, agent messages.Agent) error {
	if _, err := c.Tenant.PutAgent(c.Context(), agent); err != nil {
		return err
	}
	return sendAgent(c, agent.Name)
}

// createAgent names the agent after the attempt and the definition, so that a retry can find it.
func createAgent(c *gate.Call, attempt *Attempt, body agentParams) error {
	var agent messages.Agent
	if err := body.applyTo(&agent); err != nil {
		return err
	}
	if agent.Model == "" {
		return messages.Invalid("model is required; GET /v1/models lists them")
	}
	start, end := "agent_"+attempt.id(), fingerprint(agent)[:8]
	agent.Name = start + end
	if attempt.Key == "" && !attempt.blind() {
		return putAgent(c, agent)
	}
	agents, err := datedAgents(c)
	if err != nil {
		return err
	}
	for _, other := range agents {
		switch {
		case other.Name == agent.Name:
			return send(c, showAgent(c, other))
		case strings.HasPrefix(other.Name, start):
			return keyReused()
		case attempt.blind() && strings.HasSuffix(other.Name, end) && isRecent(other.CreatedAt):
			return mayRepeat(other.Name)
		}
	}
	return putAgent(c, agent)
}

// datedAgents returns all the tenant's agents, oldest first.
func datedAgents(c *gate.Call) (dated []messages.DatedAgent, _ error) {
	agents, err := c.Tenant.Agents(c.Context())
	for _, agent := range agents {
		switch agent, err := c.Tenant.DatedAgent(c.Context(), agent.Name); {
		case err == nil:
			dated = append(dated, agent)
		case messages.CodeOf(err) != messages.AgentNotFound:
			return nil, err
		}
	}
	slices.SortStableFunc(dated, func(a, b messages.DatedAgent) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return dated, err
}

func listAgents(c *gate.Call, p *Paging) error {
	agents, err := datedAgents(c)
	if err != nil {
		return err
	}
	return sendPageOf(c, *p, agents, func(agent messages.DatedAgent) string { return agent.Name },
		func(agent messages.DatedAgent) (agentObject, error) { return showAgent(c, agent), nil })
}
