package gate

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math/bits"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

const (
	// SmallBody is the limit for routes that take no text.
	SmallBody = FreeBytes
	// SettingsBody is the limit for a session's settings.
	SettingsBody = 4 << 20
	// escapedBytes is the most that JSON makes of one byte of text.
	escapedBytes = len(`\u0000`)

	// maxRoomWait is how long a body waits for room before it is refused.
	maxRoomWait = 2 * time.Minute
	// A body must arrive at minRate bytes a second, or so that it takes no more
	// than slowestBody, whichever is faster: it holds room while it trickles.
	minRate     = 16 << 10
	slowestBody = 5 * time.Minute
)

// buffers has a pool for each power of two, so that a small body never holds a large buffer.
var buffers [bits.UintSize]sync.Pool

// BodyLimits are in bytes of JSON, and let through whatever the host would take.
type BodyLimits struct {
	// Text and Images are for routes that take those, and Value is for any one string.
	Text, Images, Value int64
}

func newBodyLimits(limits messages.Limits) BodyLimits {
	text := max(int64(limits.MaxTextBytes*escapedBytes+1<<20), SettingsBody)
	l := BodyLimits{Text: text, Images: text, Value: PhotoBytes}
	if limits.Images != nil {
		l.Images += int64(base64.StdEncoding.EncodedLen(limits.Images.MaxMessageBytes))
		l.Value = max(l.Value, int64(base64.StdEncoding.EncodedLen(max(limits.Images.MaxImageBytes, limits.Files.MaxFileBytes)))/8*9)
	}
	// Even a host that takes few images or none reads a photo, to say why it refuses it.
	l.Images = max(l.Images, PhotoBytes)
	return l
}

// body reads a request's body within its limit, its room and its time.
type body struct {
	call  *Call
	limit int64
	read  int64
	// room is how much may be read so far, and giveBack returns it to the budget.
	room     int64
	giveBack func()
	// due is the deadline for the next byte, at the minimum rate.
	due time.Time
	// decoder is set while it reads the body as a stream.
	decoder *jsontext.Decoder

	ended, broken bool
}

// decode reads the body as JSON, whatever its content type. The caller must release it.
func (b *body) decode(into any, limit int64, required bool) error {
	r := b.call.Request
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return newProblem(http.StatusUnsupportedMediaType, messages.RequestInvalid, "the body has the encoding %.40q; send it as it is", encoding)
	}
	b.limit, b.room, b.due = limit, FreeBytes, time.Now().Add(b.call.gate.config.ReadTimeout)
	if r.ContentLength > FreeBytes {
		if err := b.reserve(r.ContentLength); err != nil {
			return err
		}
	}
	if r.ContentLength < 0 || r.ContentLength > PhotoBytes {
		// As a stream, it is never in memory beside the values that are made of it.
		b.decoder = newDecoder(b)
		defer func() { b.decoder = nil }()
		return decodeJSON(b.decoder, into, required)
	}
	size := int(r.ContentLength)
	pool := &buffers[bits.Len(uint(size))]
	text, _ := pool.Get().(*[]byte)
	if text == nil || len(*text) < size {
		text = new(make([]byte, size))
	}
	defer pool.Put(text)
	if _, err := io.ReadFull(b, (*text)[:size]); err != nil {
		return err
	}
	// The decoder reads a bytes.Buffer in place.
	return decodeJSON(newDecoder(bytes.NewBuffer((*text)[:size])), into, required)
}

// Read's errors, but for [io.EOF], are refusals.
func (b *body) Read(into []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if err := b.check(); err != nil {
		return 0, err
	}
	c := b.call
	deadline := time.Now().Add(c.gate.config.ReadTimeout)
	if b.due.Before(deadline) {
		deadline = b.due
	}
	_ = c.control.SetReadDeadline(deadline)
	// One byte beyond its room shows that a body needs more.
	n, err := c.Request.Body.Read(into[:min(int64(len(into)), b.room+1-b.read)])
	b.read += int64(n)
	b.due = b.due.Add(time.Duration(n) * min(time.Second/minRate, slowestBody/time.Duration(b.room)))
	switch {
	case b.read > b.limit:
		return 0, tooLarge(b.limit)
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.ended = true
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.broken = true
		return 0, newProblem(http.StatusRequestTimeout, messages.RequestInvalid, "the body came too slowly; send it again")
	default:
		b.broken = true
		return 0, newProblem(http.StatusBadRequest, messages.RequestInvalid, "the body broke off after %d bytes; send it again", b.read)
	}
}

// check bounds a body that is read as a stream.
func (b *body) check() error {
	g := b.call.gate
	if b.decoder != nil && b.read-b.decoder.InputOffset() > g.Bodies.Value {
		refusal := messages.Errorf(messages.RequestTooLarge, "%s has more than %s; /v1/limits says what a message may hold",
			fieldPath(b.decoder.StackPointer()), humanize.IBytes(uint64(g.Bodies.Value)))
		if b.decoder.StackPointer().LastToken() == "data" {
			refusal.Reason = messages.ImageTooLarge
		}
		return refusal
	}
	if b.read > b.room {
		return b.reserve(min(g.Budget.classOf(b.read).UpTo, b.limit))
	}
	return nil
}

// reserve waits until there is room for size bytes. The wait does not count against
// the client's time-outs.
func (b *body) reserve(size int64) error {
	c := b.call
	_ = c.control.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithTimeout(c.Context(), maxRoomWait)
	defer cancel()
	var own Budget
	if c.user != nil {
		own = c.user.budget
	}
	giveBack, err := reserve(ctx, size, own, c.account.budget, c.gate.Budget)
	if err != nil {
		return messages.Errorf(messages.HostUnavailable, "the host is busy with other large messages; send this one again")
	}
	b.release()
	b.room, b.giveBack, b.due = size, giveBack, time.Now().Add(c.gate.config.ReadTimeout)
	return nil
}

// release gives up the body's room, once nothing refers to its values.
func (b *body) release() {
	if b.giveBack != nil {
		b.giveBack()
		b.giveBack = nil
	}
}

func tooLarge(limit int64) error {
	return messages.Errorf(messages.RequestTooLarge, "the body is over this route's limit of %s", humanize.IBytes(uint64(limit)))
}
