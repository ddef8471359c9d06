package office

import (
	"bytes"
	"errors"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"troupe/attachment/filetest"
	"troupe/attachment/internal/decode"
	"troupe/messages"
)

const linkSpace = `xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"`

func request(data []byte) *decode.Request { return &decode.Request{Data: data, MaxText: 1 << 20} }

func textOf(t *testing.T, data []byte) string {
	t.Helper()
	result, err := read(request(data))
	require.NoError(t, err)
	return string(result.Text)
}

func p(properties, text string) string {
	return "<p><pPr>" + properties + "</pPr><r><t>" + text + "</t></r></p>"
}

func item(list, level, text string) string {
	return p(`<numPr><ilvl val="`+level+`"/><numId val="`+list+`"/></numPr>`, text)
}

var (
	documentBody = p(`<pStyle val="Kapitel"/>`, "Terms") +
		item("1", "0", "Price") + item("1", "1", "net") + item("1", "1", "gross") + item("1", "0", "Term") + item("1", "1", "start") +
		item("2", "0", "Annex") +
		`<p><r><t>Pay </t></r><del><r><delText>9</delText></r></del><ins><r><t>10</t></r></ins>` +
		`<r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r><r><rPr><strike/></rPr><t>now</t></r><r><tab/><footnoteReference id="2"/></r></p>` +
		`<p><r><AlternateContent><Choice><txbxContent>` + p("", "Boxed") + `</txbxContent></Choice>` +
		`<Fallback><txbxContent>` + p("", "Boxed") + `</txbxContent></Fallback></AlternateContent></r></p>` +
		`<tbl><tr><tc><tcPr><gridSpan val="2"/></tcPr>` + p("", "a|b") + `</tc><tc>` + p("", "c") + p("", "d") + `</tc></tr>` +
		`<tr><tc/><tc>` + p("", "e") + `</tc><tc/></tr></tbl>`
	numbering = `<numbering><abstractNum abstractNumId="7">` +
		`<lvl ilvl="0"><start val="4"/><numFmt val="upperRoman"/><lvlText val="%1."/></lvl>` +
		`<lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl></abstractNum>` +
		`<num numId="1"><abstractNumId val="7"/></num>` +
		`<num numId="2"><abstractNumId val="7"/><lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num></numbering>`
	styles = `<styles><style styleId="Kapitel"><basedOn val="H"/></style><style styleId="H"><name val="heading 2"/><basedOn val="Kapitel"/></style></styles>`
)

func TestADocumentReadsAsItIsShown(t *testing.T) {
	file := filetest.DOCX(documentBody, map[string]string{
		"numbering": numbering, "styles": styles, "header": "<hdr>" + p("", "Draft") + "</hdr>",
		"footnotes": `<footnotes><footnote id="0"/><footnote id="2">` + p("", "In euros.") + "</footnote></footnotes>",
	})
	assert.Equal(t, "[Header: Draft]\n\n## Terms\n\nIV. Price\n\n  IV(a) net\n\n  IV(b) gross\n\nV. Term\n\n  V(a) start\n\nI. Annex\n\n"+
		"Pay 10^6^~~now~~\t[^footnote2]\n\n\nBoxed\n\n"+
		"| a\\|b |  | c<br>d |\n| --- | --- | --- |\n|  | e |  |\n\n[^footnote2]: In euros.\n", textOf(t, file))
}

func TestNotationKeepsItsMeaning(t *testing.T) {
	run := func(text string) string { return "<r><t>" + text + "</t></r>" }
	for markup, want := range map[string]string{
		`<r><sym font="Symbol" char="F0A3"/><t>5</t><sym font="Symbol" char="F06D"/><t>g</t></r>`:               "≤5μg",
		`<r><sym font="Wingdings" char="F0FE"/><sym font="Webdings" char="F061"/></r>`:                          "☑[symbol 61 of the font Webdings]",
		`<r><rPr><rFonts ascii="Symbol"/></rPr><t>5 m</t></r>` + run("g"):                                       "5 μg",
		run("10") + `<r><rPr><rStyle val="Up"/></rPr><t>6</t></r>`:                                              "10^6^",
		"<rad><deg>" + run("3") + "</deg><e>" + run("8") + "</e></rad><rad><deg/><e>" + run("2") + "</e></rad>": "root(3)(8)√(2)",
		"<d><e>" + run("a+b") + "</e></d>" + run("c"):                                                           "(a+b)c",
		`<nary><naryPr><chr val="∑"/></naryPr><sub>` + run("i") + "</sub><e>" + run("x") + "</e></nary>":        "∑_(i)x",
		"<m><mr><e>" + run("1") + "</e><e>" + run("2") + "</e></mr></m>":                                        "[1, 2]",
	} {
		const styles = `<styles><style styleId="Up"><rPr><vertAlign val="superscript"/></rPr></style></styles>`
		assert.Equal(t, want+"\n", textOf(t, filetest.DOCX("<p>"+markup+"</p>", map[string]string{"styles": styles})))
	}
	shape := "<sp><txBody><p>" + run("10") + `<r><rPr baseline="30000"/><t>6</t></r><r><rPr strike="sngStrike"/><t>old</t></r></p></txBody></sp>`
	assert.Contains(t, textOf(t, deck(shape, "")), "10^6^~~old~~")
	for font, table := range symbolFonts {
		assert.Equal(t, utf8.RuneCountInString(table[0]), utf8.RuneCountInString(table[1]), font)
	}
}

