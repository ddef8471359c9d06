package office

import (
	"cmp"
	"strings"
)

// maxColumns is more than Word or PowerPoint allow a table.
const maxColumns = 100

var cellEscapes = strings.NewReplacer("|", `\|`, "\r\n", "<br>", "\n", "<br>", "\r", "<br>")

// tableRow writes cells as a row of a Markdown table.
func tableRow(cells []string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + cellEscapes.Replace(cell) + " ")
	}
	return row.String() + "|"
}

// tableRule is the line that follows a table's first row.
func tableRule(columns int) string { return strings.Repeat("| --- ", columns) + "|" }

func table(rows [][]string) (lines []string) {
	for i, row := range rows {
		lines = append(lines, tableRow(row))
		if i == 0 {
			lines = append(lines, tableRule(len(row)))
		}
	}
	return lines
}

// pictureNote tells the model of a picture that it does not get. properties has the author's description.
func pictureNote(properties *node) string {
	description := strings.Join(strings.Fields(cmp.Or(properties.attr("descr"), properties.attr("title"))), " ")
	if description == "" {
		return "[A picture is not shown]"
	}
	return "[A picture is not shown: " + description + "]"
}

// graphic returns the words of a chart or a diagram, which lie in a part of their own,
// or nil if n refers to neither.
func (a *archive) graphic(n *node, from links) []string {
	switch n.name {
	case "chart":
		return chart(a.optional(from.byID(n.linkID()).target))
	case "relIds":
		return append([]string{"[Diagram]"}, paragraphs(a.optional(from.byID(n.attr("dm")).target), nil)...)
	default:
		return nil
	}
}

// chart lists each series with the values that were saved with it.
func chart(root *node) []string {
	var titles []string
	for _, title := range root.find("title") {
		titles = append(titles, title.joined("t", "")+title.joined("v", ""))
	}
	lines := []string{strings.TrimSpace("[Chart] " + strings.Join(titles, "; "))}
	for _, series := range root.find("ser") {
		labels := map[string]string{}
		for _, point := range cmp.Or(series.at("cat"), series.at("xVal")).find("pt") {
			labels[point.attr("idx")] += point.joined("v", "") + " "
		}
		var values []string
		for _, point := range cmp.Or(series.at("val"), series.at("yVal")).find("pt") {
			values = append(values, labels[point.attr("idx")]+"= "+point.joined("v", ""))
		}
		lines = append(lines, cmp.Or(series.at("tx").joined("v", " "), "Series")+": "+strings.Join(values, "; "))
	}
	return lines
}

// paragraphs returns the text under n, in the markup of slides and shapes.
func paragraphs(n *node, from links) (lines []string) {
	for _, paragraph := range n.find("p") {
		var line strings.Builder
		for _, run := range paragraph.children {
			if run.name == "br" {
				line.WriteString("\n")
			}
			format := run.at("rPr")
			// A baseline is in thousandths of a percent, or in the strict format a percentage.
			raised := number(strings.TrimSuffix(format.attr("baseline"), "%"), 1) > 0
			text := inFont(format.at("latin").attr("typeface"), run.joined("t", ""))
			text = marked(text, cmp.Or(format.attr("strike"), "noStrike") != "noStrike", raised)
			if click := run.at("rPr", "hlinkClick"); click != nil {
				text = linked(text, from.byID(click.linkID()))
			}
			line.WriteString(text)
		}
		if strings.TrimSpace(line.String()) != "" {
			lines = append(lines, strings.Repeat("  ", number(paragraph.at("pPr").attr("lvl"), maxLevel))+line.String())
		}
	}
	return lines
}

// linked adds a link's address to its text, unless that is the address.
func linked(text string, to link) string {
	if to.kind != "hyperlink" || text == "" || strings.Contains(to.target, text) {
		return text
	}
	return "[" + text + "](" + to.target + ")"
}
