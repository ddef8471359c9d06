package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"troupe/messages"
)

// NewUserToken makes a token for an end user. A client with it as its Token acts as that user.
func (c *Client) NewUserToken(ctx context.Context, request messages.TokenRequest) (messages.Token, error) {
	return Call[messages.Token](ctx, c, http.MethodPost, "/v1/tokens", request)
}

// DeleteUser removes an end user's sessions, timers and tokens.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	// A name of only dots would otherwise be taken for a step in the path.
	return c.send(ctx, http.MethodDelete, "/v1/users/"+strings.ReplaceAll(url.PathEscape(name), ".", "%2E"), nil)
}
