// Package client calls a host's HTTP API. It does not link the host itself.
//
//	api := client.New("http://127.0.0.1:7411", token)
//	session, err := api.Create(ctx, messages.CreateRequest{})
//	answer, err := api.Ask(ctx, session.ID, "Hello")
//
// A refusal is a *[Problem], and [messages.CodeOf] gives its code. Each request is sent
// once. To make one safe to repeat after a lost connection, give it an RPCID.
package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"troupe/internal/tracecontext"
	"troupe/messages"
)

const maxProblemBytes = 64 << 10

var shared = &http.Client{CheckRedirect: noRedirect}

func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Client is safe for concurrent use.
type Client struct {
	// URL is where the API is served, with any path prefix and no final slash.
	URL string
	// Token may be empty for the public routes, or after [Client.Login].
	Token string
	// Tenant, unless empty, is the tenant that the operator's token acts as.
	Tenant string
	// HTTP sends the requests. If it is nil, a shared client that follows no redirect does.
	HTTP *http.Client
}

// New returns a client that keeps its connections open for any number of callers.
// It follows no redirect, which could carry the token to another port.
func New(url, token string) *Client {
	transport := http.DefaultTransport
	// A program may have wrapped the default transport, such as for tracing.
	if standard, ok := transport.(*http.Transport); ok {
		own := standard.Clone()
		own.MaxIdleConns, own.MaxIdleConnsPerHost = 0, 1<<16
		transport = own
	}
	return &Client{URL: strings.TrimRight(url, "/"), Token: token, HTTP: &http.Client{Transport: transport, CheckRedirect: noRedirect}}
}

// Problem is a host's refusal. It unwraps to a *[messages.Error].
type Problem struct {
	Status     int             `json:"status"`
	Detail     string          `json:"detail"`
	Code       messages.Code   `json:"code"`
	Reason     messages.Reason `json:"reason"`
	Index      *int            `json:"index"`
	RetryAfter time.Duration   `json:"-"`
}

func (p *Problem) Error() string { return p.Detail }

func (p *Problem) Unwrap() error {
	return &messages.Error{Code: p.Code, Message: p.Detail, Reason: p.Reason, Index: p.Index}
}

// Open sends a request, with body as JSON unless it is nil, and returns a
// successful response, whose body the caller closes. Any other is a *[Problem].
func (c *Client) Open(ctx context.Context, method, path, accept string, body any) (*http.Response, error) {
	var encoded []byte
	if body != nil {
		var err error
		encoded, err = messages.Marshal(body)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	if query := request.URL.Query(); c.Tenant != "" && !query.Has("tenant") && isForTenants(path) {
		query.Set("tenant", c.Tenant)
		request.URL.RawQuery = query.Encode()
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	request.Header.Set("Accept", accept)
	tracecontext.SetHeader(request.Header, tracecontext.Of(ctx))
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := cmp.Or(c.HTTP, shared).Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	return nil, problemOf(response)
}

func isForTenants(path string) bool {
	return strings.HasPrefix(path, "/v1/") && path != "/v1/login" && path != "/v1/logout"
}

func problemOf(response *http.Response) *Problem {
	var problem Problem
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxProblemBytes))
	if messages.Unmarshal(text, &problem) != nil || problem.Code == "" {
		problem = Problem{Detail: fmt.Sprintf("%s answered %s; is it a Troupe host?", response.Request.URL.Host, response.Status)}
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	problem.Status, problem.RetryAfter = response.StatusCode, time.Duration(seconds)*time.Second
	return &problem
}

// Bytes returns the body of the answer to a request.
func (c *Client) Bytes(ctx context.Context, method, path string, body any) ([]byte, error) {
	response, err := c.Open(ctx, method, path, "*/*", body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// send is for a route whose answer says nothing but that it succeeded.
func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := c.Bytes(ctx, method, path, body)
	return err
}

// download leaves the answer to be read, and closed, by the caller.
func (c *Client) download(ctx context.Context, path, accept string) (io.ReadCloser, error) {
	response, err := c.Open(ctx, http.MethodGet, path, accept, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Call sends a request to any route, and decodes the answer unless it has no body.
func Call[T any](ctx context.Context, c *Client, method, path string, body any) (T, error) {
	var answer T
	text, err := c.Bytes(ctx, method, path, body)
	if err == nil && len(text) > 0 {
		err = messages.Unmarshal(text, &answer)
	}
	return answer, err
}
