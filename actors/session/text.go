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
	kept := prefix(text, n)
	return fmt.Sprintf("%s\n[cut: %d more bytes are left out]", kept, len(text)-len(kept))
}

// shortenAll cuts the text blocks of content to n bytes in all.
func shortenAll(content []messages.Block, n int) []messages.Block {
	if textBytes(content) <= n {
		return content
	}
	content = slices.Clone(content)
	for i, block := range content {
		if block.Type == messages.BlockText {
			content[i].Text = shorten(block.Text, n)
			n = max(n-len(block.Text), 0)
		}
	}
	return content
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
