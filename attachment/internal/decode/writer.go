package decode

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// Writer builds a document within the bounds of its request. Once a bound is passed it
// takes no more, and Err says why.
type Writer struct {
	request  *Request
	result   Result
	pictures int
	err      error
}

// NewWriter returns the writer of an empty document.
func NewWriter(request *Request) *Writer { return &Writer{request: request} }

// Line adds text and a line break.
func (w *Writer) Line(text string) {
	if w.err == nil && len(w.result.Text)+len(text) >= w.request.MaxText {
		w.err = Refuse(messages.FileTooLarge, "has over %s of text; send it in parts", humanize.IBytes(uint64(w.request.MaxText)))
	}
	if w.err == nil {
		w.result.Text = append(append(w.result.Text, text...), '\n')
	}
}

// Gap leaves one empty line after what has been written.
func (w *Writer) Gap() {
	if len(w.result.Text) > 0 && !bytes.HasSuffix(w.result.Text, []byte("\n\n")) {
		w.Line("")
	}
}

// Page begins the next page with a heading such as "[Sheet 2: Costs]". title may be empty.
func (w *Writer) Page(noun, title string) {
	w.Gap()
	w.result.Pages = append(w.result.Pages, Page{Start: len(w.result.Text)})
	if title != "" {
		title = ": " + title
	}
	w.Line(fmt.Sprintf("[%s %d%s]", noun, len(w.result.Pages), title))
}

// Picture gives the current page its picture.
func (w *Writer) Picture(picture normalise.Image) {
	w.pictures += len(picture.Data)
	if w.err == nil && w.pictures > w.request.MaxPictures {
		w.err = Refuse(messages.FileTooLarge, "has pages without text whose pictures pass %s at page %d; send it in parts",
			humanize.IBytes(uint64(w.request.MaxPictures)), len(w.result.Pages))
	}
	w.result.Pages[len(w.result.Pages)-1].Picture = &picture
}

// Err returns the refusal of a document that has passed a bound.
func (w *Writer) Err() error { return w.err }

// Result returns the document.
func (w *Writer) Result(mediaType string) (*Result, error) {
	w.result.MediaType = mediaType
	return &w.result, w.err
}
