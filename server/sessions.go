package server

import (
	"net/http"

	"troupe/messages"
)

// SessionPath is the parameter of every route under a session. huma reads only
// embedded types that are exported.
type SessionPath struct {
	ID string `path:"id" doc:"The session's id."`
}

type listParams struct {
	Limit      int    `query:"limit" minimum:"1" maximum:"1000" doc:"50 unless given."`
	Cursor     string `query:"cursor" doc:"The nextCursor of the page before."`
	ExternalID string `query:"externalId" doc:"Finds the one session with this externalId."`
}

type subagentList struct {
	Subagents []messages.Session `json:"subagents"`
}

type sessionReply = reply[messages.Session]

func (s *Server) sessionRoutes() {
	handleBody(s, route{pattern: "POST /v1/sessions", id: "create-session", summary: "Create a session", status: http.StatusCreated, maxBody: settingsBody},
		func(c *call, _ *none, request messages.CreateRequest) (*sessionReply, error) {
			return answer(c.tenant.Create(c.ctx(), request))
		})
	handle(s, route{pattern: "GET /v1/sessions", id: "list-sessions", summary: "List top-level sessions, latest first"},
		func(c *call, p *listParams) (*reply[messages.SessionPage], error) {
			return answer(c.tenant.List(c.ctx(), messages.ListRequest(*p)))
		})
	handle(s, route{pattern: "GET /v1/sessions/{id}", id: "get-session", summary: "Get a session"},
		func(c *call, p *SessionPath) (*sessionReply, error) {
			return answer(c.tenant.Get(c.ctx(), p.ID))
		})
	handleBody(s, route{pattern: "PATCH /v1/sessions/{id}", id: "update-session", summary: "Change a session's settings", maxBody: settingsBody},
		func(c *call, p *SessionPath, request messages.UpdateRequest) (*sessionReply, error) {
			return answer(c.tenant.Update(c.ctx(), p.ID, request))
		})
	handle(s, route{pattern: "DELETE /v1/sessions/{id}", id: "delete-session", summary: "Delete a session and its descendants"},
		func(c *call, p *SessionPath) (*none, error) {
			return nil, c.tenant.Delete(c.ctx(), p.ID)
		})
	handleBody(s, route{pattern: "POST /v1/sessions/{id}/fork", id: "fork-session", summary: "Copy a session's finished turns", status: http.StatusCreated, maxBody: smallBody},
		func(c *call, p *SessionPath, request messages.ForkRequest) (*sessionReply, error) {
			return answer(c.tenant.Fork(c.ctx(), p.ID, request))
		})
	handleBody(s, route{pattern: "POST /v1/sessions/{id}/subagents", id: "start-subagent", summary: "Start a child", status: http.StatusCreated, maxBody: s.bodies.images},
		func(c *call, p *SessionPath, request messages.SubagentRequest) (*sessionReply, error) {
			return answer(c.tenant.StartSubagent(c.ctx(), p.ID, request))
		})
	handle(s, route{pattern: "GET /v1/sessions/{id}/subagents", id: "list-subagents", summary: "List a session's direct children"},
		func(c *call, p *SessionPath) (*reply[subagentList], error) {
			children, err := c.tenant.Subagents(c.ctx(), p.ID)
			return answer(subagentList{children}, err)
		})
}
