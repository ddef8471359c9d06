package native

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type timelineParams struct {
	gate.SessionPath
	Run int `query:"run" minimum:"1" doc:"The latest unless given."`
}

type spanParams struct {
	gate.SessionPath
	SpanID string `path:"spanId" doc:"From this session's lane of a timeline."`
}

func timelineRoutes(g *gate.Gate) {
	gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/timeline", ID: "timeline", Summary: "Get the model calls, tool calls and waits of a run"},
		func(c *gate.Call, p *timelineParams) (*gate.Reply[messages.Timeline], error) {
			return gate.Answer(c.Tenant.Timeline(c.Context(), p.ID, p.Run))
		})
	span := gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/spans/{spanId}", ID: "span-events", Summary: "Get the events of one span of a timeline", Status: http.StatusOK},
		func(c *gate.Call, p *spanParams) (*gate.None, error) {
			records, more, err := c.Tenant.SpanEvents(c.Context(), p.ID, p.SpanID)
			if err == nil {
				sendRecords(c, records, more)
			}
			return nil, err
		})
	gate.DescribeAnswer(span, http.StatusOK, "", map[string]*huma.Schema{gate.JSONType: eventPage("The oldest events were left out.")})
}
