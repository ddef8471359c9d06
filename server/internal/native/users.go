package native

import "troupe/server/internal/gate"

type userParams struct {
	User string `path:"user" doc:"The user's name, percent-encoded."`
}

func userRoutes(g *gate.Gate) {
	gate.Handle(g, gate.Route{Pattern: "DELETE /v1/users/{user}", ID: "delete-user", Summary: "Delete an end user's sessions, timers and tokens"},
		func(c *gate.Call, p *userParams) (*gate.None, error) {
			return nil, c.Tenant.DeleteUser(c.Context(), p.User)
		})
}
