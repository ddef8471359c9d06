package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"troupe"
	"troupe/internal/fair"
	"troupe/internal/panics"
	"troupe/messages"
)

const (
	// writePiece is how much a client must read within the write time-out.
	writePiece = 256 << 10
	// discardPiece is how much of a refused body must come within the read time-out.
	discardPiece = 1 << 20
	maxDiscard   = 1 << 30
	// statusGone is counted for a request whose client left before the answer.
	statusGone = 499
)

var requestID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// Call is one request on its way through the gate, and the writer of its answer.
type Call struct {
	http.ResponseWriter
	Request *http.Request
	// Caller is the host as the caller sees it: either Tenant or, for an end user's token,
	// User. The other of those two is nil, and on a public route all three are.
	Caller troupe.Caller
	Tenant *troupe.Tenant
	User   *troupe.User

	gate    *Gate
	control *http.ResponseController
	id      string
	start   time.Time

	operation string
	// account is nil until the guard has let the caller in.
	account *account
	// userToken is the request's token if it has the form of an end user's. The guard
	// then sets that user's counts, and when the token expires.
	userToken string
	user      *activeUser
	expires   time.Time

	body body
	// answer is the request's share of the memory for answers, and ctx holds it. Both
	// are nil until the guard has let the caller in.
	answer *fair.Share
	ctx    context.Context

	status int
	// extended is when the write deadline was last moved.
	extended time.Time
}

type callKey struct{}

func callOf(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

func (g *Gate) newCall(w http.ResponseWriter, r *http.Request) *Call {
	c := &Call{ResponseWriter: w, gate: g, control: http.NewResponseController(w), start: time.Now(), operation: "none"}
	c.Request = r.WithContext(context.WithValue(r.Context(), callKey{}, c))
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

// Context ends when the client leaves. Under it, the host waits for memory before it reads a large answer.
func (c *Call) Context() context.Context { return cmp.Or(c.ctx, c.Request.Context()) }

// holding counts an answer against the caller's memory, in place of what was expected,
// until the function that it returns is called.
func (c *Call) holding(answer []byte) (written func()) {
	if c.answer == nil {
		return func() {}
	}
	c.answer.Hold(int64(len(answer)))
	return func() { c.answer.Hold(0) }
}

// Lasting is the context of an answer that may take any time. It also ends when
// the caller's token is revoked or expires. What is read under it holds no share of the memory for answers.
func (c *Call) Lasting() (context.Context, context.CancelFunc) {
	return c.untilRevoked(c.Request.Context())
}

// Detached is the context of work that goes on if the client leaves, though not if its token is revoked.
func (c *Call) Detached() (context.Context, context.CancelFunc) {
	return c.untilRevoked(context.WithoutCancel(c.Request.Context()))
}

func (c *Call) untilRevoked(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(c.account.valid, func() { cancel(errRevoked) })
	stopExpiry := func() bool { return false }
	if c.User != nil {
		// A deadline would not do, since streams take its error to mean that a heartbeat is due.
		stopExpiry = time.AfterFunc(time.Until(c.expires), func() { cancel(errExpired) }).Stop
	}
	return ctx, func() {
		stop()
		stopExpiry()
		cancel(nil)
	}
}

// ReleaseBody returns the body's memory to the budget early. A route calls it before
// a long wait, once it holds none of the body's values.
func (c *Call) ReleaseBody() { c.body.release() }

// Unwrap is for [http.ResponseController].
func (c *Call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// WriteHeader sends the status, once, and starts the write time-out.
func (c *Call) WriteHeader(status int) {
	if c.status != 0 {
		return
	}
	c.status = status
	if c.abandonsBody() {
		// Otherwise net/http would read on before it sent the answer.
		c.Header().Set("Connection", "close")
	}
	c.extendDeadline()
	c.ResponseWriter.WriteHeader(status)
}

// Write fails once the client has left a piece unread for the write time-out.
func (c *Call) Write(data []byte) (written int, err error) {
	defer c.holding(data)()
	c.WriteHeader(http.StatusOK)
	for piece := range slices.Chunk(data, writePiece) {
		c.extendDeadline()
		n, err := c.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *Call) extendDeadline() {
	if now, timeout := time.Now(), c.gate.config.WriteTimeout; now.Sub(c.extended) > timeout/16 {
		c.extended = now
		_ = c.control.SetWriteDeadline(now.Add(timeout))
	}
}

// Send writes a whole answer, with its length.
func (c *Call) Send(status int, contentType string, data []byte) {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.WriteHeader(status)
	_, _ = c.Write(data)
}

// finish must be deferred directly, to recover a panic.
func (c *Call) finish() {
	value := recover()
	cut := value != nil && c.status != 0
	if value != nil {
		c.gate.config.Log.Error().Str("request", c.id).Str("operation", c.operation).
			Str("panic", panics.Text(value)).Bytes("stack", debug.Stack()).Msg("a request panicked")
		if !cut {
			c.refuse(c.internal())
		}
	}
	c.record()
	if cut {
		panic(http.ErrAbortHandler)
	}
	c.discardBody()
}

func (c *Call) record() {
	status := cmp.Or(c.status, http.StatusOK)
	c.gate.Host.Metrics().Requests.WithLabelValues(c.operation, strconv.Itoa(status)).Inc()
	event := c.gate.config.Log.Debug()
	if !event.Enabled() {
		return
	}
	if c.Tenant != nil {
		event.Str("tenant", c.Tenant.Name())
	} else if c.User != nil {
		event.Str("tenant", c.account.Tenant)
	}
	if id := c.Request.PathValue("id"); messages.IsSessionID(id) {
		event.Str("session", id)
	}
	event.Str("request", c.id).Str("operation", c.operation).Int("status", status).
		Dur("ms", time.Since(c.start)).Msg("answered a request")
}

// abandonsBody reports whether more of the body may be to come than is worth
// reading to keep the connection.
func (c *Call) abandonsBody() bool {
	length := c.Request.ContentLength
	return !c.body.ended && c.Request.ProtoMajor == 1 && (length < 0 || length > FreeBytes)
}

// discardBody reads and drops the rest of a refused body, while it keeps coming. Many clients
// read no answer until they have sent it all, and would see only a broken connection.
func (c *Call) discardBody() {
	if !c.abandonsBody() || c.body.broken || c.control.Flush() != nil {
		return
	}
	for range maxDiscard / discardPiece {
		_ = c.control.SetReadDeadline(time.Now().Add(c.gate.config.ReadTimeout))
		if _, err := io.CopyN(io.Discard, c.Request.Body, discardPiece); err != nil {
			return
		}
	}
}