const slideShapes = `<sp><txBody><p><r><t>Body</t></r><br/><r><t>more</t></r></p></txBody></sp>` +
	`<sp><nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr><txBody><p><r><t>Title</t></r></p></txBody></sp>` +
	`<graphicFrame><chart ` + linkSpace + ` r:id="chart"/></graphicFrame>`

func deck(shapes, chart string) []byte {
	return filetest.Zip(map[string]string{
		"_rels/.rels":                     filetest.Links("officeDocument", "/ppt/presentation.xml"),
		"ppt/presentation.xml":            `<presentation ` + linkSpace + `><sldIdLst><sldId id="1" r:id="second"/><sldId id="2" r:id="first"/></sldIdLst></presentation>`,
		"ppt/_rels/presentation.xml.rels": filetest.Links("first", "slides/1.xml", "second", "slides/2.xml"),
		"ppt/slides/1.xml":                `<sld show="0"/>`,
		"ppt/slides/2.xml":                "<sld><cSld><spTree>" + shapes + "</spTree></cSld></sld>",
		"ppt/slides/_rels/2.xml.rels":     filetest.Links("chart", "../chart.xml", "notesSlide", "../notes.xml"),
		"ppt/chart.xml":                   chart,
		"ppt/notes.xml":                   "<notes><sp><txBody><p><r><t>Smile</t></r></p></txBody></sp></notes>",
	})
}

const salesChart = `<chartSpace><ser><tx><v>Sales</v></tx><cat><pt idx="0"><v>May</v></pt><pt idx="1"><v>June</v></pt></cat>` +
	`<val><pt idx="1"><v>7</v></pt></val></ser></chartSpace>`

func TestSlidesComeInTheOrderOfTheDeck(t *testing.T) {
	assert.Equal(t, "[Slide 1]\n# Title\nBody\nmore\n[Chart]\nSales: June = 7\n[Notes: Smile]\n\n[Slide 2: hidden]\n", textOf(t, deck(slideShapes, salesChart)))
}

func TestCellsReadAsTheyAreShown(t *testing.T) {
	for _, from1904 := range []bool{false, true} {
		book := excelize.NewFile()
		require.NoError(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}))
		day := time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)
		for i, c := range []struct {
			value any
			style excelize.Style
		}{
			{day, excelize.Style{NumFmt: 14}},
			{day, excelize.Style{NumFmt: 31}},
			{day, excelize.Style{CustomNumFmt: new("dd.mm.yyyy")}},
			{1.5, excelize.Style{NumFmt: 46}},
			{0.256, excelize.Style{CustomNumFmt: new("0.0%")}},
			{501, excelize.Style{CustomNumFmt: new("00000")}},
			{0.30000000000000004, excelize.Style{}},
		} {
			name, _ := excelize.CoordinatesToCellName(i+1, 3)
			style, err := book.NewStyle(&c.style)
			require.NoError(t, errors.Join(err, book.SetCellValue("Sheet1", name, c.value), book.SetCellStyle("Sheet1", name, name, style)))
		}
		var file bytes.Buffer
		require.NoError(t, book.Write(&file))
		assert.Contains(t, textOf(t, file.Bytes()), "| 3 | 2024-02-01 | 2024-02-01 | 01.02.2024 | 36:00:00 | 25.6% | 00501 | 0.3 |\n")
	}
}

func TestNoFormatMakesANumberPassForAnother(t *testing.T) {
	for _, c := range []struct {
		value        float64
		format, want string
	}{
		{-1234.5, "#,##0.00;[Red]#,##0.00", "-1,234.50"},
		{-1234.5, `"$"#,##0.00_);[Red]"$"#,##0.00_)`, "-$1,234.50"},
		{-1234.5, "#,##0.00;[Red](#,##0.00)", "(1,234.50)"},
		{-7, "0;[Red]-0", "-7"},
		{500, `[>=1000]0,"K";0`, "500"},
		{42, ";;;", "42"},
		{12.5, `General" m"`, "12.5 m"},
		{12, `General" m"`, "12 m"},
		{4006381333931, "General", "4006381333931"},
	} {
		book := excelize.NewFile()
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &c.format})
		var file bytes.Buffer
		require.NoError(t, errors.Join(err, book.SetCellValue("Sheet1", "A1", c.value), book.SetCellStyle("Sheet1", "A1", "A1", style), book.Write(&file)))
		assert.Regexp(t, `\| 1 \| `+regexp.QuoteMeta(c.want)+` +\|`, textOf(t, file.Bytes()), c.format)
	}
}

