// Package native is Troupe's own HTTP API. Each route is a thin layer on the Go API.
package native

import (
	"net/http"

	"troupe/server/internal/gate"
)

// Register adds the routes to a gate. With profiles nil, there is no /debug/pprof/.
func Register(g *gate.Gate, profiles http.Handler) {
	sessionRoutes(g)
	messageRoutes(g)
	timerRoutes(g)
	eventRoutes(g)
	timelineRoutes(g)
	attachmentRoutes(g)
	agentRoutes(g)
	userRoutes(g)
	offerRoutes(g)
	usageRoutes(g)
	operatorRoutes(g)
	adminRoutes(g)
	if profiles != nil {
		profileRoute(g, profiles)
	}
}
