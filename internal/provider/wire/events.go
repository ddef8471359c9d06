package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

var (
	errCut       = errors.New("the stream ended before the reply did")
	errNotStream = &messages.Failure{Kind: messages.FailureRequest, Message: "the service did not answer with an event stream; check base_url and api"}
)

// Decode reads a reply from the body of a response whose status was 200. Beside an
// error it returns what had arrived.
func Decode(format Format, body io.Reader, delta func(messages.Delta)) (messages.ModelReply, error) {
	reply := &Reply{delta: delta}
	err := reply.read(format, body, func(*Reply) {})
	return reply.result(), err
}

// read fills the reply from a stream, and calls observe after each event.
func (r *Reply) read(format Format, body io.Reader, observe func(*Reply)) error {
	stream := openEvents(body)
	defer stream.close()
	decoder := format.NewDecoder(r)
	err := stream.checkStart()
	for err == nil {
		if err = stream.next(); err == nil {
			err = decoder.Event(stream.name, stream.data)
			observe(r)
		}
		if !r.fits() {
			err = tooLarge()
		}
	}
	decoder.Finish()
	err = r.verdict(err)
	r.tags.finish(err == nil && !r.truncated && !r.hasCall())
	if err == nil && r.windowFull && !r.answers() {
		return &messages.Failure{Kind: messages.FailureOverflow, Message: "the context window was full before the model could answer"}
	}
	return err
}

// verdict returns nil if the reply ended well, given the error that ended its stream.
func (r *Reply) verdict(err error) error {
	switch _, reported := errors.AsType[*messages.Failure](err); {
	case reported:
		return err
	case r.failure != nil:
		return r.failure
	case r.ended():
		// A stream that breaks after the model's last word has lost only its usage.
		return nil
	case errors.Is(err, io.EOF):
		return errCut
	}
	return err
}

var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes an event's data.
func Unmarshal(data []byte, event any) error {
	if err := json.Unmarshal(data, event, tolerant); err != nil {
		return fmt.Errorf("an event can't be read: %w", err)
	}
	return nil
}

// events reads server-sent events without allocating. Unlike a reader that
// keeps to the standard, it does not skip a field named error.
type events struct {
	lines            *bufio.Reader
	name, data, long []byte
}

const (
	lineBytes       = 2 << 10
	maxPooledEvents = 64 << 10
)

var streams = sync.Pool{New: func() any { return &events{lines: bufio.NewReaderSize(nil, lineBytes)} }}

func openEvents(body io.Reader) *events {
	e := streams.Get().(*events)
	e.lines.Reset(body)
	return e
}

func (e *events) close() {
	if cap(e.name)+cap(e.data)+cap(e.long) <= maxPooledEvents {
		e.lines.Reset(nil)
		streams.Put(e)
	}
}

// checkStart fails if the body is a JSON document or a web page.
func (e *events) checkStart() error {
	for {
		first, _, err := e.lines.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return errCut
		case err != nil:
			return err
		case first == '\uFEFF' || first <= ' ':
			continue
		}
		_ = e.lines.UnreadRune()
		if first != '{' && first != '[' && first != '<' {
			return nil
		}
		text, _ := io.ReadAll(io.LimitReader(e.lines, maxErrorBytes))
		if bytes.Contains(text, []byte(`"error"`)) {
			return Failure(text)
		}
		return new(*errNotStream)
	}
}

// next reads up to the end of an event that has data.
func (e *events) next() error {
	e.name, e.data = e.name[:0], e.data[:0]
	for {
		line, err := e.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "data":
			// The data is JSON, so its lines need nothing between them.
			if e.data = append(e.data, value...); len(e.data) > MaxReplyBytes {
				return tooLarge()
			}
		case "event":
			e.name = append(e.name[:0], value...)
		case "error":
			return Failure(value)
		}
		switch {
		case len(line) > 0 && err == nil:
		case len(e.data) > 0 && string(e.name) == "error":
			return Failure(e.data)
		case len(e.data) > 0:
			return nil
		case err != nil:
			return err
		default:
			e.name = e.name[:0]
		}
	}
}

func (e *events) line() ([]byte, error) {
	line, err := e.lines.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		e.long = append(e.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = e.lines.ReadSlice('\n')
			if e.long = append(e.long, line...); len(e.long) > MaxReplyBytes {
				return nil, tooLarge()
			}
		}
		line = e.long
	}
	return bytes.TrimRight(line, "\r\n"), err
}
