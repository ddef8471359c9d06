package client

import (
	"context"
	"io"
	"iter"

	"github.com/tmaxmax/go-sse"

	"troupe/messages"
)

// maxEventBytes is above the largest event that a host stores.
const maxEventBytes = 64 << 20

// Stream holds the server-sent events of one connection. It does not reconnect.
type Stream[T any] struct{ body io.ReadCloser }

// Subscribe follows a session from the event after the given seq. When it
// returns, the host has the subscription, so no later delta is missed.
func (c *Client) Subscribe(ctx context.Context, id string, after uint64) (*Stream[messages.Event], error) {
	return openStream[messages.Event](ctx, c, Path(id, "events")+query(map[string]string{"after": number(after)}))
}

// Watch follows all of the tenant's sessions.
func (c *Client) Watch(ctx context.Context) (*Stream[messages.Change], error) {
	return openStream[messages.Change](ctx, c, "/v1/events")
}

func openStream[T any](ctx context.Context, c *Client, path string) (*Stream[T], error) {
	body, err := c.download(ctx, path, "text/event-stream")
	if err != nil {
		return nil, err
	}
	return &Stream[T]{body}, nil
}

// All yields what arrives, and can be ranged over once. Unless the loop ends
// first, the last thing that it yields is an error: [io.EOF] if the host ended the stream.
func (s *Stream[T]) All() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for event, err := range sse.Read(s.body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
			var value T
			if err == nil && event.Data == "" {
				continue
			}
			if err == nil {
				err = messages.Unmarshal([]byte(event.Data), &value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
		var none T
		yield(none, io.EOF)
	}
}

// Close ends the stream.
func (s *Stream[T]) Close() { _ = s.body.Close() }
