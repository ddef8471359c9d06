// Package office lets a host read DOCX, XLSX and PPTX files. A program imports it for that
// effect alone:
//
//	import _ "troupe/attachment/office"
//
// The files are read in a child process of the program.
package office

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"troupe/attachment/internal/decode"
	"troupe/messages"
)

// maxUnpacked bounds the sum of a file's parts. The zip reader holds each to its stated size.
const maxUnpacked = 256 << 20

const mediaTypePrefix = "application/vnd.openxmlformats-officedocument."

func init() { decode.Register(decode.Decoder{Name: "office", Decode: read}) }

func read(request *decode.Request) (*decode.Result, error) {
	file, err := openArchive(request.Data)
	if err != nil {
		return nil, err
	}
	name := file.links("").first("officeDocument")
	if !strings.HasSuffix(name, ".xml") {
		return nil, file.unsupported()
	}
	out := decode.NewWriter(request)
	var subtype string
	switch main := file.part(name); main.name {
	case "document":
		subtype = "wordprocessingml.document"
		writeDocument(out, file, name, main)
	case "presentation":
		subtype = "presentationml.presentation"
		writeSlides(out, file, name, main)
	case "workbook":
		subtype = "spreadsheetml.sheet"
		file.fail(name, writeWorkbook(out, file, name, main, request.Data))
	default:
		return nil, cmp.Or(file.err, file.unsupported())
	}
	if file.err != nil {
		return nil, file.err
	}
	return out.Result(mediaTypePrefix + subtype)
}

// archive is a file's parts. A part that can't be read is empty, and sets err.
type archive struct {
	// parts goes by names in lower case, since their case does not count.
	parts map[string]*zip.File
	err   error
}

func openArchive(data []byte) (*archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("the file is cut short or damaged: %w", err)
	}
	a := &archive{parts: map[string]*zip.File{}}
	var unpacked uint64
	for _, part := range reader.File {
		unpacked += min(part.UncompressedSize64, maxUnpacked+1)
		a.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if unpacked > maxUnpacked {
		return nil, decode.Refuse(messages.FileTooLarge, "unpacks to over %s; send it in parts, or as text", humanize.IBytes(maxUnpacked))
	}
	return a, nil
}

func (a *archive) unsupported() error {
	switch {
	case a.parts["content.xml"] != nil:
		return decode.Refuse(messages.UnsupportedFileType, "is an OpenDocument file; save it as DOCX, XLSX, PPTX or PDF")
	case a.parts["xl/workbook.bin"] != nil:
		return decode.Refuse(messages.UnsupportedFileType, "is a binary workbook (XLSB); save it as XLSX")
	default:
		return decode.Refuse(messages.UnsupportedFileType, "is a ZIP archive, and not DOCX, XLSX or PPTX; send the files in it, or save it as PDF")
	}
}

func (a *archive) fail(name string, err error) {
	if a.err == nil && err != nil {
		a.err = fmt.Errorf("%s: %w", name, err)
	}
}

func (a *archive) open(name string) (io.ReadCloser, error) {
	part := a.parts[strings.ToLower(name)]
	if part == nil {
		return nil, fmt.Errorf("the part %q is missing", name)
	}
	return part.Open()
}

// part returns the root element of a part.
func (a *archive) part(name string) *node {
	reader, err := a.open(name)
	if err != nil {
		a.fail(name, err)
		return new(node)
	}
	defer reader.Close()
	root, err := parse(reader)
	a.fail(name, err)
	return root
}

// optional is part for a name that may be empty.
func (a *archive) optional(name string) *node {
	if name == "" {
		return new(node)
	}
	return a.part(name)
}

// link leads from one part to another, or to a URL. kind is the last word of its type.
type link struct{ id, kind, target string }

type links []link

// links returns those of a part, or with "" those of the whole file.
func (a *archive) links(from string) links {
	folder, base := path.Split(from)
	name := folder + "_rels/" + base + ".rels"
	if a.parts[strings.ToLower(name)] == nil {
		return nil
	}
	var found links
	for _, n := range a.part(name).children {
		target := n.attr("Target")
		switch {
		case n.attr("TargetMode") == "External":
		case strings.HasPrefix(target, "/"):
			target = target[1:]
		default:
			target = path.Join(folder, target)
		}
		found = append(found, link{n.attr("Id"), path.Base(n.attr("Type")), target})
	}
	return found
}

// all returns the targets of a kind.
func (l links) all(kind string) (targets []string) {
	for _, link := range l {
		if link.kind == kind {
			targets = append(targets, link.target)
		}
	}
	return targets
}

func (l links) first(kind string) string { return cmp.Or(l.all(kind)...) }

func (l links) byID(id string) link {
	for _, link := range l {
		if link.id == id {
			return link
		}
	}
	return link{}
}