func TestStringsAndStylesAreFoundUnderAnyName(t *testing.T) {
	const space = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">`
	parts := workbookParts("", `<sheetData><row><c t="s"><v>0</v></c><c s="1"><v>45323</v></c></row></sheetData>`)
	parts["xl/_rels/workbook.xml.rels"] = filetest.Links("worksheet", "worksheets/sheet1.xml", "sharedStrings", "a.xml", "styles", "b.xml")
	parts["xl/a.xml"] = "<sst" + space + "<si><t>Due</t></si></sst>"
	parts["xl/b.xml"] = "<styleSheet" + space + `<cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>`
	assert.Contains(t, textOf(t, filetest.Zip(parts)), "| 1 | Due | 2024-02-01 |")
}

func workbook(properties, sheet string) []byte { return filetest.Zip(workbookParts(properties, sheet)) }

func workbookParts(properties, sheet string) map[string]string {
	return map[string]string{
		"_rels/.rels": filetest.Links("officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml": `<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" ` + linkSpace +
			`><sheets><sheet name="Costs" sheetId="1" r:id="worksheet"/></sheets>` + properties + "</workbook>",
		"xl/_rels/workbook.xml.rels": filetest.Links("worksheet", "worksheets/sheet1.xml"),
		"xl/worksheets/sheet1.xml":   "<worksheet>" + sheet + "</worksheet>",
	}
}

const costs = `<cols><col min="2" max="2" hidden="1"/></cols><sheetData><row r="2"><c r="B2"><v>5</v></c><c r="C2"><f>B2*2</f><v>0</v></c></row>` +
	`<row hidden="1"><c t="inlineStr"><is><t>x</t></is></c><c><f>B2+1</f></c></row></sheetData><mergeCells><mergeCell ref="A1:B1"/></mergeCells>`

func TestASheetSaysWhatIsHiddenMergedOrNotCalculated(t *testing.T) {
	assert.Equal(t, "[Sheet 1: Costs]\n| Row | A | B (hidden) | C |\n| --- | --- | --- | --- |\n| 2 |  | 5 | 0 |\n"+
		"| 3 (hidden) | x | =B2+1 (not calculated) |\n[Merged cells: A1:B1]\n", textOf(t, workbook("", costs)))
	assert.Contains(t, textOf(t, workbook(`<calcPr fullCalcOnLoad="1"/>`, costs)), "| 2 |  | 5 | =B2*2 (not calculated) |")
}

func TestDamageIsNeverTakenForTheEnd(t *testing.T) {
	whole := filetest.DOCX(documentBody, nil)
	for name, file := range map[string][]byte{
		"a cut file":        whole[:len(whole)/2],
		"a cut document":    filetest.DOCX("<p><r>", nil),
		"a cut sheet":       workbook("", `<sheetData><row r="1"><c><v>1</v></c></row><row r="2"><c>`),
		"rows out of order": workbook("", `<sheetData><row r="2"/><row r="1"><c><v>1</v></c></row></sheetData>`),
		"a missing string":  workbook("", `<sheetData><row><c t="s"><v>0</v></c></row></sheetData>`),
		"a damaged chart":   deck(slideShapes, "<chartSpace>"),
	} {
		_, err := read(request(file))
		assert.Error(t, err, name)
	}
}

func TestTooMuchTextIsRefused(t *testing.T) {
	_, err := read(&decode.Request{Data: filetest.DOCX(documentBody, nil), MaxText: 20})
	refusal, _ := errors.AsType[*decode.Refusal](err)
	require.NotNil(t, refusal)
	assert.Equal(t, messages.FileTooLarge, refusal.Reason)
}

// FuzzOffice varies the markup, since changed bytes of an archive only fail its checksums.
func FuzzOffice(f *testing.F) {
	f.Add(uint8(0), documentBody, numbering)
	f.Add(uint8(1), documentBody, styles)
	f.Add(uint8(2), slideShapes, salesChart)
	f.Add(uint8(3), costs, `<workbookPr date1904="1"/>`)
	f.Fuzz(func(t *testing.T, kind uint8, main, other string) {
		file := []func() []byte{
			func() []byte { return filetest.DOCX(main, map[string]string{"numbering": other}) },
			func() []byte { return filetest.DOCX(main, map[string]string{"styles": other, "comments": other}) },
			func() []byte { return deck(main, other) },
			func() []byte { return workbook(other, main) },
		}[kind%4]()
		if result, err := read(request(file)); err == nil {
			require.True(t, utf8.Valid(result.Text))
		}
	})
}
