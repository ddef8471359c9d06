package office

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// sheet is what the library's row reader does not tell of a sheet. That reader also takes
// damaged XML for the end of the rows, so the scan is what finds damage.
type sheet struct {
	// columns is the last that has anything in it.
	columns       int
	hiddenRows    map[int]bool
	hiddenColumns [][2]int
	merged        []string
	// corrected holds, by row and column, the text of the cells that the library would get wrong.
	corrected map[int]map[int]string
	// sharedStrings is how many of the workbook's strings the cells need. The library takes a missing one for an empty cell.
	sharedStrings int

	quirks
	row, column int
}

// quirks is what a workbook says of all its cells.
type quirks struct {
	// stale says that the program that wrote the file left all calculation to the one that opens it.
	stale bool
	// durations holds the styles that show elapsed time, if dates count from 1904. The library
	// adds four years to those, and timesheets use that setting because it allows negative times.
	durations map[string]bool
	// formatted holds the styles that have a number format other than General.
	formatted map[string]bool
}

var elapsedTime = regexp.MustCompile(`(?i)\[(h+|m+|s+)\]`)

func quirksOf(workbook, styles *node) quirks {
	q := quirks{stale: isTrue(workbook.at("calcPr").attr("fullCalcOnLoad")), durations: map[string]bool{}, formatted: map[string]bool{}}
	codes := map[string]string{"": "General", "0": "General", "46": "[h]:mm:ss"}
	for _, format := range styles.at("numFmts").named("numFmt") {
		codes[format.attr("numFmtId")] = format.attr("formatCode")
	}
	from1904 := isTrue(workbook.at("workbookPr").attr("date1904"))
	for i, style := range styles.at("cellXfs").named("xf") {
		code := codes[style.attr("numFmtId")]
		q.durations[strconv.Itoa(i)] = from1904 && elapsedTime.MatchString(code)
		q.formatted[strconv.Itoa(i)] = !strings.EqualFold(code, "General")
	}
	return q
}

// cell is the part of a cell's element that the scan needs.
type cell struct {
	Formula *string   `xml:"f"`
	Value   *string   `xml:"v"`
	Inline  *struct{} `xml:"is"`
}

// scanSheet streams, since a sheet is far larger than any other part.
func scanSheet(file *archive, name string, q quirks) (*sheet, error) {
	reader, err := file.open(name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	s := &sheet{hiddenRows: map[int]bool{}, corrected: map[int]map[int]string{}, quirks: q}
	for decoder := xml.NewDecoder(reader); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return s, nil
		}
		if start, ok := token.(xml.StartElement); ok {
			err = s.element(decoder, start)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *sheet) element(decoder *xml.Decoder, start xml.StartElement) error {
	hidden := isTrue(attr(start.Attr, "hidden"))
	switch start.Name.Local {
	case "col":
		if hidden {
			span := [2]int{number(attr(start.Attr, "min"), excelize.MaxColumns), number(attr(start.Attr, "max"), excelize.MaxColumns)}
			s.hiddenColumns = append(s.hiddenColumns, span)
		}
	case "row":
		row := cmp.Or(number(attr(start.Attr, "r"), excelize.TotalRows+1), s.row+1)
		if row <= s.row {
			return fmt.Errorf("row %d is out of order", row)
		}
		s.row, s.column = row, 0
		if hidden {
			s.hiddenRows[row] = true
		}
	case "mergeCell":
		s.merged = append(s.merged, attr(start.Attr, "ref"))
	case "c":
		return s.cell(decoder, start)
	}
	return nil
}

func (s *sheet) cell(decoder *xml.Decoder, start xml.StartElement) (err error) {
	column := s.column + 1
	if name := attr(start.Attr, "r"); name != "" {
		column, _, err = excelize.CellNameToCoordinates(name)
	}
	if err != nil || column <= s.column || column > excelize.MaxColumns {
		return cmp.Or(err, fmt.Errorf("the cells of row %d are out of order", s.row))
	}
	s.column = column
	var c cell
	if err := decoder.DecodeElement(&c, &start); err != nil {
		return err
	}
	if c != (cell{}) {
		s.columns = max(s.columns, column)
	}
	kind := attr(start.Attr, "t")
	if kind == "s" && c.Value != nil && *c.Value != "" {
		s.sharedStrings = max(s.sharedStrings, number(strings.TrimSpace(*c.Value), maxUnpacked)+1)
	}
	if text := s.correct(c, kind, attr(start.Attr, "s")); text != "" {
		if s.corrected[s.row] == nil {
			s.corrected[s.row] = map[int]string{}
		}
		s.corrected[s.row][column] = text
	}
	return nil
}

// correct returns the text of a cell, or "" if the library's will do.
func (q quirks) correct(c cell, kind, style string) string {
	value := *cmp.Or(c.Value, new(""))
	// A program that does not calculate saves no result, or 0. Only a result that is text can really be empty.
	lacksResult := value == "" && (c.Value == nil || kind != "str") || q.stale && value == "0"
	if c.Formula != nil && c.Inline == nil && lacksResult {
		return "=" + cmp.Or(strings.TrimPrefix(*c.Formula, "="), "…") + " (not calculated)"
	}
	amount, err := strconv.ParseFloat(value, 64)
	switch size := math.Abs(amount); {
	case err != nil || cmp.Or(kind, "n") != "n":
		return ""
	case q.durations[style]:
		return duration(amount)
	case !q.formatted[style] && size >= 1e10 && size < 1e21:
		// General would round a bar code or an account's number to 1.23456789E+11.
		return strconv.FormatFloat(amount, 'f', -1, 64)
	default:
		return ""
	}
}

func duration(days float64) string {
	sign, seconds := "", int64(math.Round(math.Abs(days)*24*60*60))
	if days < 0 {
		sign = "-"
	}
	return fmt.Sprintf("%s%d:%02d:%02d", sign, seconds/3600, seconds/60%60, seconds%60)
}
