package session

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"troupe/messages"
)

// prefix returns at most n bytes of text, and no half of a character.
func prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for back := 0; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}

// shorten cuts text to n bytes and says so.
func shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return cutShort(text, n, len(text))
}

// cutShort keeps the first n bytes of text, which is the start of whole bytes.
func cutShort(text string, n, whole int) string {
	kept := prefix(text, n)
	return fmt.Sprintf("%s\n[cut: %d more bytes are left out]", kept, whole-len(kept))
}

// shortenAll cuts the text of content to n bytes in all, and says so once. Its images stay.
func shortenAll(content []messages.Block, n int) []messages.Block {
	left := textBytes(content)
	if left <= n {
		return content
	}
	var kept []messages.Block
	for _, block := range content {
		switch {
		case block.Type != messages.BlockText:
		case n < 0:
			continue
		case len(block.Text) > n:
			block.Text, n = cutShort(block.Text, n, left), -1
		default:
			n, left = n-len(block.Text), left-len(block.Text)
		}
		kept = append(kept, block)
	}
	return kept
}

func textBytes(content []messages.Block) int {
	n := 0
	for _, block := range content {
		n += len(block.Text)
	}
	return n
}

// headline returns the start of text, on one line.
func headline(text string) string {
	const length = 60
	words := strings.FieldsFunc(prefix(strings.TrimSpace(text), 8*length), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > length {
		return strings.TrimSpace(string(line[:length])) + "…"
	}
	return string(line)
}

func say(format string, args ...any) []messages.Block {
	return []messages.Block{messages.Text(fmt.Sprintf(format, args...))}
}

func isBlankText(block messages.Block) bool {
	return block.Type == messages.BlockText && messages.Blank(block.Text)
}

func isImage(block messages.Block) bool { return block.Type == messages.BlockImage }

func hasImages(content []messages.Block) bool { return slices.ContainsFunc(content, isImage) }

// without returns content less the blocks that drop reports. It leaves content as it is.
func without(content []messages.Block, drop func(messages.Block) bool) []messages.Block {
	if !slices.ContainsFunc(content, drop) {
		return content
	}
	return slices.DeleteFunc(slices.Clone(content), drop)
}

func invalid(format string, args ...any) *messages.Error {
	return messages.Errorf(messages.RequestInvalid, format, args...)
}
