package client

import (
	"context"
	"net/http"

	"troupe/messages"
)

// SetTimer has a message sent later: once, or whenever a cron expression matches.
func (c *Client) SetTimer(ctx context.Context, id string, request messages.TimerRequest) (messages.Timer, error) {
	return Call[messages.Timer](ctx, c, http.MethodPost, Path(id, "timers"), request)
}

// RemoveTimer removes a timer.
func (c *Client) RemoveTimer(ctx context.Context, id, timerID string) error {
	return c.send(ctx, http.MethodDelete, Path(id, "timers", timerID), nil)
}
