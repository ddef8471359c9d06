package ollama

import (
	"unicode"

	"troupe/messages"
)

// leastTokens is a count that a request reaches under any common tokenizer. An
// estimate from its bytes would raise false alarms, since one token can hold a whole
// line of spaces or dashes. Reasoning and images are left out, as a template may do.
func leastTokens(request *messages.ModelRequest) int {
	n := pieces(request.System)
	for _, tool := range request.Tools {
		// A template may write a schema in a shorter form than JSON.
		n += pieces(tool.Description) + pieces(string(tool.InputSchema))/2
	}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			if block.Type != messages.BlockReasoning {
				n += pieces(block.Text) + pieces(block.Arguments)/2
			}
		}
	}
	return n
}

// class is a kind of character. Tokenizers split text where the kind changes.
type class int

const (
	space class = iota
	letter
	digit
	ideograph
	symbol
)

// longestPiece is how many characters of a class one token is taken to hold at most.
var longestPiece = [...]int{letter: 16, digit: 3, ideograph: 3, symbol: 128}

func classOf(r rune) class {
	const firstIdeograph = 0x2E80
	switch {
	case unicode.IsSpace(r):
		return space
	case unicode.IsDigit(r):
		return digit
	case !unicode.IsLetter(r) && !unicode.IsMark(r):
		return symbol
	case r >= firstIdeograph:
		return ideograph
	}
	return letter
}

// pieces counts the words, groups of digits and runs of symbols in text.
func pieces(text string) (n int) {
	last, run := space, 0
	for _, r := range text {
		next := classOf(r)
		// A word takes one symbol before it into its token, as in ".Name" or "'s".
		joins := next == letter && last == symbol && run == 1
		if next != last || run == longestPiece[next] {
			run = 0
			if next != space && !joins {
				n++
			}
		}
		last = next
		run++
	}
	return n
}
