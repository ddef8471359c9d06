package wire

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// escapes holds what stands for each byte that a JSON string can't hold.
var escapes = func() (all [256]string) {
	for c := range byte(utf8.RuneSelf) {
		if quoted := Marshal(string(c)); len(quoted) > len(`"c"`) {
			all[c] = string(quoted[1 : len(quoted)-1])
		}
	}
	return all
}()

// Quote appends a string, with U+FFFD for each invalid byte. It gives what the
// JSON library would, whose byte-by-byte loop was most of a long request's cost.
func (b *Body) Quote(text string) *Body {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	b.Raw(`"`)
	for n := unescaped(text); n < len(text); n = unescaped(text) {
		b.Raw(text[:n]).Raw(escapes[text[n]])
		text = text[n+1:]
	}
	return b.Raw(text).Raw(`"`)
}

// unescaped counts the bytes at the start of text that need no escape, eight at a time.
func unescaped(text string) (n int) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[n : n+8]))
		// An ASCII byte borrows, and so sets its top bit, if it is below what is taken from it.
		if hits := ((word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) &^ word & tops; hits != 0 {
			return n + bits.TrailingZeros64(hits)/8
		}
	}
	for n < len(text) && escapes[text[n]] == "" {
		n++
	}
	return n
}
