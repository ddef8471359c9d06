package gate

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"troupe/internal/fair"
	"troupe/messages"
)

// StreamType is the content type of server-sent events.
const StreamType = "text/event-stream"

var heartbeat = []byte(":\n\n")

// Thousands of streams are idle at any time, so none keeps a buffer of its own.
var frames = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Source waits for records. After its context's error it can be called again.
type Source func(context.Context) ([]messages.Record, error)

// Stream sends records as server-sent events until their source ends, the client
// leaves or stalls, or its token is revoked.
func (c *Call) Stream(next Source) {
	c.Header().Set("Content-Type", StreamType)
	c.Header().Set("X-Accel-Buffering", "no")
	c.WriteHeader(http.StatusOK)
	if c.Request.Method == http.MethodHead || c.control.Flush() != nil {
		return
	}
	ctx, cancel := c.Lasting()
	defer cancel()
	ctx = fair.WithShare(ctx, c.answer)
	for errors.Is(c.relay(ctx, next), context.DeadlineExceeded) {
		if c.push(heartbeat) != nil {
			return
		}
	}
}

// relay sends records until a heartbeat is due, which is in time to keep HTTP/2's
// write deadline from passing. One timer serves all the records until then.
func (c *Call) relay(ctx context.Context, next Source) error {
	ctx, cancel := context.WithTimeout(ctx, c.gate.config.WriteTimeout/2)
	defer cancel()
	for ctx.Err() == nil {
		records, err := next(ctx)
		if err == nil {
			err = c.pushRecords(records)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *Call) pushRecords(records []messages.Record) error {
	frame := frames.Get().(*bytes.Buffer)
	frame.Reset()
	for _, record := range records {
		if record.Seq != 0 {
			frame.WriteString("id: ")
			frame.Write(strconv.AppendUint(frame.AvailableBuffer(), record.Seq, 10))
			frame.WriteByte('\n')
		}
		if record.Type != "" {
			frame.WriteString("event: ")
			frame.WriteString(record.Type)
			frame.WriteByte('\n')
		}
		frame.WriteString("data: ")
		frame.Write(record.JSON)
		frame.WriteString("\n\n")
	}
	if frame.Cap() <= writePiece {
		defer frames.Put(frame)
	}
	return c.push(frame.Bytes())
}

func (c *Call) push(data []byte) error {
	if _, err := c.Write(data); err != nil {
		return err
	}
	return c.control.Flush()
}
