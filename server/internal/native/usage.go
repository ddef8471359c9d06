package native

import (
	"strings"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type usageParams struct {
	GroupBy string `query:"groupBy" doc:"Any of user, agent, model and day, with commas between them."`
	From    string `query:"from" doc:"The first day, in UTC, such as 2030-01-01."`
	To      string `query:"to" doc:"The last day, which is included."`
	User    string `query:"user" doc:"Only this user's usage."`
}

func usageRoutes(g *gate.Gate) {
	gate.Handle(g, gate.Route{Pattern: "GET /v1/usage", ID: "get-usage", Summary: "Report tokens and cost"},
		func(c *gate.Call, p *usageParams) (*gate.Reply[messages.UsageReport], error) {
			request := messages.UsageRequest{From: p.From, To: p.To, User: p.User}
			for _, key := range strings.FieldsFunc(p.GroupBy, func(r rune) bool { return r == ',' }) {
				request.GroupBy = append(request.GroupBy, messages.UsageKey(key))
			}
			return gate.Answer(c.Tenant.Usage(c.Context(), request))
		})
}
