package gate

import (
	"context"
	"net"
	"net/http"

	"troupe/messages"
)

// overLimit marks the context of a connection that came when there were too many.
type overLimit struct{}

// LimitConnections makes a server count its connections, so that the gate can
// refuse the requests on those past the limit.
func (g *Gate) LimitConnections(server *http.Server) {
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		if g.Connections.Add(1) > int64(g.config.MaxConnections) {
			return context.WithValue(ctx, overLimit{}, true)
		}
		return ctx
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			g.Connections.Add(-1)
		}
	}
}

func (g *Gate) checkConnection(c *Call) error {
	if c.Request.Context().Value(overLimit{}) == nil {
		return nil
	}
	c.Header().Set("Connection", "close")
	return messages.Errorf(messages.HostUnavailable, "the host already has %d connections; try again shortly", g.config.MaxConnections)
}
