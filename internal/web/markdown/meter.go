package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// goldmark can't be cancelled, and takes quadratic time on some texts. The meters
// here are parsers that go first, take nothing, and charge for the most that the
// real ones may do next. The unit is about one byte looked at.
const (
	budgetPerByte = 2000
	// outputCost is for a byte of HTML, and cellCost for a table's cell, that no byte of the text stands for.
	outputCost = 200
	cellCost   = 2000
	// markCost is for each byte of the block that a mark is in.
	markCost = 4
	maxDepth = 32
)

var budgetKey = parser.NewContextKey()

// overBudget is the panic that gets out of the parser.
type overBudget struct{}

func metered(size int) parser.Context {
	pc := parser.NewContext()
	pc.Set(budgetKey, new(int64(size)*budgetPerByte))
	return pc
}

func spend(pc parser.Context, cost int) {
	left := pc.Get(budgetKey).(*int64)
	if *left -= int64(cost); *left < 0 {
		panic(overBudget{})
	}
}

// blockMeter bounds the nesting of quotes and lists, which each line pays for.
type blockMeter struct{ parser.BlockParser }

func (blockMeter) Trigger() []byte             { return []byte(">-+*0123456789") }
func (blockMeter) CanInterruptParagraph() bool { return true }
func (blockMeter) CanAcceptIndentedLine() bool { return false }

func (blockMeter) Open(parent ast.Node, _ text.Reader, _ parser.Context) (ast.Node, parser.State) {
	for depth := 0; parent != nil; parent, depth = parent.Parent(), depth+1 {
		if depth > maxDepth {
			panic(overBudget{})
		}
	}
	return nil, parser.NoChildren
}

// inlineMeter charges for a mark, whose partner may be looked for in all of its block.
type inlineMeter struct{}

func (inlineMeter) Trigger() []byte { return []byte("*_~`[]<(\\$") }

func (inlineMeter) Parse(parent ast.Node, _ text.Reader, pc parser.Context) ast.Node {
	if lines := parent.Lines(); lines.Len() > 0 {
		spend(pc, markCost*(lines.At(lines.Len()-1).Stop-lines.At(0).Start))
	}
	return nil
}

// paragraphMeter charges for a paragraph's becoming link definitions, each of
// which moves the lines after it, or a table, whose rows are padded to the widest.
type paragraphMeter struct{}

func (paragraphMeter) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines := paragraph.Lines()
	columns := 0
	for i := range lines.Len() {
		line := lines.At(i)
		columns = max(columns, bytes.Count(line.Value(reader.Source()), []byte("|")))
	}
	for range lines.Len() {
		spend(pc, columns*cellCost+lines.Len()*markCost)
	}
}
