package office

import (
	"cmp"
	"slices"
	"strings"

	"troupe/attachment/internal/decode"
)

// document turns Word's markup into Markdown, as it reads with its tracked changes accepted.
type document struct {
	file *archive
	// links are those of the part that is being read.
	links  links
	styles map[string]*node
	lists  *lists
}

func writeDocument(out *decode.Writer, file *archive, name string, root *node) {
	main := file.links(name)
	d := document{file: file, links: main, styles: map[string]*node{}, lists: newLists(file.optional(main.first("numbering")))}
	for _, style := range file.optional(main.first("styles")).named("style") {
		d.styles[style.attr("styleId")] = style
	}
	for _, block := range slices.Concat(d.margins(main, "header", "Header"), d.blocks(root), d.margins(main, "footer", "Footer"),
		d.notes(main, "footnote"), d.notes(main, "endnote"), d.notes(main, "comment")) {
		out.Gap()
		out.Line(block)
	}
}

// margins returns each distinct header or footer once.
func (d document) margins(main links, kind, label string) (blocks []string) {
	for _, name := range main.all(kind) {
		d.links = d.file.links(name)
		text := strings.Join(d.blocks(d.file.part(name)), "\n")
		if block := "[" + label + ": " + text + "]"; text != "" && !slices.Contains(blocks, block) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// notes returns the footnotes, endnotes or comments, under the marks that the text has for them.
func (d document) notes(main links, kind string) (blocks []string) {
	for _, name := range main.all(kind + "s") {
		d.links = d.file.links(name)
		for _, note := range d.file.part(name).named(kind) {
			text := strings.TrimSpace(strings.Join(d.blocks(note), "\n"))
			if author := note.attr("author"); author != "" {
				text = author + ": " + text
			}
			if text != "" {
				blocks = append(blocks, noteMark(kind, note)+": "+text)
			}
		}
	}
	return blocks
}

func noteMark(kind string, n *node) string { return "[^" + kind + n.attr("id") + "]" }

// blocks returns the paragraphs and tables under n.
func (d document) blocks(n *node) (blocks []string) {
	for _, child := range n.content() {
		switch child.name {
		case "p":
			if text := d.paragraph(child); text != "" {
				blocks = append(blocks, text)
			}
		case "tbl":
			blocks = append(blocks, d.table(child))
		case "altChunk":
			blocks = append(blocks, "[A document in another format is embedded here, and is not shown]")
		default:
			blocks = append(blocks, d.blocks(child)...)
		}
	}
	return blocks
}

// table keeps each cell in its column: one that spans several is followed by empty ones.
func (d document) table(n *node) string {
	var rows [][]string
	for _, row := range n.find("tr") {
		if row.at("trPr", "del") != nil {
			continue
		}
		cells := make([]string, number(row.value("trPr", "gridBefore"), maxColumns))
		for _, cell := range row.find("tc") {
			cells = append(cells, strings.Join(d.blocks(cell), "\n"))
			cells = append(cells, make([]string, max(number(cell.value("tcPr", "gridSpan"), maxColumns)-1, 0))...)
		}
		rows = append(rows, cells)
	}
	return strings.Join(table(rows), "\n")
}

func (d document) paragraph(p *node) string {
	text := d.inline(p)
	if strings.TrimSpace(text) == "" && p.at("pPr", "rPr", "del") != nil {
		return ""
	}
	label, depth := d.lists.next(d.property(p, "numPr", "numId"), number(d.property(p, "numPr", "ilvl"), maxLevel))
	if strings.TrimSpace(text) == "" {
		return ""
	}
	if level := d.headingLevel(p); level > 0 {
		return strings.Repeat("#", level) + " " + label + text
	}
	return strings.Repeat("  ", depth) + label + text
}

// lineage returns a style, and those that it is based on.
func (d document) lineage(id string) (styles []*node) {
	for style := d.styles[id]; style != nil && !slices.Contains(styles, style); style = d.styles[style.value("basedOn")] {
		styles = append(styles, style)
	}
	return styles
}

// property returns a paragraph's own value for a property, or else its style's.
func (d document) property(p *node, path ...string) string {
	value := p.at("pPr").value(path...)
	for _, style := range d.lineage(p.value("pPr", "pStyle")) {
		value = cmp.Or(value, style.at("pPr").value(path...))
	}
	return value
}

// headingLevel is 0 for body text. The names of Word's own styles are stored in English in every language.
func (d document) headingLevel(p *node) int {
	const bodyText = 9
	if outline := d.property(p, "outlineLvl"); outline != "" {
		return (number(outline, bodyText) + 1) % (bodyText + 1)
	}
	for _, style := range d.lineage(p.value("pPr", "pStyle")) {
		name := strings.ToLower(style.value("name"))
		if level, found := strings.CutPrefix(name, "heading "); found {
			return number(level, bodyText)
		}
		if name == "title" {
			return 1
		}
	}
	return 0
}

// characters are the elements that stand for one.
var characters = map[string]string{"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}

// inline returns the text under n, with text boxes where they are anchored.
func (d document) inline(n *node) string {
	var text strings.Builder
	for _, child := range n.content() {
		switch child.name {
		case "t":
			text.WriteString(inFont(d.format(n, "rFonts").attr("ascii"), child.text))
		case "pPr", "rPr", "del", "moveFrom", "rt":
		case "r":
			text.WriteString(d.run(child))
		case "hyperlink":
			text.WriteString(linked(d.inline(child), d.links.byID(child.linkID())))
		case "footnoteReference", "endnoteReference", "commentReference":
			text.WriteString(noteMark(strings.TrimSuffix(child.name, "Reference"), child))
		case "txbxContent":
			text.WriteString("\n" + strings.Join(d.blocks(child), "\n") + "\n")
		case "inline", "anchor":
			text.WriteString(cmp.Or(d.inline(child), drawingNote(child)))
		case "imagedata":
			text.WriteString(pictureNote(child))
		case "checkBox":
			text.WriteString(checkBox(child))
		case "sym":
			text.WriteString(insertedSymbol(child))
		case "num", "den", "sup", "sub", "lim", "d", "rad", "nary", "mr", "eqArr":
			text.WriteString(d.equation(child))
		case "chart", "relIds":
			text.WriteString(strings.Join(d.file.graphic(child, d.links), "\n"))
		default:
			text.WriteString(characters[child.name] + d.inline(child))
		}
	}
	return text.String()
}

func (d document) run(r *node) string {
	text := d.inline(r)
	// Word raises the marks of notes.
	if strings.HasPrefix(text, "[^") {
		return text
	}
	return marked(text, isOn(d.format(r, "strike")) || isOn(d.format(r, "dstrike")), d.format(r, "vertAlign").attr("val") == "superscript")
}

// format returns a run's own property, or else its style's.
func (d document) format(r *node, name string) *node {
	property := r.at("rPr", name)
	for _, style := range d.lineage(r.value("rPr", "rStyle")) {
		property = cmp.Or(property, style.at("rPr", name))
	}
	return property
}

// isOn reads a switch, which is on if it has no value.
func isOn(n *node) bool { return n != nil && isTrue(cmp.Or(n.attr("val"), "on")) }

// drawingNote is empty for a drawing that is only a line or a box.
func drawingNote(drawing *node) string {
	if len(drawing.find("pic")) == 0 {
		return ""
	}
	return pictureNote(drawing.at("docPr"))
}

func checkBox(n *node) string {
	if isOn(cmp.Or(n.at("checked"), n.at("default"))) {
		return "☒"
	}
	return "☐"
}
