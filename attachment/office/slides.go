package office

import (
	"cmp"
	"slices"
	"strings"

	"troupe/attachment/internal/decode"
)

func writeSlides(out *decode.Writer, file *archive, name string, presentation *node) {
	deck := file.links(name)
	for _, entry := range presentation.at("sldIdLst").named("sldId") {
		if out.Err() != nil || file.err != nil {
			return
		}
		name := deck.byID(entry.linkID()).target
		root, s := file.part(name), slide{file, file.links(name)}
		title := ""
		if show := root.attr("show"); show != "" && !isTrue(show) {
			title = "hidden"
		}
		out.Page("Slide", title)
		for _, line := range append(s.shapes(root.at("cSld", "spTree")), s.remarks()...) {
			out.Line(line)
		}
	}
}

type slide struct {
	file  *archive
	links links
}

// shapes puts the title first, and keeps the order of the rest, in which a screen reader reads them.
func (s slide) shapes(group *node) (lines []string) {
	for _, shape := range group.content() {
		switch role := placeholder(shape); {
		case role == "title" || role == "ctrTitle":
			if title := strings.Join(paragraphs(shape, s.links), " "); title != "" {
				lines = slices.Insert(lines, 0, "# "+strings.ReplaceAll(title, "\n", " "))
			}
		case shape.name == "txBody":
			lines = append(lines, paragraphs(shape, s.links)...)
		case shape.name == "pic":
			lines = append(lines, pictureNote(shape.at("nvPicPr", "cNvPr")))
		case shape.name == "tbl":
			lines = append(append(lines, s.table(shape)...), "")
		default:
			lines = append(append(lines, s.file.graphic(shape, s.links)...), s.shapes(shape)...)
		}
	}
	return lines
}

func placeholder(shape *node) string { return shape.at("nvSpPr", "nvPr", "ph").attr("type") }

func (s slide) table(n *node) []string {
	var rows [][]string
	for _, row := range n.named("tr") {
		var cells []string
		for _, cell := range row.named("tc") {
			cells = append(cells, strings.Join(paragraphs(cell, s.links), "\n"))
		}
		rows = append(rows, cells)
	}
	return table(rows)
}

// remarks returns the speaker's notes and the comments.
func (s slide) remarks() (lines []string) {
	for _, shape := range s.file.optional(s.links.first("notesSlide")).find("sp") {
		if notes := paragraphs(shape, nil); len(notes) > 0 && cmp.Or(placeholder(shape), "body") == "body" {
			lines = append(lines, "[Notes: "+strings.Join(notes, "\n")+"]")
		}
	}
	for _, name := range s.links.all("comments") {
		for _, comment := range s.file.part(name).find("cm") {
			lines = append(lines, "[Comment: "+comment.joined("text", "")+strings.Join(paragraphs(comment, nil), "\n")+"]")
		}
	}
	return lines
}
