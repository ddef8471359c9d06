package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"troupe/internal/retry"
)

const (
	// discoverTimeout is how long silence takes to mean that a server does not know server/discover.
	discoverTimeout = 10 * time.Second
	// farewellTimeout bounds the request that ends a session.
	farewellTimeout = time.Second
	// lingerTimeout bounds the wait for the end of a stream whose answer has come.
	// Only a body that was read to its end leaves its connection reusable.
	lingerTimeout = time.Second
	// maxResumeFailures is how many tries in a row may fail to open a call's stream again.
	maxResumeFailures = 4

	sessionHeader = "Mcp-Session-Id"
)

// streamable is the streamable HTTP transport. Each request has a POST of its own,
// so a call goes on when the link is lost, and its failure is no other call's.
type streamable struct {
	link   *Link
	client *httpClient
	// host ends all requests.
	host    context.Context
	session atomic.Pointer[string]
}

func (l *Link) openStreamable(host context.Context, target Target) error {
	s := &streamable{link: l, client: newHTTPClient(target), host: host}
	l.transport = s
	ctx, cancel := context.WithTimeout(l.alive, discoverTimeout)
	defer cancel()
	if l.discover(ctx) == nil {
		return nil
	}
	if err := l.initialize(); err != nil {
		return err
	}
	go l.keepOpen(s.listen)
	return nil
}

func (s *streamable) header(version string) http.Header {
	header := http.Header{}
	if version != "" {
		header.Set("Mcp-Protocol-Version", version)
	}
	if session := s.session.Load(); session != nil {
		header.Set(sessionHeader, *session)
	}
	return header
}

func (s *streamable) send(caller context.Context, message *outgoing) error {
	// The request ends with the caller's context only until it has its answer.
	ctx, cancel := context.WithCancel(s.host)
	defer context.AfterFunc(caller, cancel)()
	response, err := s.post(ctx, message) //nolint:bodyclose // The goroutine below closes it.
	if err != nil {
		cancel()
		return err
	}
	switch {
	case message.answer == nil:
	case isEventStream(response):
		err = s.follow(ctx, response.Body, message)
	default:
		err = s.readBody(response.Body, message)
	}
	go func() {
		defer cancel()
		defer response.Body.Close()
		defer time.AfterFunc(lingerTimeout, cancel).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
	}()
	return err
}

func (s *streamable) post(ctx context.Context, message *outgoing) (*http.Response, error) {
	header := s.header(message.version)
	maps.Copy(header, message.header)
	if message.version == statelessVersion && message.method != "" {
		header.Set("Mcp-Method", message.method)
	}
	response, err := s.client.do(ctx, http.MethodPost, s.client.target.URL, header, message.text)
	switch {
	case err == nil:
		if session := response.Header.Get(sessionHeader); message.method == methodInitialize && session != "" {
			s.session.Store(&session)
		}
	case (message.method == methodCall || message.method == methodList) && s.forgotten(ctx, err):
		err = fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	return response, err
}

// forgotten reports whether a refusal means that the server no longer knows this
// link, and then loses it. The protocol says 404 for that, and many servers say 400.
// Either may also be about one request, so a request that is known to be good decides.
func (s *streamable) forgotten(ctx context.Context, refusal error) bool {
	if !hasStatus(refusal, http.StatusNotFound, http.StatusBadRequest) {
		return false
	}
	probe := outgoing{method: methodPing, version: s.link.version}
	if probe.version == statelessVersion {
		probe.method = methodDiscover
	}
	_, err := s.link.request(ctx, probe, params{})
	if hasStatus(err, http.StatusNotFound, http.StatusBadRequest) && !isUnknownMethod(err) {
		s.session.Store(nil)
		s.link.lose(fmt.Errorf("it has forgotten the session: %w", err))
	}
	return s.link.Err() != nil
}

func (s *streamable) readBody(body io.Reader, request *outgoing) error {
	text, err := io.ReadAll(io.LimitReader(body, maxMessageBytes))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCutOff, err)
	}
	s.link.receive(text)
	if !request.answered() {
		return errUnreadable
	}
	return nil
}

// follow reads a request's stream up to its answer. A stream that ends before that
// is resumed if the server numbers its events.
func (s *streamable) follow(ctx context.Context, body io.Reader, request *outgoing) error {
	var stream events
	err := s.read(&stream, body, request.answered)
	for failures := 0; err != nil; {
		if stream.lastID == "" || failures == maxResumeFailures || !retry.Sleep(ctx, max(stream.retry, minPause<<failures)) {
			return fmt.Errorf("%w: the stream ended: %w", ErrCutOff, err)
		}
		header := s.header(request.version)
		header.Set("Last-Event-Id", stream.lastID)
		var response *http.Response
		response, err = s.get(ctx, header)
		switch {
		case err == nil:
			failures, err = 0, s.read(&stream, response.Body, request.answered)
			_ = response.Body.Close()
		case !hasStatus(err, http.StatusGatewayTimeout):
			failures++
		}
	}
	return nil
}

var errNoStream = errors.New("it did not answer with an event stream")

func (s *streamable) get(ctx context.Context, header http.Header) (*http.Response, error) {
	response, err := s.client.do(ctx, http.MethodGet, s.client.target.URL, header, nil)
	if err == nil && !isEventStream(response) {
		_ = response.Body.Close()
		return nil, errNoStream
	}
	return response, err
}

// read passes on a body's events until done says so, and returns an error if it ends first.
func (s *streamable) read(stream *events, body io.Reader, done func() bool) error {
	stream.open(body)
	for !done() {
		name, data, err := stream.next()
		if err != nil {
			return err
		}
		if name == endpointEvent {
			return errOlderTransport
		}
		s.link.receive(data)
	}
	return nil
}

// listen holds the stream on which a server with sessions sends what belongs to no request.
func (s *streamable) listen() (again bool) {
	response, err := s.get(s.link.alive, s.header(s.link.version))
	if err != nil {
		passing := statusOf(err)/100 != 4 || hasStatus(err, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests)
		return !s.forgotten(s.link.alive, err) && passing && !errors.Is(err, errNoStream)
	}
	defer response.Body.Close()
	// A change may have been announced while no stream was open.
	s.link.markChanged()
	_ = s.read(&events{}, response.Body, func() bool { return false })
	return true
}

func (s *streamable) close() string {
	defer s.client.CloseIdleConnections()
	if s.session.Load() == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	// A server that does not get this ends the session in its own time.
	if response, err := s.client.do(ctx, http.MethodDelete, s.client.target.URL, s.header(s.link.version), nil); err == nil {
		_ = response.Body.Close()
	}
	return ""
}
