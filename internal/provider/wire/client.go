// Package wire is what the model APIs share: request bodies, HTTP, event
// streams, replies and failures. An API supplies only its [Format].
//
// A call ends in a whole reply, a *[messages.Failure] or the context's error. It
// follows no redirect, gives up on a stalled server, holds at most [MaxReplyBytes]
// of a line or a reply, and keeps keys out of its failures. While a reply
// streams, the request's body is no longer in memory.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"troupe/internal/provider/secret"
	"troupe/messages"
	"troupe/registry"
)

const (
	// DefaultStallTimeout leaves room for a model that thinks in silence.
	DefaultStallTimeout = 5 * time.Minute
	// lingerTimeout bounds the wait for the end of a body whose reply is whole.
	// Only a body that was read to its end leaves its connection reusable.
	lingerTimeout = 250 * time.Millisecond
	// staleTimeout is how soon a request must fail for the cause to be taken as a stale kept connection.
	staleTimeout  = time.Second
	getTimeout    = 10 * time.Second
	maxErrorBytes = 64 << 10
)

// Options are a model's settings, already checked.
type Options struct {
	BaseURL         *url.URL
	Model           string
	APIKey          string
	MaxTokens       int
	ReasoningEffort string
	Profile         Profile
	Headers         map[string]string
	// ExtraBody replaces or adds top-level members of each request. A nil value removes one.
	ExtraBody    map[string]any
	StallTimeout time.Duration
	// LongCache asks the service for the longer lifetime of its prompt cache.
	LongCache bool
	// HTTPClient is nil for the shared transport.
	HTTPClient *http.Client
}

// Format is one API. It is safe for concurrent use.
type Format interface {
	// Endpoint returns the path under the base URL, and the headers that the API wants.
	Endpoint() (path string, header http.Header)
	// Encode writes a request. Equal requests give equal bytes.
	Encode(body *Body, request *messages.ModelRequest)
	// NewDecoder returns a decoder that fills reply from one stream.
	NewDecoder(reply *Reply) Decoder
}

// Decoder reads the events of one stream.
type Decoder interface {
	// Event takes an event, whose bytes are valid only during the call. It returns
	// [io.EOF] for the stream's last event.
	Event(name, data []byte) error
	// Finish adds what the decoder still holds to the reply, however the stream ended.
	Finish()
}

// Client is a model's provider.
type Client struct {
	format  Format
	send    func(*http.Request) (*http.Response, error)
	url     *url.URL
	header  http.Header
	stall   time.Duration
	secrets secret.Set
	// explains says that the service has been seen to give a reason for a reply's end.
	explains atomic.Bool
}

// NewClient returns a provider that speaks format.
func NewClient(format Format, options Options) *Client {
	path, header := format.Endpoint()
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "text/event-stream")
	header.Set("User-Agent", "troupe")
	for name, value := range options.Headers {
		header.Set(name, value)
	}
	base := *options.BaseURL
	base.Path = cmp.Or(base.Path, "/")
	return &Client{
		format:  format,
		send:    senderFor(options.HTTPClient), //nolint:bodyclose // This is a function, not a response.
		url:     base.JoinPath(path),
		header:  header,
		stall:   cmp.Or(options.StallTimeout, DefaultStallTimeout),
		secrets: secretsOf(options),
	}
}

// Bearer returns the headers that carry key as a bearer token, if there is one.
func Bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

// Stream makes one attempt at a reply. If the service refuses the history's signed
// reasoning, it asks again without that reasoning. A signature may be bound to an account and to
// the messages before it, so otherwise a new key or a compaction would break the session for good.
func (c *Client) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	request = asWritten(request)
	spoke := false
	reply, err := c.call(ctx, request, func(piece messages.Delta) {
		spoke = true
		delta(piece)
	})
	if failure, ok := errors.AsType[*messages.Failure](err); ok && !spoke && blamesReasoning(failure) {
		if bare, changed := withoutReasoning(request); changed {
			spent := reply.Usage
			reply, err = c.call(ctx, bare, delta)
			reply.Usage = reply.Usage.Plus(spent)
		}
	}
	return reply, err
}

func (c *Client) call(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := newWatchdog(c.stall, cancel)
	defer watch.stop()

	reply, err := c.exchange(call, watch, request, delta)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	}
	failure, ok := errors.AsType[*messages.Failure](err)
	if !ok {
		if stalled, ok := errors.AsType[*stallError](context.Cause(call)); ok {
			err = stalled
		}
		failure = &messages.Failure{Kind: messages.FailureStream, Message: fmt.Sprintf("the call to %s failed: %v", c.url.Host, err)}
	}
	failure.Message = c.secrets.Hide(failure.Message)
	return reply, failure
}

func (c *Client) exchange(ctx context.Context, watch *watchdog, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	var uploads []*Upload
	// The transport may outlive this call, and must not read the request's images then.
	defer func() {
		for _, upload := range uploads {
			_ = upload.Close()
		}
	}()
	response, err := c.post(ctx, func() *Upload {
		uploads = append(uploads, NewUpload(c.format, request))
		return uploads[len(uploads)-1]
	})
	if err != nil {
		return messages.ModelReply{}, err
	}
	defer response.Body.Close()
	watch.body = response.Body
	if response.StatusCode != http.StatusOK {
		// The status says enough if the body can't be read.
		text, _ := io.ReadAll(io.LimitReader(watch, maxErrorBytes))
		return messages.ModelReply{}, refusal(response, text)
	}
	joined := &joiner{body: watch}
	reply := &Reply{delta: func(piece messages.Delta) {
		joined.notePiece()
		delta(piece)
	}}
	report, reported := registry.UsageReporter(ctx), messages.Usage{}
	err = reply.read(c.format, joined, func(reply *Reply) {
		watch.observe(reply)
		if reply.Usage != reported {
			reported = reply.Usage
			report(reported)
		}
	})
	if err == nil {
		watch.hurry(lingerTimeout)
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
		err = c.checkExplained(reply)
	}
	return reply.result(), err
}

// checkExplained fails text that ends with no reason from a service that gives reasons:
// a gateway that loses its upstream may close the stream in good order. Some servers
// never give one, and a call's arguments show by themselves whether they are whole.
func (c *Client) checkExplained(reply *Reply) error {
	switch {
	case reply.hasCall():
	case reply.explained:
		c.explains.Store(true)
	case c.explains.Load():
		return errCut
	}
	return nil
}

// post sends a request, and sends it again if a kept connection turns out to have
// been closed. llama.cpp closes one after every stream, without saying so.
func (c *Client) post(ctx context.Context, encode func() *Upload) (*http.Response, error) {
	var reused atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { reused.Store(false) },
		GotConn: func(conn httptrace.GotConnInfo) { reused.Store(conn.Reused) },
	})
	for began := time.Now(); ; {
		body := encode()
		post := http.Request{
			Method: http.MethodPost, URL: c.url, Header: c.header, Body: body, ContentLength: body.size,
			GetBody: func() (io.ReadCloser, error) { return encode(), nil },
		}
		response, err := c.send(post.WithContext(ctx))
		if err == nil || !reused.Load() || ctx.Err() != nil || time.Since(began) > staleTimeout {
			return response, err
		}
	}
}

// Get reads a small JSON document from the model's server.
func (c *Client) Get(ctx context.Context, address *url.URL, document any) error {
	ctx, cancel := context.WithTimeout(ctx, min(c.stall, getTimeout))
	defer cancel()
	get := http.Request{Method: http.MethodGet, URL: address, Header: c.header.Clone()}
	get.Header.Set("Accept", "application/json")
	response, err := c.send(get.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return Unmarshal(text, document)
}
