package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"troupe"
	"troupe/messages"
)

const (
	// writePiece is how much a client must read within the write time-out.
	writePiece = 256 << 10
	// lingerPiece is how much of a refused body must come within the read time-out.
	lingerPiece = 1 << 20
	maxLinger   = 1 << 30
	// statusGone is counted for a request whose client left before the answer.
	statusGone = 499
)

var requestID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// call is one request on its way through the server, and the writer of its answer.
type call struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
	control *http.ResponseController
	id      string
	start   time.Time

	operation string
	// account and tenant are nil until the guard has let the caller in.
	account *account
	tenant  *troupe.Tenant
	body    body

	status int
	// extended is when the write deadline was last moved.
	extended time.Time
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (s *Server) newCall(w http.ResponseWriter, r *http.Request) *call {
	c := &call{ResponseWriter: w, server: s, control: http.NewResponseController(w), start: time.Now(), operation: "none"}
	c.request = r.WithContext(context.WithValue(r.Context(), callKey{}, c))
	c.body = body{call: c, ended: r.ContentLength == 0}
	if c.id = r.Header.Get("X-Request-Id"); c.id == "" || !requestID.MatchString(c.id) {
		c.id = rand.Text()
	}
	header := w.Header()
	header["X-Request-Id"] = []string{c.id}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	header["Cross-Origin-Resource-Policy"] = []string{"same-origin"}
	header["Cache-Control"] = []string{"no-store"}
	return c
}

func (c *call) ctx() context.Context { return c.request.Context() }

// lasting is the context of an answer that may take any time. It also ends when
// the caller's token is revoked.
func (c *call) lasting() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(c.ctx())
	stop := context.AfterFunc(c.account.valid, func() { cancel(errRevoked) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Unwrap is for [http.ResponseController].
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *call) WriteHeader(status int) {
	if c.status != 0 {
		return
	}
	c.status = status
	if c.abandonsBody() {
		// Otherwise net/http would read on before it sent the answer.
		c.Header().Set("Connection", "close")
	}
	c.extend()
	c.ResponseWriter.WriteHeader(status)
}

// Write fails once the client has left a piece unread for the write time-out.
func (c *call) Write(data []byte) (written int, err error) {
	c.WriteHeader(http.StatusOK)
	for piece := range slices.Chunk(data, writePiece) {
		c.extend()
		n, err := c.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *call) extend() {
	if now, timeout := time.Now(), c.server.config.WriteTimeout; now.Sub(c.extended) > timeout/16 {
		c.extended = now
		_ = c.control.SetWriteDeadline(now.Add(timeout))
	}
}

// send writes a whole answer, with its length.
func (c *call) send(status int, contentType string, data []byte) {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.WriteHeader(status)
	_, _ = c.Write(data)
}

// finish must be deferred directly, to recover a panic.
func (c *call) finish() {
	value := recover()
	cut := value != nil && c.status != 0
	if value != nil {
		c.server.config.Log.Error().Str("request", c.id).Str("operation", c.operation).
			Str("panic", describePanic(value)).Bytes("stack", debug.Stack()).Msg("a request panicked")
		if !cut {
			c.refuse(c.internal())
		}
	}
	c.record()
	if cut {
		panic(http.ErrAbortHandler)
	}
	c.linger()
}

// describePanic leaves out any value but the runtime's own, since it may hold content.
func describePanic(value any) string {
	err, _ := value.(error)
	if fault, ok := errors.AsType[runtime.Error](err); ok {
		return fault.Error()
	}
	return fmt.Sprintf("%T", value)
}

func (c *call) record() {
	status := cmp.Or(c.status, http.StatusOK)
	c.server.host.Metrics().Requests.WithLabelValues(c.operation, strconv.Itoa(status)).Inc()
	event := c.server.config.Log.Debug()
	if !event.Enabled() {
		return
	}
	if c.tenant != nil {
		event.Str("tenant", c.tenant.Name())
	}
	if id := c.request.PathValue("id"); messages.IsSessionID(id) {
		event.Str("session", id)
	}
	event.Str("request", c.id).Str("operation", c.operation).Int("status", status).
		Dur("ms", time.Since(c.start)).Msg("answered a request")
}

// abandonsBody reports whether more of the body may be to come than is worth
// reading to keep the connection.
func (c *call) abandonsBody() bool {
	length := c.request.ContentLength
	return !c.body.ended && c.request.ProtoMajor == 1 && (length < 0 || length > freeBytes)
}

// linger discards the rest of a refused body, while it keeps coming. Many clients
// read no answer until they have sent it all, and would see only a broken connection.
func (c *call) linger() {
	if !c.abandonsBody() || c.body.broken || c.control.Flush() != nil {
		return
	}
	for range maxLinger / lingerPiece {
		_ = c.control.SetReadDeadline(time.Now().Add(c.server.config.ReadTimeout))
		if _, err := io.CopyN(io.Discard, c.request.Body, lingerPiece); err != nil {
			return
		}
	}
}
