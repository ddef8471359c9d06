package native

import (
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"troupe"
	"troupe/server/internal/gate"
)

type health struct {
	Status string `json:"status" enum:"ok"`
}

type profileParams struct {
	Profile string `path:"profile" enum:"profile,trace,allocs,heap,goroutine,block,mutex,threadcreate"`
	Seconds int    `query:"seconds" minimum:"1" maximum:"600" doc:"How long to record."`
	Debug   int    `query:"debug" doc:"1 or 2 gives text."`
	GC      int    `query:"gc" doc:"1 collects garbage before a heap profile."`
}

func operatorRoutes(g *gate.Gate) {
	gate.Handle(g, gate.Route{Pattern: "GET /healthz", ID: "health", Summary: "Say that the process runs", Access: gate.Public},
		func(*gate.Call, *gate.None) (*gate.Reply[health], error) { return gate.Answer(health{"ok"}, nil) })
	gate.Handle(g, gate.Route{Pattern: "GET /readyz", ID: "ready", Summary: "Say whether the host takes new work", Access: gate.Public},
		func(*gate.Call, *gate.None) (*gate.Reply[health], error) {
			return gate.Answer(health{"ok"}, g.Host.Ready())
		})

	description := sync.OnceValues(g.API.OpenAPI().MarshalJSON)
	operation := gate.Handle(g, gate.Route{Pattern: "GET /openapi.json", ID: "describe", Summary: "Get this description", Status: http.StatusOK},
		func(c *gate.Call, _ *gate.None) (*gate.None, error) {
			text, err := description()
			if err == nil {
				c.Send(http.StatusOK, gate.JSONType, text)
			}
			return nil, err
		})
	gate.DescribeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{gate.JSONType: {Type: huma.TypeObject}})

	metrics := Metrics(g.Host)
	operation = gate.Handle(g, gate.Route{Pattern: "GET /metrics", ID: "metrics", Summary: "Get Prometheus metrics, as the operator", Access: gate.Operator, Status: http.StatusOK},
		func(c *gate.Call, _ *gate.None) (*gate.None, error) {
			metrics.ServeHTTP(c, c.Request)
			return nil, nil
		})
	gate.DescribeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{"text/plain": {Type: huma.TypeString}})
}

func profileRoute(g *gate.Gate, profiles http.Handler) {
	gate.Handle(g, gate.Route{Pattern: "GET /debug/pprof/{profile}", ID: "profile", Summary: "Get a Go profile, as the operator", Access: gate.Operator, Status: http.StatusOK},
		func(c *gate.Call, _ *profileParams) (*gate.None, error) {
			profiles.ServeHTTP(c, c.Request)
			return nil, nil
		})
}

// Metrics serves a host's metrics to Prometheus.
func Metrics(host *troupe.Host) http.Handler {
	return promhttp.HandlerFor(host.Metrics().Registry, promhttp.HandlerOpts{})
}
