package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// endpointEvent is the first event of the older transport's stream.
const endpointEvent = "endpoint"

var (
	errOlderTransport = errors.New("it speaks the older SSE transport")
	errNoEndpoint     = errors.New("it named no endpoint")
)

// suggestsOlderTransport reports whether a failure to connect by streamable HTTP
// is what a server with only the older transport causes.
func suggestsOlderTransport(err error) bool {
	return errors.Is(err, errOlderTransport) || hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed)
}

// sse is the HTTP transport of the protocol's first version. All answers come on
// one stream, and the session ends with it.
type sse struct {
	client *httpClient
	// endpoint is where messages are posted.
	endpoint string
}

func (l *Link) openSSE(target Target) error {
	s := &sse{client: newHTTPClient(target)}
	l.transport = s
	// A newer server's stream names no endpoint, and may stay silent.
	silent := time.AfterFunc(discoverTimeout, func() { l.lose(errNoEndpoint) })
	defer silent.Stop()
	response, err := s.client.do(l.alive, http.MethodGet, target.URL, nil, nil)
	if err != nil {
		return errNoEndpoint
	}
	context.AfterFunc(l.alive, func() { _ = response.Body.Close() })
	var stream events
	stream.open(response.Body)
	name, data, err := stream.next()
	if err != nil || name != endpointEvent {
		return errNoEndpoint
	}
	silent.Stop()
	endpoint, err := response.Request.URL.Parse(string(data))
	if err != nil || !sameOrigin(endpoint, response.Request.URL) {
		return errors.New("it wants messages posted to another origin; set url to the address that it uses for itself")
	}
	s.endpoint = endpoint.String()
	go func() {
		for {
			_, data, err := stream.next()
			if err != nil {
				l.lose(fmt.Errorf("its stream ended: %w", err))
				return
			}
			l.receive(data)
		}
	}()
	return l.initialize()
}

func (s *sse) send(ctx context.Context, message *outgoing) error {
	response, err := s.client.do(ctx, http.MethodPost, s.endpoint, nil, message.text)
	if err != nil {
		return err
	}
	// The body says nothing, and reading it keeps the connection.
	_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
	_ = response.Body.Close()
	return nil
}

func (s *sse) close() string {
	s.client.CloseIdleConnections()
	return ""
}
