// Package markdown turns a model's Markdown into HTML that is safe to put in the page.
//
// HTML in the text stays text, but for <br> in a table. A link leads only to http, https or mailto, and any
// other stays text. An image becomes a link, so that showing a reply fetches nothing.
// Time and output grow no faster than the text: one that would cost more is not rendered.
package markdown

import (
	"bytes"
	"regexp"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parsers are the default ones, less the two that take HTML, with those of inline.go and math.go.
var converter = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(blockMeter{}, 0),
			util.Prioritized(mathBlockParser{}, 50),
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(inlineMeter{}, -1),
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(mathParser{}, 150),
			util.Prioritized(breakParser{}, 250),
			util.Prioritized(delimiterParser{}, 500),
			util.Prioritized(addressParser{extension.NewLinkifyParser()}, 900),
		),
		parser.WithParagraphTransformers(append(parser.DefaultParagraphTransformers(), util.Prioritized(paragraphMeter{}, 0))...),
		parser.WithASTTransformers(util.Prioritized(links{}, 0)),
	)),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.TaskList, extension.Linkify,
	),
	goldmark.WithRendererOptions(html.WithHardWraps(),
		renderer.WithNodeRenderers(util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 500))),
)

var sanitiser = func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "code",
		"em", "strong", "del", "ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td")
	p.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	p.AllowAttrs("align").Matching(bluemonday.CellAlign).OnElements("th", "td")
	p.AllowAttrs("class").Matching(regexp.MustCompile(`^language-[\w+#.-]{1,32}$`)).OnElements("code")
	p.AllowAttrs("type").Matching(regexp.MustCompile(`^checkbox$`)).OnElements("input")
	p.AllowAttrs("checked", "disabled").OnElements("input")
	p.AllowAttrs("href").OnElements("a")
	p.AllowURLSchemes("http", "https", "mailto")
	p.RequireNoReferrerOnLinks(true)
	p.AddTargetBlankToFullyQualifiedLinks(true)
	return p
}()

// Render returns the HTML of source, or "" if it would cost too much. Such a text
// is for showing as it is.
func Render(source string) (safe string) {
	defer func() {
		if value := recover(); value != nil && value != (overBudget{}) {
			panic(value)
		}
	}()
	var unsafe bytes.Buffer
	if converter.Convert([]byte(source), &unsafe, parser.WithContext(metered(len(source)))) != nil {
		return ""
	}
	return sanitiser.SanitizeReader(&unsafe).String()
}

var webAddress = regexp.MustCompile(`^(?i:https?://|mailto:)`)

// links makes images links, and shows a link that the page may not follow as text.
type links struct{}

func (links) Transform(document *ast.Document, _ text.Reader, pc parser.Context) {
	var found []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering && (node.Kind() == ast.KindLink || node.Kind() == ast.KindImage) {
			found = append(found, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range found {
		var address []byte
		switch node := node.(type) {
		case *ast.Link:
			address = node.Destination
		case *ast.Image:
			address = node.Destination
		}
		// One definition's address may be repeated by any number of references.
		spend(pc, len(address)*outputCost)
		relink(node, address)
	}
}

// relink replaces node with a link that has no title. If the page may not follow
// it, the address joins its text, which is all that the sanitiser leaves of it.
func relink(node ast.Node, address []byte) {
	link, follow := ast.NewLink(), webAddress.Match(address)
	link.Destination = address
	node.Parent().ReplaceChild(node.Parent(), node, link)
	for node.HasChildren() {
		link.AppendChild(link, node.FirstChild())
	}
	switch {
	case !link.HasChildren():
		link.AppendChild(link, ast.NewString(address))
	case !follow && len(address) > 0:
		link.AppendChild(link, ast.NewString([]byte(" ("+string(address)+")")))
	}
}
