package wire

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"
)

const (
	// idleFactor times the stall timeout is how long a service may send all but content.
	idleFactor = 3
	// usageTimeout bounds the wait for the usage of a reply that has ended badly.
	usageTimeout = 2 * time.Second
)

// stallError is the cause with which a watchdog ends a call.
type stallError struct {
	sent string
	wait time.Duration
}

func (e *stallError) Error() string {
	return fmt.Sprintf("it sent %s for %s; raise stall_timeout if the model is that slow", e.sent, e.wait)
}

// watchdog is a response's body that ends its call when the service has been silent
// for too long, or has for too long sent only keep-alives and empty events.
type watchdog struct {
	body          io.Reader
	silence, idle *time.Timer
	stall         time.Duration
	// content is the most that the reply has held.
	content  int
	hurrying bool
}

func newWatchdog(stall time.Duration, cancel context.CancelCauseFunc) *watchdog {
	stall = min(stall, math.MaxInt64/idleFactor)
	return &watchdog{
		stall:   stall,
		silence: time.AfterFunc(stall, func() { cancel(&stallError{"nothing", stall}) }),
		idle:    time.AfterFunc(idleFactor*stall, func() { cancel(&stallError{"no content", idleFactor * stall}) }),
	}
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.silence.Reset(w.stall)
	return w.body.Read(p)
}

// observe looks at the reply after an event.
func (w *watchdog) observe(reply *Reply) {
	switch {
	case w.hurrying:
	case reply.failure != nil:
		w.hurry(usageTimeout)
	case reply.content > w.content:
		w.content = reply.content
		w.idle.Reset(idleFactor * w.stall)
	}
}

// hurry ends the call after wait, whatever arrives.
func (w *watchdog) hurry(wait time.Duration) {
	w.hurrying = true
	w.idle.Reset(wait)
}

func (w *watchdog) stop() {
	w.silence.Stop()
	w.idle.Stop()
}
