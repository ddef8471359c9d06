package gate

import (
	"context"
	"net/http"
	"time"

	"troupe/messages"
)

// AnswerSlowly answers with the result of work that may take any time. A proxy gives up
// on a silent server, nginx after a minute. So work that outlasts a heartbeat has its
// answer begin as a 200, with a line break at each heartbeat, which JSON ignores.
//
// An error after that can no longer be a status. Its problem is sent and the answer is
// broken off, so that no client takes it for a success.
func (c *Call) AnswerSlowly(work func() (any, error)) error {
	stop := c.keepAlive()
	defer stop()
	value, err := work()
	stop()
	var text []byte
	if err == nil {
		text, err = messages.Marshal(value)
	}
	switch begun := c.status != 0; {
	case !begun && err != nil:
		return err
	case !begun:
		c.Send(http.StatusOK, JSONType, append(text, '\n'))
	case err != nil:
		text, _ = messages.Marshal(c.problemOf(err))
		_ = c.push(append(text, '\n'))
		c.BreakOff()
	default:
		_, _ = c.Write(append(text, '\n'))
	}
	return nil
}

// keepAlive owns the answer until stop has returned. stop may be called again.
func (c *Call) keepAlive() (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(c.gate.config.WriteTimeout / 2)
		defer ticker.Stop()
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-ticker.C:
				c.Header().Set("Content-Type", JSONType)
				c.Header().Set("X-Accel-Buffering", "no")
				_ = c.push([]byte{'\n'})
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// BreakOff keeps an answer that has begun from ending as a whole one does.
func (c *Call) BreakOff() { _ = c.control.SetWriteDeadline(time.Unix(1, 0)) }
