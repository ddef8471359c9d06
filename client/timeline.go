package client

import (
	"context"
	"net/http"

	"troupe/messages"
)

// Timeline returns the model calls, tool calls and waits of a run. The run 0 is the latest.
func (c *Client) Timeline(ctx context.Context, id string, run int) (messages.Timeline, error) {
	return Call[messages.Timeline](ctx, c, http.MethodGet, Path(id, "timeline")+query(map[string]string{"run": number(run)}), nil)
}

// SpanEvents returns the events of a span in a session's lane of a timeline, and whether the oldest were left out.
func (c *Client) SpanEvents(ctx context.Context, id, spanID string) ([]messages.Event, bool, error) {
	return c.eventPage(ctx, Path(id, "spans", spanID))
}
