package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"troupe/messages"
)

const (
	// idleTimeout is shorter than any server's or proxy's. A call that is written
	// just as they close its connection fails, and can't be sent again.
	idleTimeout   = time.Second
	maxErrorBytes = 64 << 10
	eventStream   = "text/event-stream"
)

// httpClient makes the requests of both HTTP transports.
type httpClient struct {
	http.Client
	target Target
}

func newHTTPClient(target Target) *httpClient {
	return &httpClient{target: target, Client: http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 1024, IdleConnTimeout: idleTimeout},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if !sameOrigin(next.URL, via[0].URL) || len(via) > 3 {
				return errors.New("it redirects elsewhere; set url to the final address")
			}
			return nil
		},
	}}
}

// sameOrigin keeps the headers, which may hold a key, from going anywhere else.
func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// do returns a response whose status is 2xx. Any other is a *statusError.
func (c *httpClient) do(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", eventStream)
	if method == http.MethodPost {
		request.Header.Set("Accept", "application/json, "+eventStream)
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, header)
	for name, value := range c.target.Headers {
		request.Header.Set(name, value)
	}
	response, err := c.Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w: %w", ErrNotRun, failure)
	}
	if err != nil {
		// The wrapper that is taken off quotes the URL, which may hold a key.
		return nil, fmt.Errorf("%w: %w", ErrCutOff, errors.Unwrap(err))
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	var refusal incoming
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	_ = messages.Unmarshal(text, &refusal)
	return nil, &statusError{status: response.StatusCode, refusal: refusal.Error}
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), eventStream)
}

// statusError is an HTTP status other than 2xx, with the JSON-RPC error of its body, if any.
type statusError struct {
	status  int
	refusal *rpcError
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
	if e.refusal != nil {
		text += ": " + e.refusal.Error()
	}
	return text
}

func (e *statusError) Unwrap() error {
	switch {
	case e.refusal != nil:
		return e.refusal
	case e.status == http.StatusBadGateway || e.status == http.StatusGatewayTimeout:
		// A proxy gave up on a server that may still be at work.
		return ErrCutOff
	default:
		return nil
	}
}

// statusOf returns the status that err reports, or 0.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*statusError](err); ok {
		return failure.status
	}
	return 0
}

func hasStatus(err error, statuses ...int) bool { return slices.Contains(statuses, statusOf(err)) }
