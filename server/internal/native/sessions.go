package native

import (
	"net/http"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type listParams struct {
	Limit      int                    `query:"limit" minimum:"1" maximum:"1000" doc:"50 unless given."`
	Cursor     string                 `query:"cursor" doc:"The nextCursor of the page before."`
	ExternalID string                 `query:"externalId" doc:"Finds the one session with this externalId."`
	Search     string                 `query:"q" doc:"Only sessions whose title has this text, in any case."`
	Order      messages.ListOrder     `query:"order" enum:"created,updated" doc:"The time to sort by; created unless given."`
	User       string                 `query:"user" doc:"Only this end user's sessions."`
	Agent      string                 `query:"agent" doc:"Only sessions of the agent with this name."`
	Status     messages.Status        `query:"status" enum:"idle,running,waiting"`
	LastRun    messages.TurnEndReason `query:"lastRun" doc:"Only sessions whose last run ended for this reason, such as error."`
}

type subagentList struct {
	Subagents []messages.Session `json:"subagents"`
}

type sessionReply = gate.Reply[messages.Session]

func sessionRoutes(g *gate.Gate) {
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions", ID: "create-session", Summary: "Create a session", Status: http.StatusCreated, MaxBody: gate.SettingsBody},
		func(c *gate.Call, _ *gate.None, request messages.CreateRequest) (*sessionReply, error) {
			return gate.Answer(c.Caller.Create(c.Context(), request))
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions", ID: "list-sessions", Summary: "List top-level sessions, latest first"},
		func(c *gate.Call, p *listParams) (*gate.Reply[messages.SessionPage], error) {
			return gate.Answer(c.Caller.List(c.Context(), messages.ListRequest(*p)))
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}", ID: "get-session", Summary: "Get a session"},
		func(c *gate.Call, p *gate.SessionPath) (*sessionReply, error) {
			return gate.Answer(c.Caller.Get(c.Context(), p.ID))
		})
	gate.HandleBody(g, gate.Route{Pattern: "PATCH /v1/sessions/{id}", ID: "update-session", Summary: "Change a session's settings", MaxBody: gate.SettingsBody},
		func(c *gate.Call, p *gate.SessionPath, request messages.UpdateRequest) (*sessionReply, error) {
			return gate.Answer(c.Caller.Update(c.Context(), p.ID, request))
		})
	gate.Handle(g, gate.Route{Pattern: "DELETE /v1/sessions/{id}", ID: "delete-session", Summary: "Delete a session and its descendants"},
		func(c *gate.Call, p *gate.SessionPath) (*gate.None, error) {
			return nil, c.Caller.Delete(c.Context(), p.ID)
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/fork", ID: "fork-session", Summary: "Copy a session's finished turns", Status: http.StatusCreated, MaxBody: gate.SmallBody},
		func(c *gate.Call, p *gate.SessionPath, request messages.ForkRequest) (*sessionReply, error) {
			return gate.Answer(c.Tenant.Fork(c.Context(), p.ID, request))
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/subagents", ID: "start-subagent", Summary: "Start a child", Status: http.StatusCreated, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *gate.SessionPath, request messages.SubagentRequest) (*sessionReply, error) {
			return gate.Answer(c.Tenant.StartSubagent(c.Context(), p.ID, request))
		})
	gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/subagents", ID: "list-subagents", Summary: "List a session's direct children"},
		func(c *gate.Call, p *gate.SessionPath) (*gate.Reply[subagentList], error) {
			children, err := c.Tenant.Subagents(c.Context(), p.ID)
			return gate.Answer(subagentList{children}, err)
		})
}
