package server

import "troupe/messages"

type modelList struct {
	Models       []messages.ModelInfo `json:"models"`
	DefaultModel string               `json:"defaultModel"`
}

type commandList struct {
	Commands []messages.CommandInfo `json:"commands"`
}

func (s *Server) offerRoutes() {
	handle(s, route{pattern: "GET /v1/models", id: "list-models", summary: "List the caller's models"},
		func(c *call, _ *none) (*reply[modelList], error) {
			models, defaultModel := c.tenant.Models()
			return answer(modelList{models, defaultModel}, nil)
		})
	handle(s, route{pattern: "GET /v1/commands", id: "list-commands", summary: "List the commands"},
		func(c *call, _ *none) (*reply[commandList], error) {
			return answer(commandList{c.tenant.Commands()}, nil)
		})
	handle(s, route{pattern: "GET /v1/limits", id: "get-limits", summary: "Get what a message may hold"},
		func(c *call, _ *none) (*reply[messages.Limits], error) {
			return answer(c.tenant.Limits(), nil)
		})
}
