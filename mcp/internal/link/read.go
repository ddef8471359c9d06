package link

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"
)

// endBytes is how much of each end is kept of a message that is too long.
const endBytes = 128

// ends cuts the middle out of a message. What is left is never valid JSON, and
// still holds the message's id.
func ends(text []byte) []byte {
	if len(text) <= 2*endBytes {
		return text
	}
	return slices.Concat(text[:endBytes], []byte{0}, text[len(text)-endBytes:])
}

// readLine returns the next line without its line break, or only the [ends] of one
// that is too long. The bytes are valid until the next read.
func readLine(r *bufio.Reader) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	if err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it bare.
		return bytes.TrimRight(line, "\r\n"), err
	}
	long, size := slices.Clone(line), len(line)
	for err == bufio.ErrBufferFull { //nolint:errorlint // As above.
		line, err = r.ReadSlice('\n')
		long, size = append(long, line...), size+len(line)
		if size > maxMessageBytes {
			long = ends(long)
		}
	}
	return bytes.TrimRight(long, "\r\n"), err
}

// events reads server-sent events. Unlike the readers of libraries, it goes on
// after an event that is too long.
type events struct {
	lines *bufio.Reader
	// lastID and retry say where and when to resume the stream.
	lastID string
	retry  time.Duration
}

// open reads on from a new body.
func (e *events) open(body io.Reader) { e.lines = bufio.NewReader(body) }

// next returns the next event that has data.
func (e *events) next() (name string, data []byte, err error) {
	id := e.lastID
	for {
		line, err := readLine(e.lines)
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			// The data is JSON or a URL, so its lines need nothing between them.
			data = append(data, value...)
			if len(data) > maxMessageBytes {
				data = ends(data)
			}
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			milliseconds, _ := strconv.ParseInt(string(value), 10, 32)
			e.retry = time.Duration(milliseconds) * time.Millisecond
		}
		// Some servers end a stream without the blank line that closes its last event.
		if err != nil && !json.Valid(data) {
			return "", nil, err
		}
		if err == nil && len(line) > 0 {
			continue
		}
		// An id counts only once its event is whole, or resuming would skip that event.
		e.lastID = id
		if len(data) > 0 {
			return name, data, nil
		}
		name = ""
	}
}
