package attachment

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"troupe/attachment/internal/decode"
	"troupe/internal/store"
	"troupe/messages"
)

const (
	// wholePictures is the most pictures of pages with which a file is given whole.
	wholePictures = 20
	// startBytes and startPictures bound what is given of any other file.
	startBytes    = 8 << 10
	startPictures = 3
)

// index is the object that leads to all that was made from a file. It is stored, as JSON.
type index struct {
	// Text is the id of the object that holds the text. That of a UTF-8 file is the file's own.
	Text      string        `json:"text"`
	TextBytes int           `json:"textBytes"`
	Pages     []indexedPage `json:"pages,omitempty"`
}

type indexedPage struct {
	// Start is where the page begins in the text, in bytes.
	Start   int           `json:"start"`
	Picture *messages.Ref `json:"picture,omitempty"`
}

// prepareFile returns a file, its text, the pictures of its pages and its index, in that order.
func prepareFile(name string, data []byte, document *decode.Result) (prepared, error) {
	if err := checkDocument(document); err != nil {
		return prepared{}, decode.Damage(err.Error())
	}
	ref := messages.Ref{
		AttachmentID: messages.AttachmentID(data), MediaType: document.MediaType, Bytes: len(data), Name: name,
		Characters: utf8.RuneCount(document.Text), Pages: len(document.Pages), Derived: new(messages.Derived),
	}
	objects := []object{{ref.AttachmentID, data}}
	derive := func(data []byte) string {
		id := store.DerivedID(ref.AttachmentID, messages.AttachmentID(data))
		objects = append(objects, object{id, data})
		ref.Derived.Bytes += len(data)
		return id
	}
	x := index{Text: ref.AttachmentID, TextBytes: len(document.Text)}
	if !bytes.Equal(data, document.Text) {
		x.Text = derive(document.Text)
	}
	for i, page := range document.Pages {
		x.Pages = append(x.Pages, indexedPage{Start: page.Start})
		if page.Picture != nil {
			picture := imageRef(fmt.Sprintf("page %d", i+1), *page.Picture)
			picture.AttachmentID = derive(page.Picture.Data)
			x.Pages[i].Picture = &picture
		}
	}
	encoded, err := messages.Marshal(x)
	ref.Derived.Index = hashIn(derive(encoded))
	return prepared{objects, []messages.Block{x.block(ref, document.Text)}}, err
}

// checkDocument holds a decoder to its contract, since a file may have made it misbehave.
func checkDocument(document *decode.Result) error {
	start := 0
	for _, page := range document.Pages {
		if page.Start < start || page.Start > len(document.Text) {
			return errors.New("its pages are out of order")
		}
		start = page.Start
	}
	if !utf8.Valid(document.Text) {
		return errors.New("its text is not valid")
	}
	return nil
}

// block returns the file as a model is first given it: whole, or else its start.
func (x *index) block(ref messages.Ref, text []byte) messages.Block {
	end, pictures := x.span(text, 0, messages.WholeText, wholePictures)
	if end < len(text) {
		end, pictures = x.span(text, 0, startBytes, startPictures)
	}
	return messages.Block{Type: messages.BlockFile, Attachment: &ref, Text: string(text[:end]), Pictures: pictures}
}

// span returns how far text can be given from start within both bounds, and the pictures of
// the pages that begin there.
func (x *index) span(text []byte, start, maxBytes, maxPictures int) (end int, pictures []messages.Ref) {
	end = start + len(prefix(text[start:], maxBytes))
	for _, page := range x.Pages {
		switch {
		case page.Picture == nil || page.Start < start || page.Start >= end:
		case len(pictures) == maxPictures:
			return page.Start, pictures
		default:
			pictures = append(pictures, *page.Picture)
		}
	}
	return end, pictures
}

// MadeFrom returns the ids of the objects that a file's stored index leads to.
func MadeFrom(encodedIndex []byte) ([]string, error) {
	var x index
	err := messages.Unmarshal(encodedIndex, &x)
	ids := []string{x.Text}
	for _, page := range x.Pages {
		if page.Picture != nil {
			ids = append(ids, page.Picture.AttachmentID)
		}
	}
	return ids, err
}
