package native

import (
	"troupe/messages"
	"troupe/server/internal/gate"
)

type modelList struct {
	Models       []messages.ModelInfo `json:"models"`
	DefaultModel string               `json:"defaultModel"`
}

type commandList struct {
	Commands []messages.CommandInfo `json:"commands"`
}

func offerRoutes(g *gate.Gate) {
	gate.Handle(g, gate.Route{Pattern: "GET /v1/models", ID: "list-models", Summary: "List the caller's models"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[modelList], error) {
			models, defaultModel := c.Tenant.Models()
			return gate.Answer(modelList{models, defaultModel}, nil)
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/tools", ID: "list-tools", Summary: "List the tools that allowedTools can name"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[messages.ToolList], error) {
			return gate.Answer(c.Tenant.Tools(), nil)
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/commands", ID: "list-commands", Summary: "List the commands"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[commandList], error) {
			return gate.Answer(commandList{c.Tenant.Commands()}, nil)
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/limits", ID: "get-limits", Summary: "Get what a message may hold"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[messages.Limits], error) {
			return gate.Answer(c.Caller.Limits(), nil)
		})
}
