package chat

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// subscriber gets a reply's pieces straight from the model call. As in Troupe, they are not stored.
type subscriber struct {
	mu     sync.Mutex
	stream http.ResponseWriter
	// held is the text from offset on that has not been sent. Only the turn's goroutine uses it.
	held   []byte
	offset int
}

func (s *subscriber) attach(stream http.ResponseWriter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream = stream
	if stream != nil {
		stream.(http.Flusher).Flush()
	}
}

func (s *subscriber) hold(offset int, text string) {
	if len(s.held) == 0 {
		s.offset = offset
	}
	s.held = append(s.held, text...)
}

type event struct {
	kind string
	data []byte
}

// send sends what is held and then events, in one write.
func (s *subscriber) send(events ...event) {
	if len(s.held) > 0 {
		delta := event{"assistant/delta", fmt.Appendf(nil, `{"offset":%d,"text":%s}`, s.offset, encode(string(s.held)))}
		events, s.held = append([]event{delta}, events...), s.held[:0]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == nil || len(events) == 0 {
		return
	}
	for _, e := range events {
		fmt.Fprintf(s.stream, "event: %s\ndata: {\"data\":%s}\n\n", e.kind, e.data)
	}
	s.stream.(http.Flusher).Flush()
}

// joiner joins the pieces of a reply by the same rule and times as Troupe's internal/provider/wire.
// What one read brings goes to the subscriber in one write.
type joiner struct {
	body  io.Reader
	to    *subscriber
	began time.Time
	// pausing says that the last read ended with a pause, so that more has arrived since.
	pausing bool
}

func (j *joiner) Read(p []byte) (int, error) {
	const window, after = 35 * time.Millisecond, 100 * time.Millisecond
	if !j.pausing {
		j.to.send()
	}
	start := time.Now()
	n, err := j.body.Read(p)
	if j.began.IsZero() {
		j.began = time.Now()
	}
	waited := time.Since(start)
	j.pausing = !j.pausing && err == nil && waited > time.Millisecond && waited < window && start.Sub(j.began) > after
	if j.pausing {
		time.Sleep(window)
	}
	return n, err
}
