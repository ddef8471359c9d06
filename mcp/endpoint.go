package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// farewellTimeout is what a lost link leaves the SDK to end its session politely.
const farewellTimeout = time.Second

// endpoint carries a session over streamable HTTP.
type endpoint struct {
	config Config
	lose   func(error)
	pool   *http.Transport
	// open ends all requests, which the SDK detaches from their contexts.
	open context.Context
	shut context.CancelFunc
}

func newEndpoint(config Config, lose func(error)) *endpoint {
	e := &endpoint{config: config, lose: lose, pool: &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second,
	}}
	e.open, e.shut = context.WithCancel(context.Background())
	return e
}

func (e *endpoint) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint:     e.config.URL,
		HTTPClient:   &http.Client{Transport: e, CheckRedirect: sameOrigin},
		MaxEventSize: maxMessageBytes,
	}
}

// sameOrigin keeps the headers, which may hold a key, from going anywhere else.
func sameOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > 3 {
		return errors.New("it redirects elsewhere; set url to the final address")
	}
	return nil
}

// RoundTrip adds the headers, bounds the answer and notices a server that is gone.
func (e *endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	unbind := context.AfterFunc(e.open, cancel)
	release := func() {
		unbind()
		cancel()
	}
	request = request.Clone(ctx)
	for name, value := range e.config.Headers {
		request.Header.Set(name, value)
	}
	response, err := e.pool.RoundTrip(request)
	if err != nil {
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && ctx.Err() == nil {
			e.lose(err)
		}
		release()
		return nil, err
	}
	// The protocol says 404 for an unknown session, and many servers say 400.
	forgotten := response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusBadRequest
	if forgotten && request.Method == http.MethodPost && request.Header.Get("Mcp-Session-Id") != "" {
		e.lose(fmt.Errorf("it answered %d to a request of this session", response.StatusCode))
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessageBytes)
	}
	response.Body = releasing{response.Body, release}
	return response, nil
}

type releasing struct {
	io.ReadCloser
	release func()
}

func (r releasing) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

func (e *endpoint) interrupt() { time.AfterFunc(farewellTimeout, e.shut) }

func (e *endpoint) close() string {
	e.shut()
	e.pool.CloseIdleConnections()
	return ""
}
