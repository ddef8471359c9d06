// Package normalise turns an image file into what every provider takes.
package normalise

import (
	"bytes"
	"context"
	"image"
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"net/http"
	"strings"
)

// Kind is what a file's first bytes say that it is.
type Kind struct{ Name, MediaType string }

// Header is what is known of an image before it is decoded.
type Header struct {
	MediaType     string
	Width, Height int
	DecodedBytes  int64
}

// Image is a normalised image.
type Image struct {
	Data          []byte
	MediaType     string
	Width, Height int
}

// MediaTypes lists the types that can be normalised.
func MediaTypes() []string { return []string{"image/png", "image/jpeg"} }

// Name returns what people call a media type.
func Name(mediaType string) string { return strings.ToUpper(strings.TrimPrefix(mediaType, "image/")) }

// Sniff names a file's kind.
func Sniff(data []byte) Kind {
	mediaType := http.DetectContentType(data)
	return Kind{Name(mediaType), mediaType}
}

// Inspect reads a header.
func Inspect(data []byte) (Header, error) {
	c, format, err := image.DecodeConfig(bytes.NewReader(data))
	return Header{"image/" + format, c.Width, c.Height, 4 * int64(c.Width) * int64(c.Height)}, err
}

// Slices is how many images Normalise returns.
func (h Header) Slices() int { return 1 }

// Memory is what Normalise allocates.
func (h Header) Memory() int64 { return h.DecodedBytes }

// Normalise decodes a file to its end.
func Normalise(_ context.Context, data []byte) ([]Image, error) {
	m, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return []Image{{data, "image/" + format, m.Bounds().Dx(), m.Bounds().Dy()}}, nil
}
