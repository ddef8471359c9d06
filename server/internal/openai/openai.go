// Package openai serves OpenAI's Agents API, as its official SDKs call it, over the Go API.
//
// Its sessions, subagents and agents are Troupe's own. What that API calls a turn is a run
// here, since it lasts until the subagents have answered, and an automation is a timer. The
// package stores nothing: each id that it makes up holds the place in a log that it stands for.
package openai

import (
	"fmt"
	"net/http"
	"strings"

	"troupe/messages"
	"troupe/server/internal/gate"
)

const (
	prefix     = "/openai/"
	agentsPath = prefix + "v1/agents"
)

// Register adds the routes.
func Register(g *gate.Gate) {
	g.AddProtocol(gate.Protocol{Prefix: prefix, Refusal: shapeRefusal, NoRoute: explainNoRoute})
	agentRoutes(g)
	sessionRoutes(g)
	inputRoutes(g)
	streamRoutes(g)
	historyRoutes(g)
	subagentRoutes(g)
	automationRoutes(g)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		// Without a route of its own, this path would be taken for that of an agent.
		refuseRoute(g, method+" /environments", "environments", lacks["environments"])
	}
}

// route describes a route whose pattern has its path below that of the agents.
func route(pattern, id string, maxBody int64) gate.Route {
	method, path, _ := strings.Cut(pattern, " ")
	return gate.Route{Pattern: method + " " + agentsPath + path, ID: "openai-" + id, MaxBody: maxBody}
}

// handle adds a route that takes no body. Its handler writes the answer.
func handle[P any](g *gate.Gate, pattern, id string, handler func(*gate.Call, *P) error) {
	gate.Handle(g, route(pattern, id, 0), func(c *gate.Call, p *P) (*gate.None, error) { return nil, handler(c, p) })
}

// handleBody adds a route whose body is a B. Its handler writes the answer.
func handleBody[P, B any](g *gate.Gate, pattern, id string, maxBody int64, handler func(*gate.Call, *P, B) error) {
	gate.HandleBody(g, route(pattern, id, maxBody), func(c *gate.Call, p *P, body B) (*gate.None, error) { return nil, handler(c, p, body) })
}

func refuseRoute(g *gate.Gate, pattern, name, why string) {
	handle(g, pattern, "unsupported", func(*gate.Call, *gate.None) error { return unsupported(name, why) })
}

func send(c *gate.Call, value any) error {
	text, err := messages.Marshal(value)
	if err == nil {
		c.Send(http.StatusOK, gate.JSONType, append(text, '\n'))
	}
	return err
}

func sendDeleted(c *gate.Call, object, id string) error {
	return send(c, map[string]any{"id": id, "object": object + ".deleted", "deleted": true})
}

// lacks says, by a segment of their paths, why whole resources are missing.
var lacks = map[string]string{
	"environments": `Troupe runs no sandbox; use the environment {"type": "none"}`,
	"vaults":       "the operator keeps an MCP server's credentials in the host's config",
	"artifacts":    "they are a sandbox's files, and Troupe runs no sandbox",
	"traces":       "read the session's items, or its events in Troupe's own API",
}

func explainNoRoute(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		if why := lacks[segment]; why != "" {
			return unsupported(segment, why).Error()
		}
	}
	return fmt.Sprintf("there is no route %.80q; of OpenAI's API, Troupe serves only the Agents API, with the base URL /openai/v1", path)
}

// These codes are those of OpenAI's API. Any other refusal has Troupe's code.
const (
	codeUnsupported messages.Code = "unsupported_parameter"
	codeInvalid     messages.Code = "invalid_request_error"
	codeNotFound    messages.Code = "resource_not_found"
)

func unsupported(name, why string) error {
	return &gate.Problem{Status: http.StatusBadRequest, Code: codeUnsupported, Detail: fmt.Sprintf("Troupe does not support %s: %s", name, why)}
}

func notFound(what, id string) error {
	return &gate.Problem{Status: http.StatusNotFound, Code: codeNotFound, Detail: fmt.Sprintf("there is no %s %.80q here", what, id)}
}

type errorObject struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func shapeRefusal(p *gate.Problem, header http.Header) any {
	shaped := errorObject{Message: p.Detail, Type: string(codeInvalid), Code: string(p.Code)}
	if p.Reason != "" {
		shaped.Code = string(p.Reason)
	}
	switch {
	case p.Status == http.StatusUnprocessableEntity:
		p.Status = http.StatusBadRequest
	case p.Status == http.StatusUnauthorized:
		shaped.Type = "authentication_error"
	case p.Status == http.StatusTooManyRequests:
		shaped.Type = "rate_limit_error"
	case p.Status >= http.StatusInternalServerError:
		shaped.Type = "server_error"
	}
	if p.Status == http.StatusConflict || p.Status == http.StatusInsufficientStorage {
		// The SDKs would send these again at once, to no avail.
		header.Set("X-Should-Retry", "false")
	}
	return map[string]errorObject{"error": shaped}
}

// orNull returns nil for the zero value, which the API writes as null.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
