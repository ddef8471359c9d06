package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"troupe/messages"
)

// Health returns nil if the host's process runs. It needs no token.
func (c *Client) Health(ctx context.Context) error {
	return c.send(ctx, http.MethodGet, "/healthz", nil)
}

// Ready returns nil if the host takes new work. It needs no token.
func (c *Client) Ready(ctx context.Context) error { return c.send(ctx, http.MethodGet, "/readyz", nil) }

// OpenAPI returns the description of the API, as JSON.
func (c *Client) OpenAPI(ctx context.Context) ([]byte, error) {
	return c.Bytes(ctx, http.MethodGet, "/openapi.json", nil)
}

// Metrics returns the host's metrics in Prometheus's text format. It needs the operator's token.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.Bytes(ctx, http.MethodGet, "/metrics", nil)
}

// Profile returns a Go profile, such as "heap". The parameters are those of
// net/http/pprof: seconds, debug and gc. It needs the operator's token.
func (c *Client) Profile(ctx context.Context, name string, parameters url.Values) ([]byte, error) {
	return c.Bytes(ctx, http.MethodGet, "/debug/pprof/"+url.PathEscape(name)+"?"+parameters.Encode(), nil)
}

// Backup opens a backup of every tenant's data, which the caller reads and closes.
// Reading fails if the host breaks off. It needs the operator's token.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/admin/backup", "*/*")
}

// Verify checks every log and image. It needs the operator's token.
func (c *Client) Verify(ctx context.Context) (messages.Report, error) {
	return Call[messages.Report](ctx, c, http.MethodGet, "/admin/verify", nil)
}

// Export opens a ZIP archive of a session and its descendants, which the caller reads
// and closes. The tenant is "" for the caller's own; only the operator may name another.
func (c *Client) Export(ctx context.Context, id, tenant string) (io.ReadCloser, error) {
	return c.download(ctx, Path(id, "export")+query(map[string]string{"tenant": tenant}), "*/*")
}

// LoginRequest holds a token, or the code of a sign-in link.
type LoginRequest struct {
	Token string `json:"token,omitempty"`
	Code  string `json:"code,omitempty"`
}

// Login signs in as a browser does. The cookie goes to the Jar of c.HTTP, which must have one.
func (c *Client) Login(ctx context.Context, request LoginRequest) error {
	return c.send(ctx, http.MethodPost, "/v1/login", request)
}

// Logout clears that cookie.
func (c *Client) Logout(ctx context.Context) error {
	return c.send(ctx, http.MethodPost, "/v1/logout", nil)
}
