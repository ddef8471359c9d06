// Package filetest makes documents for tests.
package filetest

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"troupe/messages"
)

// Part returns data as a file in a message.
func Part(name string, data []byte) messages.Part {
	return messages.Upload{Name: name, Data: base64.StdEncoding.EncodeToString(data)}.FilePart()
}

// Scan is the content of a page that has a picture and no text: a black square on the left.
const Scan = "q 200 0 0 200 50 300 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 00> EI Q"

// Text returns the content of a page with some lines of text.
func Text(lines ...string) string {
	return "BT /F 10 Tf 14 TL 50 750 Td (" + strings.Join(lines, ") Tj T* (") + ") Tj ET"
}

// PDF returns a file with a page for each content stream.
func PDF(pages ...string) []byte { return pdf(nil, pages) }

// SlowPDF returns a small file whose one page takes minutes to draw: 256,000 shapes cover it.
func SlowPDF() []byte {
	form := func(inner int, content string) string {
		return stream(fmt.Sprintf("/Subtype/Form/BBox[0 0 612 792]/Resources<</XObject<</X %d 0 R>>>>", inner), content)
	}
	squares := strings.Repeat("0.5 g 0 0 m 612 1 l 611 792 l 1 791 l f ", 40*40)
	return pdf([]string{form(firstExtra+1, strings.Repeat("/X Do ", 40)), form(firstExtra+1, squares)}, []string{strings.Repeat("/X Do ", 4)})
}

// firstExtra is the number of the first object after the catalogue and the list of pages.
const firstExtra = 3

func stream(entries, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", entries, len(content), content)
}

func pdf(extra, pages []string) []byte {
	objects := append([]string{"<</Type/Catalog/Pages 2 0 R>>", ""}, extra...)
	var kids strings.Builder
	for _, content := range pages {
		fmt.Fprintf(&kids, "%d 0 R ", len(objects)+1)
		objects = append(objects, fmt.Sprintf("<</Type/Page/Parent 2 0 R/Contents %d 0 R>>", len(objects)+2), stream("", content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]/MediaBox[0 0 612 792]/Resources<</XObject<</X %d 0 R>>"+
		"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>", len(pages), &kids, firstExtra)
	file, table := []byte("%PDF-1.4\n"), "0000000000 65535 f \n"
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "xref\n0 %d\n%strailer\n<</Size %[1]d/Root 1 0 R>>\nstartxref\n%[3]d\n%%%%EOF\n", len(objects)+1, table, len(file))
}

// Zip returns an archive of parts, by name.
func Zip(parts map[string]string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part, _ := archive.Create(name) // Writing to memory does not fail.
		_, _ = part.Write([]byte(parts[name]))
	}
	_ = archive.Close()
	return file.Bytes()
}

// Links returns the part that lists another's links. Each is a kind and a target, and has the kind as its id.
func Links(pairs ...string) string {
	var links strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		fmt.Fprintf(&links, `<Relationship Id="%s" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%[1]s" Target="%s"/>`, pair[0], pair[1])
	}
	return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` + links.String() + "</Relationships>"
}

// DOCX returns a document with the markup of a body, and with further parts by their kind, such as "styles".
func DOCX(body string, others map[string]string) []byte {
	parts := map[string]string{
		"_rels/.rels":       Links("officeDocument", "word/document.xml"),
		"word/document.xml": "<document><body>" + body + "</body></document>",
	}
	var links []string
	for kind, markup := range others {
		parts["word/"+kind+".xml"], links = markup, append(links, kind, kind+".xml")
	}
	parts["word/_rels/document.xml.rels"] = Links(links...)
	return Zip(parts)
}

// Bomb returns a document of a few hundred kilobytes that unpacks to 300 MiB.
func Bomb() []byte { return DOCX(strings.Repeat(" ", 300<<20), nil) }
