package attachment

import (
	"context"
	"fmt"
	"unicode/utf8"

	"troupe/messages"
)

const (
	// readBytes and readPictures bound the answer to one query.
	readBytes    = 16 << 10
	readPictures = 5
)

// Query answers a model that reads an attachment. The pictures of pages in the answer are saved
// as images of their own, which are safe from collection until ctx ends.
func (s *Service) Query(ctx context.Context, ref messages.Ref, query messages.ReadQuery) (content []messages.Block, _ error) {
	if s == nil {
		return nil, disabled()
	}
	if !ref.IsFile() {
		return []messages.Block{messages.Image(ref)}, nil
	}
	x, err := s.readIndex(ctx, ref)
	if err != nil {
		return nil, err
	}
	var pictures []messages.Ref
	err = s.pool.runOnText(ctx, x.TextBytes, func() error {
		text, err := s.readIndexedText(ctx, x)
		if err != nil {
			return err
		}
		if query == (messages.ReadQuery{ID: query.ID}) {
			content = []messages.Block{x.block(ref, text)}
			return nil
		}
		r, err := newReading(x, text, query)
		if err != nil {
			return err
		}
		var answer string
		if query.Pattern != "" {
			answer, err = r.search(ctx)
		} else {
			answer, pictures = r.read()
		}
		content = []messages.Block{messages.Text(answer)}
		return err
	})
	if err != nil {
		return nil, err
	}
	images, err := s.copyPictures(ctx, pictures)
	return append(content, images...), err
}

// copyPictures exists because a log can cite a file, but nothing that was made from it.
func (s *Service) copyPictures(ctx context.Context, pictures []messages.Ref) ([]messages.Block, error) {
	if len(pictures) == 0 {
		return nil, nil
	}
	var copies prepared
	for _, ref := range pictures {
		data, err := s.ReadImage(ctx, ref)
		if err != nil {
			return nil, err
		}
		ref.AttachmentID = hashIn(ref.AttachmentID)
		copies.objects, copies.blocks = append(copies.objects, object{ref.AttachmentID, data}), append(copies.blocks, messages.Image(ref))
	}
	work, stop := s.untilClosed(ctx)
	defer stop()
	if _, err := s.commit(work, ctx, []prepared{copies}); err != nil {
		return nil, s.callerError(ctx, err)
	}
	return copies.blocks, nil
}

// reading is a query on a file's text, or on one page of it.
type reading struct {
	*index
	query messages.ReadQuery
	// text ends where the file or the page does. That begins at origin, and the query at start.
	text          []byte
	origin, start int
}

func newReading(x *index, text []byte, query messages.ReadQuery) (*reading, error) {
	r := &reading{index: x, query: query, text: text}
	switch {
	case query.Page == 0 || query.Page == 1 && len(x.Pages) == 0:
	case len(x.Pages) == 0:
		return nil, messages.Invalid("the file has no pages; use offset or pattern")
	case query.Page < 0 || query.Page > len(x.Pages):
		return nil, messages.Invalid("there is no page %d; the file has pages 1 to %d", query.Page, len(x.Pages))
	default:
		r.origin = x.Pages[query.Page-1].Start
		if query.Page < len(x.Pages) {
			r.text = text[:x.Pages[query.Page].Start]
		}
	}
	if length := r.offsetOf(len(r.text)); query.Offset < 0 || query.Offset > length {
		return nil, messages.Invalid("there is no offset %d; %s has %d characters", query.Offset, r.scope(), length)
	}
	r.start = r.origin
	for range query.Offset {
		_, width := utf8.DecodeRune(r.text[r.start:])
		r.start += width
	}
	return r, nil
}

func (r *reading) scope() string {
	if r.query.Page > 0 && len(r.Pages) > 0 {
		return fmt.Sprintf("page %d", r.query.Page)
	}
	return "the file"
}

// offsetOf returns the offset by which a query like this one names a byte of the text.
func (r *reading) offsetOf(at int) int { return utf8.RuneCount(r.text[r.origin:at]) }

func (r *reading) read() (string, []messages.Ref) {
	end, pictures := r.span(r.text, r.start, readBytes, readPictures)
	footer := fmt.Sprintf("[This is the end of %s.]", r.scope())
	if end < len(r.text) {
		footer = fmt.Sprintf("[There is more in %s, which has %d characters. It goes on at offset %d.]", r.scope(), r.offsetOf(len(r.text)), r.offsetOf(end))
	}
	return string(r.text[r.start:end]) + "\n" + footer, pictures
}
