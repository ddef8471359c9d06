package markdown

import (
	"bytes"
	"regexp"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// Mathematics is kept as it was written. As Markdown it would lose its backslashes,
// asterisks and underscores.

// inlineMath matches \(…\), \[…\], $$…$$ and $…$. The last has no space just inside
// its marks and no digit after them, which tells it from two prices.
var inlineMath = regexp.MustCompile(`^(?:(\\\(.+?\\\)|\\\[.+?\\\]|\$\$.+?\$\$)|(\$[^\s$](?:[^$\x60]*[^\s$*\x60])?\$)(?:\D|$))`)

type mathParser struct{}

func (mathParser) Trigger() []byte { return []byte(`\$`) }

func (mathParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, _ := block.PeekLine()
	match := inlineMath.FindSubmatch(line)
	if match == nil {
		return nil
	}
	length := len(match[1]) + len(match[2])
	block.Advance(length)
	node := ast.NewString(line[:length:length])
	node.SetRaw(true)
	return node
}

// mathBlockParser shows the lines from one that is only \[ or $$ to its partner as code.
// A blank line ends the block too, so that a stray mark does not swallow the rest.
type mathBlockParser struct{}

func (mathBlockParser) Trigger() []byte                             { return []byte(`\$`) }
func (mathBlockParser) CanInterruptParagraph() bool                 { return true }
func (mathBlockParser) CanAcceptIndentedLine() bool                 { return false }
func (mathBlockParser) Close(ast.Node, text.Reader, parser.Context) {}

func (mathBlockParser) Open(_ ast.Node, reader text.Reader, _ parser.Context) (ast.Node, parser.State) {
	line, segment := reader.PeekLine()
	if mark := string(bytes.TrimSpace(line)); mark != `\[` && mark != "$$" {
		return nil, parser.NoChildren
	}
	node := ast.NewCodeBlock()
	node.Lines().Append(segment)
	reader.AdvanceToEOL()
	return node, parser.NoChildren
}

func (mathBlockParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	line, segment := reader.PeekLine()
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		return parser.Close
	}
	node.Lines().Append(segment)
	reader.AdvanceToEOL()
	if bytes.HasSuffix(line, []byte(`\]`)) || bytes.HasSuffix(line, []byte("$$")) {
		return parser.Close
	}
	return parser.Continue | parser.NoChildren
}
