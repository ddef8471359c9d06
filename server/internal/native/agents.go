package native

import (
	"troupe/messages"
	"troupe/server/internal/gate"
)

// AgentPath is the parameter of every route under an agent.
type AgentPath struct {
	Name string `path:"name" doc:"The agent's name."`
}

type agentParams struct {
	AgentPath
	Version int `query:"version" minimum:"1" doc:"The latest unless given."`
}

type agentList struct {
	Agents []messages.Agent `json:"agents"`
}

type agentReply = gate.Reply[messages.Agent]

func agentRoutes(g *gate.Gate) {
	gate.HandleBody(g, gate.Route{Pattern: "PUT /v1/agents/{name}", ID: "put-agent", Summary: "Define an agent, or its next version", MaxBody: gate.SettingsBody},
		func(c *gate.Call, p *AgentPath, agent messages.Agent) (*agentReply, error) {
			if agent.Name != "" && agent.Name != p.Name {
				return nil, messages.Invalid("the body names the agent %.80q, and the path %.80q", agent.Name, p.Name)
			}
			agent.Name = p.Name
			return gate.Answer(c.Tenant.PutAgent(c.Context(), agent))
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/agents", ID: "list-agents", Summary: "List the latest version of each agent"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[agentList], error) {
			agents, err := c.Tenant.Agents(c.Context())
			return gate.Answer(agentList{agents}, err)
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/agents/{name}", ID: "get-agent", Summary: "Get a version of an agent"},
		func(c *gate.Call, p *agentParams) (*agentReply, error) {
			return gate.Answer(c.Tenant.Agent(c.Context(), messages.AgentID{Name: p.Name, Version: p.Version}.String()))
		})
	gate.Handle(g, gate.Route{Pattern: "DELETE /v1/agents/{name}", ID: "delete-agent", Summary: "Delete every version of an agent"},
		func(c *gate.Call, p *AgentPath) (*gate.None, error) {
			return nil, c.Tenant.DeleteAgent(c.Context(), p.Name)
		})
}
