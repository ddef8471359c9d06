// Package blocks has plain functions that measure, cut and check the content of messages.
package blocks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"troupe/messages"
)

// Prefix returns at most n bytes of text, and no half of a character.
func Prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for back := 0; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}

// Shorten cuts text to n bytes and says so.
func Shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return cutShort(text, n, len(text))
}

// cutShort keeps the first n bytes of text, which is the start of whole bytes.
func cutShort(text string, n, whole int) string {
	kept := Prefix(text, n)
	return fmt.Sprintf("%s\n[cut: %d more bytes are left out]", kept, whole-len(kept))
}

// ShortenAll cuts the text of content to n bytes in all, and says so once. Its attachments stay.
func ShortenAll(content []messages.Block, n int) []messages.Block {
	left := TextBytes(content)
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

// TextBytes counts the bytes of text in content, apart from that of its files.
func TextBytes(content []messages.Block) int { return HeldBytes(content) - FileBytes(content) }

// FileBytes counts the bytes of text that content holds of its files.
func FileBytes(content []messages.Block) int {
	n := 0
	for _, block := range content {
		if IsFile(block) {
			n += len(block.Text)
		}
	}
	return n
}

// HeldBytes counts all the bytes of text in content.
func HeldBytes(content []messages.Block) int {
	n := 0
	for _, block := range content {
		n += len(block.Text)
	}
	return n
}

// Headline returns the start of text, on one line.
func Headline(text string) string {
	const length = 60
	words := strings.FieldsFunc(Prefix(strings.TrimSpace(text), 8*length), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > length {
		return strings.TrimSpace(string(line[:length])) + "…"
	}
	return string(line)
}

// Textf returns content that is one block of formatted text.
func Textf(format string, args ...any) []messages.Block {
	return []messages.Block{messages.Text(fmt.Sprintf(format, args...))}
}

// IsBlankText reports whether block is text with nothing but white space.
func IsBlankText(block messages.Block) bool {
	return block.Type == messages.BlockText && messages.Blank(block.Text)
}

// Without returns content less the blocks that drop reports. It leaves content as it is.
func Without(content []messages.Block, drop func(messages.Block) bool) []messages.Block {
	if !slices.ContainsFunc(content, drop) {
		return content
	}
	return slices.DeleteFunc(slices.Clone(content), drop)
}

// IsCall reports whether block is a tool call.
func IsCall(block messages.Block) bool { return block.Type == messages.BlockToolCall }

// HasImages reports whether content has an image.
func HasImages(content []messages.Block) bool {
	return slices.ContainsFunc(content, func(block messages.Block) bool { return block.Type == messages.BlockImage })
}

// IsFile reports whether block is a file.
func IsFile(block messages.Block) bool { return block.Type == messages.BlockFile }

// HasFiles reports whether content has a file.
func HasFiles(content []messages.Block) bool { return slices.ContainsFunc(content, IsFile) }

// Describe names an attachment for a model.
func Describe(ref messages.Ref) string {
	size := fmt.Sprintf("%d×%d", ref.Width, ref.Height)
	if ref.IsFile() {
		size = english.Plural(ref.Characters, "character", "")
	}
	if ref.Pages > 0 {
		size = english.Plural(ref.Pages, "page", "") + ", " + size
	}
	return fmt.Sprintf("%q (%s, %s)", cmp.Or(ref.Name, "untitled"), size, ref.AttachmentID)
}

// Verdict tells a model what a person decided, with their comment if they made one.
func Verdict(text, comment string) []messages.Block {
	if messages.Blank(comment) {
		return Textf("%s", text)
	}
	return Textf("%s The user says:\n%s", text, comment)
}
