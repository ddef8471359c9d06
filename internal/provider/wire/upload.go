package wire

import (
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/segmentio/asm/base64"

	"troupe/messages"
)

// maxPooledBytes keeps a rare huge request from pinning its buffer.
const maxPooledBytes = 4 << 20

var bodies = sync.Pool{New: func() any { return new(Body) }}

// Upload reads an encoded request. Close gives its buffer back, and may be called
// at any time and more than once.
type Upload struct {
	size int64

	mu   sync.Mutex
	body *Body
	// at and image are the next byte of text and the next image to send.
	at, image int
	// leftover is the rest of a base64 group that did not fit into the last read.
	leftover []byte
}

// NewUpload encodes a request.
func NewUpload(format Format, request *messages.ModelRequest) *Upload {
	body := bodies.Get().(*Body)
	body.text = slices.Grow(body.text, expectedBytes(request))
	format.Encode(body, request)
	size := len(body.text)
	for _, image := range body.images {
		size += base64.StdEncoding.EncodedLen(len(image.data))
	}
	return &Upload{size: int64(size), body: body}
}

// expectedBytes guesses the size of a request without its images. A buffer that grew
// to it step by step would leave four times as much garbage.
func expectedBytes(request *messages.ModelRequest) int {
	const framing = 100
	size := len(request.System)
	for i := range request.Messages {
		for j := range request.Messages[i].Content {
			block := &request.Messages[i].Content[j]
			size += framing + len(block.Text) + len(block.Arguments) + len(block.Replay)
		}
	}
	return size + size/8
}

func (u *Upload) Read(p []byte) (n int, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	for n < len(p) {
		if u.at == len(u.body.text) {
			return n, io.EOF
		}
		n += u.next(p[n:])
	}
	return n, nil
}

// next fills p from whatever comes next: text or an image.
func (u *Upload) next(p []byte) int {
	if len(u.leftover) > 0 {
		n := copy(p, u.leftover)
		u.leftover = u.leftover[n:]
		return n
	}
	end := len(u.body.text)
	if u.image < len(u.body.images) {
		end = u.body.images[u.image].at
	}
	if u.at < end {
		n := copy(p, u.body.text[u.at:end])
		u.at += n
		return n
	}
	image := &u.body.images[u.image]
	piece := image.data[:min(len(image.data), max(len(p)/4, 1)*3)]
	if image.data = image.data[len(piece):]; len(image.data) == 0 {
		u.image++
	}
	if len(p) < 4 {
		u.leftover = []byte(base64.StdEncoding.EncodeToString(piece))
		return 0
	}
	n := base64.StdEncoding.EncodedLen(len(piece))
	base64.StdEncoding.Encode(p[:n], piece)
	return n
}

// Close ends all use of the request.
func (u *Upload) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if body := u.body; body != nil && cap(body.text) <= maxPooledBytes {
		clear(body.images)
		body.text, body.images = body.text[:0], body.images[:0]
		bodies.Put(body)
	}
	u.body = nil
	return nil
}
