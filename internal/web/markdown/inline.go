package markdown

import (
	"regexp"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// CommonMark's rules assume that spaces separate words. The parsers here depart from
// them where that would change or garble what a model writes.

// delimiterParser reads emphasis and strikethrough. Only "~~" strikes, since a single
// tilde writes a range.
type delimiterParser struct{}

func (delimiterParser) Trigger() []byte { return []byte("*_~") }

func (delimiterParser) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, segment := block.PeekLine()
	node := parser.ScanDelimiter(line, before, 1, delimiter(line[0]))
	if node.Char == '~' && (node.OriginalLength != 2 || before == '~') {
		return nil
	}
	after, _ := utf8.DecodeRune(line[node.OriginalLength:])
	if node.Char != '_' && node.OriginalLength >= 2 && (isUnspaced(before) || isUnspaced(after)) {
		// No space follows "**优点：**", so punctuation must not keep a mark from closing.
		node.CanOpen = node.CanOpen || len(line) > node.OriginalLength && !unicode.IsSpace(after) && util.IsPunctRune(after) && !util.IsPunctRune(before)
		node.CanClose = node.CanClose || !unicode.IsSpace(before) && util.IsPunctRune(before) && !util.IsPunctRune(after)
	}
	node.Segment = segment.WithStop(segment.Start + node.OriginalLength)
	block.Advance(node.OriginalLength)
	pc.PushDelimiter(node)
	return node
}

// isUnspaced reports whether r is a letter or a mark of Chinese, Japanese or Korean.
func isUnspaced(r rune) bool {
	return util.IsEastAsianWideRune(r) || r >= '\u3000' && r <= '\u303f' || r >= '\uff00' && r <= '\uffef'
}

// delimiter is the character of a mark.
type delimiter byte

func (d delimiter) IsDelimiter(b byte) bool { return b == byte(d) }

func (delimiter) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char
}

func (d delimiter) OnMatch(consumes int) ast.Node {
	if d == '~' {
		return east.NewStrikethrough()
	}
	return ast.NewEmphasis(consumes)
}

// addressParser links a web address that follows something other than a space.
// goldmark calls parsers only at punctuation, so this one starts at the scheme's colon
// and steps back.
type addressParser struct{ linkify parser.InlineParser }

var trailingScheme = regexp.MustCompile(`(?:^|[^A-Za-z0-9])(https?)$`)

func (addressParser) Trigger() []byte { return []byte(":") }

func (p addressParser) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, colon := block.Position()
	last, isText := parent.LastChild().(*ast.Text)
	if !isText || last.Segment.Stop != colon.Start {
		return nil
	}
	tail := block.Source()[max(last.Segment.Start, colon.Start-len(" https")):colon.Start]
	match := trailingScheme.FindSubmatch(tail)
	if match == nil {
		return nil
	}
	start := colon.Start - len(match[1])
	block.SetPosition(line, colon.WithStart(start))
	link := p.linkify.Parse(parent, block, pc)
	if link != nil {
		last.Segment = last.Segment.WithStop(start)
	}
	return link
}

// breakParser reads <br> in a table's cell, which has no other way to break a line.
type breakParser struct{}

var breakTag = regexp.MustCompile(`^(?i:<br ?/?>)`)

func (breakParser) Trigger() []byte { return []byte("<") }

func (breakParser) Parse(parent ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, _ := block.PeekLine()
	tag := breakTag.Find(line)
	if tag == nil || parent.Kind() != east.KindTableCell {
		return nil
	}
	block.Advance(len(tag))
	node := ast.NewString([]byte("<br>"))
	node.SetCode(true)
	return node
}
