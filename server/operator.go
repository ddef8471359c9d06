package server

import (
	"net/http"
	"net/http/pprof"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus/promhttp"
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

func (s *Server) operatorRoutes() {
	handle(s, route{pattern: "GET /healthz", id: "health", summary: "Say that the process runs", access: public},
		func(*call, *none) (*reply[health], error) { return answer(health{"ok"}, nil) })
	handle(s, route{pattern: "GET /readyz", id: "ready", summary: "Say whether the host takes new work", access: public},
		func(*call, *none) (*reply[health], error) { return answer(health{"ok"}, s.host.Ready()) })

	description := sync.OnceValues(s.api.OpenAPI().MarshalJSON)
	operation := handle(s, route{pattern: "GET /openapi.json", id: "describe", summary: "Get this description", status: http.StatusOK},
		func(c *call, _ *none) (*none, error) {
			text, err := description()
			if err == nil {
				c.send(http.StatusOK, jsonType, text)
			}
			return nil, err
		})
	describeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{jsonType: {Type: huma.TypeObject}})

	metrics := s.metricsHandler()
	operation = handle(s, route{pattern: "GET /metrics", id: "metrics", summary: "Get Prometheus metrics, as the operator", access: operator, status: http.StatusOK},
		func(c *call, _ *none) (*none, error) {
			metrics.ServeHTTP(c, c.request)
			return nil, nil
		})
	describeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{"text/plain": {Type: huma.TypeString}})

	handle(s, route{pattern: "GET /debug/pprof/{profile}", id: "profile", summary: "Get a Go profile, as the operator", access: operator, status: http.StatusOK},
		func(c *call, p *profileParams) (*none, error) {
			profileHandler(p.Profile).ServeHTTP(c, c.request)
			return nil, nil
		})
}

func (s *Server) metricsHandler() http.Handler {
	return promhttp.HandlerFor(s.host.Metrics().Registry, promhttp.HandlerOpts{})
}

func profileHandler(name string) http.Handler {
	switch name {
	case "profile":
		return http.HandlerFunc(pprof.Profile)
	case "trace":
		return http.HandlerFunc(pprof.Trace)
	default:
		return pprof.Handler(name)
	}
}
