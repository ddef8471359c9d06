package native

import (
	"net/http"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type timerParams struct {
	gate.SessionPath
	TimerID string `path:"timerId"`
}

func timerRoutes(g *gate.Gate) {
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/sessions/{id}/timers", ID: "set-timer", Summary: "Have a message sent later", Status: http.StatusCreated, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *gate.SessionPath, request messages.TimerRequest) (*gate.Reply[messages.Timer], error) {
			return gate.Answer(c.Tenant.SetTimer(c.Context(), p.ID, request))
		})
	gate.Handle(g, gate.Route{Pattern: "DELETE /v1/sessions/{id}/timers/{timerId}", ID: "remove-timer", Summary: "Remove a timer"},
		func(c *gate.Call, p *timerParams) (*gate.None, error) {
			return nil, c.Tenant.RemoveTimer(c.Context(), p.ID, p.TimerID)
		})
}
