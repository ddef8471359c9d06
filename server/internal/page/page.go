// Package page serves the web page, and the routes that only it needs.
package page

import (
	"context"
	"net/http"

	"troupe/internal/web"
	"troupe/internal/web/markdown"
	"troupe/messages"
	"troupe/server/internal/gate"
)

const (
	maxMarkdownBody  = 2 << 20
	maxMarkdownTexts = 256
)

type markdownRequest struct {
	RPCID string   `json:"rpcId,omitempty" doc:"Ignored."`
	Texts []string `json:"texts"`
}

type markdownAnswer struct {
	HTML []string `json:"html" doc:"Sanitised, one for each text. Empty for a text that would cost too much to render."`
}

type accountAnswer struct {
	Account string   `json:"account" doc:"The tenant whose token or cookie the request has."`
	Tenants []string `json:"tenants,omitzero" required:"false" doc:"For the operator alone: the tenants that it can act as."`
}

type feedParams struct {
	Account string `query:"account" doc:"Refuses any other tenant. A browser can't set a WebSocket's headers."`
}

type socketParams struct {
	gate.SessionPath
	After uint64 `query:"after" doc:"Only events with a greater seq."`
}

// Register adds the page to a gate. The page's streams are WebSockets because a
// browser has six HTTP/1.1 connections to a host for all of its tabs.
func Register(g *gate.Gate) {
	g.Page = web.Handler()
	gate.Handle(g, gate.Route{Pattern: "GET /v1/page/account", ID: "page-account", Summary: "Name the account that is signed in"},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[accountAnswer], error) {
			answer := accountAnswer{Account: c.Tenant.Name()}
			if answer.Account == messages.Operator {
				answer.Tenants = g.Tenants()
			}
			return gate.Answer(answer, nil)
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/page/markdown", ID: "page-markdown", Summary: "Render Markdown for the page", MaxBody: maxMarkdownBody},
		func(c *gate.Call, _ *gate.None, request markdownRequest) (*gate.Reply[markdownAnswer], error) {
			return gate.Answer(renderAll(c.Context(), request.Texts))
		})

	const upgraded = http.StatusSwitchingProtocols
	feed := gate.Handle(g, gate.Route{Pattern: "GET /v1/page/events", ID: "page-watch", Summary: "Follow all sessions over a WebSocket", Status: upgraded},
		func(c *gate.Call, p *feedParams) (*gate.None, error) {
			if err := c.Expect(p.Account); err != nil {
				return nil, err
			}
			feed, err := c.Tenant.Watch(c.Context())
			if err != nil {
				return nil, err
			}
			defer feed.Close()
			return nil, c.Socket(func(ctx context.Context) ([]byte, error) {
				changes, err := feed.Next(ctx)
				if err != nil {
					return nil, err
				}
				return messages.Marshal(changes)
			})
		})
	gate.DescribeAnswer(feed, upgraded, "Each frame is a JSON array of changes, as in /v1/events. An empty one is a heartbeat.", nil)

	log := gate.Handle(g, gate.Route{Pattern: "GET /v1/page/sessions/{id}/events", ID: "page-events", Summary: "Follow a session over a WebSocket", Status: upgraded},
		func(c *gate.Call, p *socketParams) (*gate.None, error) {
			subscription, err := c.Tenant.Subscribe(c.Context(), p.ID, p.After)
			if err != nil {
				return nil, err
			}
			defer subscription.Close()
			return nil, c.Socket(func(ctx context.Context) ([]byte, error) {
				records, err := subscription.Next(ctx)
				return frameOf(records), err
			})
		})
	gate.DescribeAnswer(log, upgraded, "Each frame is a JSON array of events. An empty one is a heartbeat.", nil)
}

func renderAll(ctx context.Context, texts []string) (markdownAnswer, error) {
	if len(texts) > maxMarkdownTexts {
		return markdownAnswer{}, messages.Invalid("texts has %d entries; the limit is %d", len(texts), maxMarkdownTexts)
	}
	html := make([]string, len(texts))
	for i := 0; i < len(texts) && ctx.Err() == nil; i++ {
		html[i] = markdown.Render(texts[i])
	}
	return markdownAnswer{html}, ctx.Err()
}

func frameOf(records []messages.Record) []byte {
	frame := []byte{'['}
	for i, record := range records {
		if i > 0 {
			frame = append(frame, ',')
		}
		frame = append(frame, record.JSON...)
	}
	return append(frame, ']')
}
