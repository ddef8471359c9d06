package normalise

import (
	"bytes"
	"context"
	"fmt"
	"io"
)

// Image is a normalised image.
type Image struct {
	Data          []byte
	MediaType     string
	Width, Height int
}

// Normalise decodes a file to its end, and returns one image, or a page
// capture's slices from the top down. The caller checks its [Header] first. Any
// error but the context's means that the file is not a valid image. The result
// shares no memory with data.
func Normalise(ctx context.Context, data []byte) (_ []Image, err error) {
	defer recoverAsError(&err)
	stripped := bytes.NewBuffer(make([]byte, 0, len(data)))
	f, c, err := parse(data, stripped)
	if err != nil {
		return nil, err
	}
	decoded, err := f.decode(cancellable{ctx, bytes.NewReader(stripped.Bytes())})
	if err != nil {
		return nil, err
	}
	if f.MediaType == typeWebP {
		expandRange(decoded)
	}
	p := newPicture(decoded, c)
	if p.fitAsStored() && (f.MediaType == typePNG || f.MediaType == typeJPEG) && stripped.Len() <= MaxBytes {
		// A copy, since the buffer has room for all the metadata that was dropped.
		return []Image{{bytes.Clone(stripped.Bytes()), f.MediaType, c.size.X, c.size.Y}}, nil
	}
	return p.renderViews(ctx)
}

func (p *picture) renderViews(ctx context.Context) ([]Image, error) {
	r := renderer{picture: p}
	var images []Image
	for _, v := range p.header().views() {
		result, err := r.fit(ctx, v)
		if err != nil {
			return nil, err
		}
		images = append(images, result)
	}
	return images, nil
}

// recoverAsError, when deferred, turns a panic on untrusted bytes into an error.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the decoder failed: %v", cause)
	}
}

// fit renders a view within MaxBytes. Lossless pictures stay so where they can.
// An opaque one that is too large loses quality first, and only then shrinks. A
// translucent one can only shrink, because JPEG has no alpha.
func (r *renderer) fit(ctx context.Context, v view) (Image, error) {
	for ; ; v = v.smaller() {
		pixels, err := r.render(ctx, v)
		if err != nil {
			return Image{}, err
		}
		for _, e := range r.encoder.choices(r.lossy, r.translucent) {
			data, err := e.encode(pixels)
			if err != nil {
				return Image{}, err
			}
			if size := v.window.Size(); len(data) <= MaxBytes {
				return Image{bytes.Clone(data), e.mediaType, size.X, size.Y}, nil
			}
			if err := ctx.Err(); err != nil {
				return Image{}, err
			}
		}
	}
}

// cancellable stops a decoder at its next read.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
