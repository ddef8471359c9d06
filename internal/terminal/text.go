package terminal

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"troupe/messages"
)

// isControl reports whether a terminal acts on r instead of showing it. The bidi
// embeddings and overrides count: they can make a tool call read as another.
func isControl(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// printable works rune by rune, so it is as safe on the pieces of a stream as on the whole.
func printable(text string) string {
	const controlPictures = '\u2400'
	return strings.Map(func(r rune) rune {
		switch {
		case !isControl(r):
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return controlPictures + r
		default:
			return unicode.ReplacementChar
		}
	}, text)
}

// excerpt is the start of text, on one line of at most width columns.
func excerpt(text string, width int) string {
	start := fmt.Sprintf("%.*s", 4*width, strings.TrimSpace(text))
	return ansi.Truncate(strings.Join(strings.Fields(printable(start)), " "), width, "…")
}

// writeJSON writes a value on one line. It also escapes the control characters
// that JSON lets through.
func writeJSON(w io.Writer, value any) error {
	encoded, err := messages.Marshal(value)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	for _, r := range string(encoded) {
		if isControl(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	line.WriteByte('\n')
	_, err = line.WriteTo(w)
	return err
}
