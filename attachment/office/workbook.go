package office

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"troupe/attachment/internal/decode"
)

// writeWorkbook writes each sheet as a table, with its row numbers and column letters.
func writeWorkbook(out *decode.Writer, file *archive, name string, workbook *node, data []byte) error {
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{
		// With both limits the same, the library keeps every part in memory and makes no file.
		UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked,
		// These formats follow the reader's region, so they take the one that nobody misreads.
		ShortDatePattern: "yyyy-mm-dd", CultureInfo: excelize.CultureNameEnUS,
	})
	if err != nil {
		return err
	}
	defer book.Close()
	parts := file.links(name)
	prepareBook(book, parts)
	q := quirksOf(workbook, file.optional(parts.first("styles")))
	for _, entry := range workbook.at("sheets").named("sheet") {
		title, part := entry.attr("name"), parts.byID(entry.linkID())
		if cmp.Or(entry.attr("state"), "visible") != "visible" {
			title += " (hidden)"
		}
		out.Page("Sheet", title)
		if part.kind == "worksheet" {
			layout, err := scanSheet(file, part.target, q)
			if err == nil {
				err = layout.write(out, book, entry.attr("name"))
			}
			if err != nil {
				return fmt.Errorf("sheet %q: %w", entry.attr("name"), err)
			}
		}
		for _, line := range sheetRemarks(file, file.links(part.target)) {
			out.Line(line)
		}
	}
	return nil
}

// prepareBook shows the library the parts that it looks for only under their usual names, and mends the number formats.
func prepareBook(book *excelize.File, parts links) {
	for _, kind := range []string{"sharedStrings", "styles"} {
		if data, found := book.Pkg.Load(parts.first(kind)); found {
			book.Pkg.Store("xl/"+kind+".xml", data)
		}
	}
	book.Styles = nil
	_, _ = book.GetStyle(0) // This reads the styles again. A workbook may have none, and quirksOf has found any damage.
	if book.Styles.NumFmts != nil {
		for _, format := range book.Styles.NumFmts.NumFmt {
			format.FormatCode = truthful(format.FormatCode)
		}
	}
}

func (s *sheet) write(out *decode.Writer, book *excelize.File, name string) error {
	rows, err := book.Rows(name)
	if err != nil {
		return err
	}
	defer rows.Close()
	if s.columns > 0 {
		out.Line(tableRow(s.header()))
		out.Line(tableRule(s.columns + 1))
	}
	for row := 1; rows.Next() && out.Err() == nil; row++ {
		cells, err := rows.Columns()
		if err != nil {
			return err
		}
		for column, text := range s.corrected[row] {
			cells = append(cells, make([]string, max(column-len(cells), 0))...)
			cells[column-1] = text
		}
		label := strconv.Itoa(row)
		if s.hiddenRows[row] {
			label += " (hidden)"
		}
		if cmp.Or(cells...) != "" {
			out.Line(tableRow(slices.Insert(cells, 0, label)))
		}
	}
	if s.sharedStrings > 0 && (book.SharedStrings == nil || len(book.SharedStrings.SI) < s.sharedStrings) && out.Err() == nil {
		return errors.New("the text of some cells is missing")
	}
	if len(s.merged) > 0 {
		out.Line("[Merged cells: " + strings.Join(s.merged, ", ") + "]")
	}
	return rows.Error()
}

func (s *sheet) header() []string {
	header := []string{"Row"}
	for column := 1; column <= s.columns; column++ {
		letters, _ := excelize.ColumnNumberToName(column)
		if slices.ContainsFunc(s.hiddenColumns, func(span [2]int) bool { return span[0] <= column && column <= span[1] }) {
			letters += " (hidden)"
		}
		header = append(header, letters)
	}
	return header
}

// sheetRemarks returns what lies on top of a sheet's cells: comments, text boxes, charts and pictures.
func sheetRemarks(file *archive, from links) (lines []string) {
	for _, comment := range file.optional(from.first("comments")).find("comment") {
		lines = append(lines, "[Comment on "+comment.attr("ref")+": "+comment.joined("t", "")+"]")
	}
	if name := from.first("drawing"); name != "" {
		lines = append(lines, slide{file, file.links(name)}.shapes(file.part(name))...)
	}
	return lines
}
