package client

import (
	"context"
	"net/http"

	"troupe/messages"
)

// agentPath refuses a name such as "" or "..", which would lead to another route.
func agentPath(name string) (string, error) {
	if refusal := messages.CheckAgentName(name); refusal != nil {
		return "", refusal
	}
	return "/v1/agents/" + name, nil
}

// PutAgent stores a definition as the next version of its name, unless it is the same as the latest.
func (c *Client) PutAgent(ctx context.Context, agent messages.Agent) (messages.Agent, error) {
	path, err := agentPath(agent.Name)
	if err != nil {
		return messages.Agent{}, err
	}
	return Call[messages.Agent](ctx, c, http.MethodPut, path, agent)
}

// Agent returns the latest version of an agent or, for a reference such as "support@3", that one.
func (c *Client) Agent(ctx context.Context, ref string) (messages.Agent, error) {
	id, refusal := messages.ParseAgentRef(ref)
	if refusal != nil {
		return messages.Agent{}, refusal
	}
	return Call[messages.Agent](ctx, c, http.MethodGet, "/v1/agents/"+id.Name+query(map[string]string{"version": number(id.Version)}), nil)
}

// Agents lists the latest version of each of the caller's agents, by name.
func (c *Client) Agents(ctx context.Context) ([]messages.Agent, error) {
	list, err := Call[struct {
		Agents []messages.Agent `json:"agents"`
	}](ctx, c, http.MethodGet, "/v1/agents", nil)
	return list.Agents, err
}

// DeleteAgent removes every version of an agent. Its sessions keep the version that they have.
func (c *Client) DeleteAgent(ctx context.Context, name string) error {
	path, err := agentPath(name)
	if err != nil {
		return err
	}
	return c.send(ctx, http.MethodDelete, path, nil)
}
