package attachment

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/segmentio/asm/base64"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// maxNameBytes is the longest name that common file systems allow.
const maxNameBytes = 255

// member is one image of a message on its way in.
type member struct {
	index int
	name  string
	// size is the length of what open returns, known without calling it.
	size int
	// open returns the file. An upload is decoded anew each time: that is far
	// cheaper than holding a second copy of every image that waits for the pool.
	open func() ([]byte, error)
	// header is set once the member has been screened.
	header normalise.Header
}

func fileMember(index int, file File) member {
	open := func() ([]byte, error) { return file.Data, nil }
	return member{index: index, name: cleanName(file.Name), size: len(file.Data), open: open}
}

func uploadMember(index int, upload messages.Upload) member {
	text := upload.Data
	padding := strings.Count(text[max(len(text)-2, 0):], "=")
	m := member{index: index, name: cleanName(upload.Name), size: max(len(text)/4*3-padding, 0)}
	m.open = func() ([]byte, error) {
		data, ok := decodeCanonical(text, m.size)
		switch {
		case text == "":
			return nil, m.refuse(messages.InvalidImageBase64, "has no data; send the file's bytes as base64")
		case strings.HasPrefix(text, "data:"):
			return nil, m.refuse(messages.InvalidImageBase64, "is a data URL; send only the base64 that follows its comma")
		case !ok:
			return nil, m.refuse(messages.InvalidImageBase64,
				"is not canonical base64; use the standard alphabet, with padding and without white space")
		}
		return data, nil
	}
	return m
}

// decodeCanonical accepts only the one encoding of size bytes. The decoder skips
// line breaks, which shows in the length, and ignores spare bits, which shows
// when the last group is encoded again.
func decodeCanonical(text string, size int) ([]byte, bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) != size || base64.StdEncoding.EncodedLen(size) != len(text) {
		return nil, false
	}
	return data, strings.HasSuffix(text, base64.StdEncoding.EncodeToString(data[size/3*3:]))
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
	// A reference outlives the request, whose body the name may be a part of.
	return strings.Clone(name)
}

// refuse returns an admission fault whose message goes on from "image 2 (cat.png)".
func (m member) refuse(reason messages.Reason, format string, args ...any) error {
	subject := fmt.Sprintf("image %d", m.index+1)
	if m.name != "" {
		subject += " (" + m.name + ")"
	}
	return refuseAt(m.index, reason, "%s %s", subject, fmt.Sprintf(format, args...))
}

func (m member) damaged(cause error) error {
	return m.refuse(messages.InvalidImage, "can't be decoded (%v); save it again and send the whole file", cause)
}

func refuseAt(index int, reason messages.Reason, format string, args ...any) error {
	refusal := messages.Errorf(messages.SessionAttachmentInvalid, format, args...).Because(reason)
	refusal.Index = &index
	return refusal
}
