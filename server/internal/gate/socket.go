package gate

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/coder/websocket"

	"troupe/internal/fair"
	"troupe/messages"
)

// socketHeartbeat lets a client tell a quiet socket from a dead one.
const socketHeartbeat = 15 * time.Second

// Socket upgrades to a WebSocket and sends frames until their source ends, the client
// leaves or stalls, or its token is revoked. An empty JSON array is the heartbeat.
func (c *Call) Socket(next func(context.Context) ([]byte, error)) error {
	if !strings.EqualFold(c.Request.Header.Get("Upgrade"), "websocket") {
		return messages.Invalid("this route is a WebSocket; a proxy in front must pass on the Upgrade and Connection headers")
	}
	// The guard has checked the origin, and knows of proxies that rewrite the host.
	conn, err := websocket.Accept(c, c.Request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered.
	}
	// net/http does not report the end of a connection that it has handed over.
	defer c.gate.Connections.Add(-1)
	defer conn.CloseNow() //nolint:errcheck // Whatever the reason for the end, the client connects again.

	ctx, cancel := c.Lasting()
	defer cancel()
	ctx = fair.WithShare(conn.CloseRead(ctx), c.answer)
	for err == nil {
		err = c.sendFrame(ctx, conn, next)
	}
	return nil
}

func (c *Call) sendFrame(ctx context.Context, conn *websocket.Conn, next func(context.Context) ([]byte, error)) error {
	waiting, cancel := context.WithTimeout(ctx, socketHeartbeat)
	defer cancel()
	frame, err := next(waiting)
	if errors.Is(err, context.DeadlineExceeded) {
		frame = []byte("[]")
	} else if err != nil {
		return err
	}
	defer c.holding(frame)()
	writing, cancel := context.WithTimeout(ctx, c.gate.config.WriteTimeout)
	defer cancel()
	return conn.Write(writing, websocket.MessageText, frame)
}
