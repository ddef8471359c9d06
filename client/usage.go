package client

import (
	"context"
	"net/http"
	"strings"

	"troupe/messages"
)

// Usage reports the tokens and the money that the tenant has used.
func (c *Client) Usage(ctx context.Context, request messages.UsageRequest) (messages.UsageReport, error) {
	keys := make([]string, len(request.GroupBy))
	for i, key := range request.GroupBy {
		keys[i] = string(key)
	}
	return Call[messages.UsageReport](ctx, c, http.MethodGet, "/v1/usage"+query(map[string]string{
		"groupBy": strings.Join(keys, ","), "from": request.From, "to": request.To, "user": request.User,
	}), nil)
}
