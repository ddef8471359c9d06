package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"troupe/internal/web/markdown"
	"troupe/messages"
)

const (
	maxMarkdownBody  = 2 << 20
	maxMarkdownTexts = 256
	// socketHeartbeat lets the page tell a quiet socket from a dead one.
	socketHeartbeat = 15 * time.Second
)

type markdownRequest struct {
	RPCID string   `json:"rpcId,omitempty" doc:"Ignored."`
	Texts []string `json:"texts"`
}

type markdownAnswer struct {
	HTML []string `json:"html" doc:"Sanitised, one for each text. Empty for a text that would cost too much to render."`
}

type socketParams struct {
	SessionPath
	After uint64 `query:"after" doc:"Only events with a greater seq."`
}

// pageRoutes adds what only the page needs. Its streams are WebSockets because a
// browser has six HTTP/1.1 connections to a host for all of its tabs.
func (s *Server) pageRoutes() {
	handleBody(s, route{pattern: "POST /v1/page/markdown", id: "page-markdown", summary: "Render Markdown for the page", maxBody: maxMarkdownBody},
		func(c *call, _ *none, request markdownRequest) (*reply[markdownAnswer], error) {
			return answer(renderAll(c.ctx(), request.Texts))
		})

	const upgraded = http.StatusSwitchingProtocols
	feed := handle(s, route{pattern: "GET /v1/page/events", id: "page-watch", summary: "Follow all sessions over a WebSocket", status: upgraded},
		func(c *call, _ *none) (*none, error) {
			feed, err := c.tenant.Watch(c.ctx())
			if err != nil {
				return nil, err
			}
			defer feed.Close()
			return nil, c.socket(func(ctx context.Context) ([]byte, error) {
				changes, err := feed.Next(ctx)
				if err != nil {
					return nil, err
				}
				return messages.Marshal(changes)
			})
		})
	describeAnswer(feed, upgraded, "Each frame is a JSON array of changes, as in /v1/events. An empty one is a heartbeat.", nil)

	log := handle(s, route{pattern: "GET /v1/page/sessions/{id}/events", id: "page-events", summary: "Follow a session over a WebSocket", status: upgraded},
		func(c *call, p *socketParams) (*none, error) {
			subscription, err := c.tenant.Subscribe(c.ctx(), p.ID, p.After)
			if err != nil {
				return nil, err
			}
			defer subscription.Close()
			return nil, c.socket(func(ctx context.Context) ([]byte, error) {
				records, err := subscription.Next(ctx)
				return frameOf(records), err
			})
		})
	describeAnswer(log, upgraded, "Each frame is a JSON array of events. An empty one is a heartbeat.", nil)
}

func renderAll(ctx context.Context, texts []string) (markdownAnswer, error) {
	if len(texts) > maxMarkdownTexts {
		return markdownAnswer{}, invalid("texts has %d entries; the limit is %d", len(texts), maxMarkdownTexts)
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

// socket sends frames until their source ends, the client leaves or stalls, or its token is revoked.
func (c *call) socket(next func(context.Context) ([]byte, error)) error {
	if !strings.EqualFold(c.request.Header.Get("Upgrade"), "websocket") {
		return invalid("this route is a WebSocket; a proxy in front must pass on the Upgrade and Connection headers")
	}
	// The guard has checked the origin, and knows of proxies that rewrite the host.
	conn, err := websocket.Accept(c, c.request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered.
	}
	// net/http does not report the end of a connection that it has handed over.
	defer c.server.connections.Add(-1)
	defer conn.CloseNow() //nolint:errcheck // Whatever the reason for the end, the page connects again.

	ctx, cancel := c.lasting()
	defer cancel()
	ctx = conn.CloseRead(ctx)
	for err == nil {
		err = c.sendFrame(ctx, conn, next)
	}
	return nil
}

func (c *call) sendFrame(ctx context.Context, conn *websocket.Conn, next func(context.Context) ([]byte, error)) error {
	waiting, cancel := context.WithTimeout(ctx, socketHeartbeat)
	defer cancel()
	frame, err := next(waiting)
	if errors.Is(err, context.DeadlineExceeded) {
		frame = frameOf(nil)
	} else if err != nil {
		return err
	}
	writing, cancel := context.WithTimeout(ctx, c.server.config.WriteTimeout)
	defer cancel()
	return conn.Write(writing, websocket.MessageText, frame)
}
