package attachment

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unsafe"

	"github.com/segmentio/asm/base64"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// maxNameBytes is the longest name that common file systems allow.
const maxNameBytes = 255

// member is one image or file of a message on its way in.
type member struct {
	index int
	name  string
	// mediaType is what the sender says it is.
	mediaType string
	// isFile is set for what was sent as a file, until it turns out to be an image.
	isFile bool
	// size is the file's length, known without opening it.
	size int
	// open calls use with the file's bytes, which are valid only during that call. Base64
	// is decoded anew each time, so that no second copy is held while an image waits.
	open func(use func(data []byte) error) error
	// format is set once the member has been screened, and so is header for an image in a common format.
	format format
	header normalise.Header
}

// decodeBuffers keeps a burst of uploads from leaving a copy of each as garbage.
var decodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newMember(index int, file File) member {
	m := member{index: index, name: cleanName(file.Name), mediaType: file.mediaType, isFile: file.anyType, size: len(file.Data)}
	if file.base64 == nil {
		m.open = func(use func([]byte) error) error { return use(file.Data) }
		return m
	}
	text := *file.base64
	padding := strings.Count(text[max(len(text)-2, 0):], "=")
	m.size = max(len(text)/4*3-padding, 0)
	notBase64 := m.either(messages.InvalidImageBase64, messages.InvalidFile)
	m.open = func(use func([]byte) error) error {
		buffer := decodeBuffers.Get().(*[]byte)
		defer decodeBuffers.Put(buffer)
		*buffer = slices.Grow((*buffer)[:0], base64.StdEncoding.DecodedLen(len(text)))
		switch data := (*buffer)[:m.size]; {
		case len(file.Data) > 0:
			return m.refuse(m.invalid(), "has both Data and Bytes; give only one")
		case text == "":
			return m.refuse(notBase64, "has no data; send the file's bytes as base64")
		case strings.HasPrefix(text, "data:"):
			return m.refuse(notBase64, "is a data URL; send only the base64 that follows its comma")
		case !decodeCanonical(data, text):
			return m.refuse(notBase64,
				"is not canonical base64; use the standard alphabet, with padding and without white space")
		default:
			return use(data)
		}
	}
	return m
}

// decodeCanonical fills data, which has room for the padding too, and reports
// whether text is its one encoding. The decoder skips line breaks, which shows in
// the length, and ignores spare bits, which shows when the last group is encoded again.
func decodeCanonical(data []byte, text string) bool {
	if base64.StdEncoding.EncodedLen(len(data)) != len(text) {
		return false
	}
	// The decoder only reads text, so it needs no copy of it.
	n, err := base64.StdEncoding.Decode(data[:cap(data)], unsafe.Slice(unsafe.StringData(text), len(text)))
	return err == nil && n == len(data) && strings.HasSuffix(text, base64.StdEncoding.EncodeToString(data[n/3*3:]))
}

// cleanName keeps the last element of a path of any system, without the
// characters that could steer a terminal or reorder the text around it.
func cleanName(path string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return -1
		}
		return r
	}, path[strings.LastIndexAny(path, `/\`)+1:])
	name = strings.TrimSpace(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""))
	if name == "." || name == ".." {
		return ""
	}
	// The name may point into the request's body, which the reference must not keep in memory.
	return strings.Clone(name)
}

// refuse returns an admission error whose message starts like "image 2 (cat.png)".
func (m member) refuse(reason messages.Reason, format string, args ...any) error {
	subject := fmt.Sprintf("image %d", m.index+1)
	if m.isFile {
		subject = fmt.Sprintf("file %d", m.index+1)
	}
	if m.name != "" {
		subject += " (" + m.name + ")"
	}
	return refuseAt(m.index, reason, "%s %s", subject, fmt.Sprintf(format, args...))
}

// either returns the reason that suits what the member is.
func (m member) either(forImage, forFile messages.Reason) messages.Reason {
	if m.isFile {
		return forFile
	}
	return forImage
}

func (m member) invalid() messages.Reason {
	return m.either(messages.InvalidImage, messages.InvalidFile)
}

func (m member) damaged(cause error) error {
	return m.refuse(m.invalid(), "can't be decoded (%v); save it again and send the whole file", cause)
}

func refuseAt(index int, reason messages.Reason, format string, args ...any) error {
	refusal := messages.Errorf(messages.SessionAttachmentInvalid, format, args...).Because(reason)
	refusal.Index = &index
	return refusal
}
