package pdf

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"golang.org/x/text/unicode/norm"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/normalise"
)

const (
	// pictureSide makes 150 dots an inch of an A4 page, at which small print can be read.
	pictureSide = 1754
	// stampLength is the most text that a scan has beside its picture: a page number,
	// a date, or the name of the scanner.
	stampLength = 200
)

// page is one page of an open document.
type page struct {
	pdfium pdfium.Pdfium
	ref    requests.Page
}

func (p page) write(out *decode.Writer) error {
	out.Page("Page", "")
	text, err := p.text()
	if err != nil {
		return fmt.Errorf("page %d: %w", p.ref.ByIndex.Index+1, err)
	}
	if text != "" {
		out.Line(text)
	}
	if err := p.writeAnnotations(out); err != nil {
		return err
	}
	needed, err := p.needsPicture(text)
	if err != nil || !needed {
		return err
	}
	return p.writePicture(out)
}

func (p page) text() (string, error) {
	loaded, err := p.pdfium.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: p.ref})
	if err != nil {
		return "", err
	}
	count, err := p.pdfium.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil {
		return "", err
	}
	got, err := p.pdfium.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: max(count.Count, 0)})
	if err != nil {
		return "", err
	}
	text := p.markUnmapped(loaded.TextPage, got.Text)
	_, err = p.pdfium.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage})
	return clean(text), err
}

// markUnmapped puts U+FFFD for each glyph whose font does not say which letter it is. PDFium
// gives the glyph's number instead, which is usually right only within Latin-1.
func (p page) markUnmapped(loaded references.FPDF_TEXTPAGE, text string) string {
	unmapped, index := map[rune]bool{}, 0
	return strings.Map(func(r rune) rune {
		index += utf16.RuneLen(r)
		if r <= unicode.MaxLatin1 {
			return r
		}
		if _, asked := unmapped[r]; !asked {
			unmapped[r] = p.isUnmapped(loaded, index-1)
		}
		if unmapped[r] {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (p page) isUnmapped(loaded references.FPDF_TEXTPAGE, textIndex int) bool {
	glyph, err := p.pdfium.FPDFText_GetCharIndexFromTextIndex(&requests.FPDFText_GetCharIndexFromTextIndex{TextPage: loaded, NTextIndex: textIndex})
	if err != nil {
		return false
	}
	mapping, err := p.pdfium.FPDFText_HasUnicodeMapError(&requests.FPDFText_HasUnicodeMapError{TextPage: loaded, Index: glyph.CharIndex})
	return err == nil && mapping.HasUnicodeMapError
}

// clean joins the words that PDFium marks as hyphenated at the end of a line, and spells
// out ligatures and Arabic's joined forms, so that a search finds them.
func clean(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\r' || r == '\ufffe':
		case r >= '\ufb00' && r <= '\ufefc':
			out.WriteString(norm.NFKC.String(string(r)))
		case unicode.IsControl(r) && !unicode.IsSpace(r):
			out.WriteRune(unicode.ReplacementChar)
		default:
			out.WriteRune(r)
		}
	}
	return strings.TrimSpace(out.String())
}

// needsPicture reports whether the page has no text, has text in a font that does not
// say which letters it draws, or is a scan with a stamp.
func (p page) needsPicture(text string) (bool, error) {
	characters, unknown := 0, 0
	for _, r := range text {
		if !unicode.IsSpace(r) {
			characters++
		}
		if r == unicode.ReplacementChar || unicode.Is(unicode.Co, r) {
			unknown++
		}
	}
	switch {
	case 10*unknown >= characters:
		return true, nil
	case characters > stampLength:
		return false, nil
	default:
		return p.isMostlyPictures()
	}
}

// isMostlyPictures counts nested content too, since a scan is often wrapped in it.
func (p page) isMostlyPictures() (bool, error) {
	size, err := p.pdfium.GetPageSize(&requests.GetPageSize{Page: p.ref})
	if err != nil {
		return false, err
	}
	count, err := p.pdfium.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: p.ref})
	if err != nil {
		return false, err
	}
	area := 0.0
	for i := range count.Count {
		object, err := p.pdfium.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: p.ref, Index: i})
		if err != nil {
			return false, err
		}
		kind, err := p.pdfium.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err != nil {
			return false, err
		}
		if kind.Type != enums.FPDF_PAGEOBJ_IMAGE && kind.Type != enums.FPDF_PAGEOBJ_FORM {
			continue
		}
		box, err := p.pdfium.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: object.PageObject})
		if err != nil {
			return false, err
		}
		area += float64((box.Right - box.Left) * (box.Top - box.Bottom))
	}
	return 4*area >= size.Width*size.Height, nil
}

func (p page) writePicture(out *decode.Writer) error {
	rendered, err := p.pdfium.RenderPageInPixels(&requests.RenderPageInPixels{
		Page: p.ref, Width: pictureSide, Height: pictureSide, RenderFlags: enums.FPDF_RENDER_FLAG_ANNOT,
	})
	if err != nil {
		return err
	}
	defer rendered.Cleanup()
	pixels := rendered.Result.RenderedImage.(*image.RGBA)
	putOnPaper(pixels)
	if bytes.Equal(pixels.Pix[4:], pixels.Pix[:len(pixels.Pix)-4]) {
		out.Line("(This page is blank.)")
		return nil
	}
	_, images, err := normalise.Pixels(context.Background(), pixels, normalise.Look{Lossy: true})
	if err != nil {
		return err
	}
	out.Line("(This page is given as a picture.)")
	out.Picture(images[0])
	return nil
}

// putOnPaper puts white behind a page that uses transparency. PDFium does not premultiply.
func putOnPaper(pixels *image.RGBA) {
	for p := pixels.Pix; len(p) >= 4; p = p[4:] {
		if alpha := int(p[3]); alpha != 0xff {
			for i, sample := range p[:3] {
				p[i] = byte(0xff - (0xff-int(sample))*alpha/0xff)
			}
			p[3] = 0xff
		}
	}
}
