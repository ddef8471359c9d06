package normalise

import (
	"errors"
	"image"
	"io"
)

const (
	// MaxSide is the longest side that providers take once a request has many images.
	MaxSide = 2000
	// MaxBytes is 5 MB once it is base64.
	MaxBytes = 3_750_000

	// captureRatio is how many times as tall as wide a page capture is, at least.
	captureRatio = 3
	// sliceOverlap is a few lines of text, so that each is whole in some slice.
	sliceOverlap = 100
)

// Header is what is known of an image before it is decoded.
type Header struct {
	// Width and Height are as it is shown, with its orientation applied.
	Width, Height int
	// DecodedBytes is what its decoder allocates for pixels.
	DecodedBytes int64

	planar bool
}

// Inspect reads a file's container to its end, and decodes nothing. With an
// error it still returns the size, if it got that far.
func Inspect(data []byte) (_ Header, err error) {
	defer recoverAsError(&err)
	_, c, err := parse(data, io.Discard)
	return c.header(), err
}

func parse(data []byte, stripped io.Writer) (format, *container, error) {
	c := new(container)
	f, ok := formatOf(data)
	if !ok {
		return f, c, errors.New("its format is not supported")
	}
	err := f.parse(c, data, stripped)
	if err == nil && c.pixels() == 0 {
		err = errNoPixels
	}
	return f, c, err
}

func (c *container) header() Header {
	size := c.orientation.shown(c.size)
	h := Header{Width: size.X, Height: size.Y, DecodedBytes: c.decodedBytes, planar: c.planar && !c.partial()}
	if c.partial() {
		h.DecodedBytes += 4 * c.pixels()
	}
	return h
}

// Slices is how many images [Normalise] makes: one, unless it is a page capture.
func (h Header) Slices() int { return len(h.views()) }

// Memory bounds what [Normalise] allocates for a file of the given length.
func (h Header) Memory(fileBytes int) int64 {
	// Tables, a profile, and the state of the codecs.
	const fixed = 4 << 20
	// A pixel of a view is in four planes, an interleaved copy, an uncompressed PNG
	// and the result's buffer.
	viewPixelBytes := int64(22)
	if h.planar {
		viewPixelBytes = 9
	}
	// The buffers serve each view in turn; only the results add up.
	views := h.views()
	size := views[0].window.Size()
	pixels := int64(size.X) * int64(size.Y)
	results := int64(len(views)) * min(4*pixels, MaxBytes)
	// A band is held as its source rows, and twice more once they are mixed.
	side := max(h.Width, h.Height)
	band := int64(bandRows * side * (ceilDiv(side, MaxSide) + 3))
	return fixed + int64(fileBytes) + h.DecodedBytes + band + viewPixelBytes*pixels + results
}

// view is one image of the result: a window on the upright picture, once that
// has been scaled to the size whole.
type view struct {
	whole  image.Point
	window image.Rectangle
}

func (h Header) views() []view {
	size := image.Pt(h.Width, h.Height)
	if h.Height <= MaxSide || h.Height <= captureRatio*h.Width {
		whole := scale(size, MaxSide, max(h.Width, h.Height))
		return []view{{whole, image.Rectangle{Max: whole}}}
	}
	whole := scale(size, MaxSide, h.Width)
	views := make([]view, ceilDiv(whole.Y-sliceOverlap, MaxSide-sliceOverlap))
	height := ceilDiv(whole.Y-sliceOverlap, len(views)) + sliceOverlap
	for i := range views {
		top := min(i*(height-sliceOverlap), whole.Y-height)
		views[i] = view{whole, image.Rect(0, top, whole.X, top+height)}
	}
	return views
}

// smaller returns the same part of the picture with four fifths of the pixels a side.
func (v view) smaller() view {
	const to, from = 4, 5
	whole := scale(v.whole, to, from)
	window := image.Rect(0, v.window.Min.Y*to/from, whole.X, ceilDiv(v.window.Max.Y*to, from))
	return view{whole, window.Intersect(image.Rectangle{Max: whole})}
}

// scale shrinks size by to/from, to the nearest pixel. It never enlarges.
func scale(size image.Point, to, from int) image.Point {
	if to >= from {
		return size
	}
	return image.Pt(max((size.X*to+from/2)/from, 1), max((size.Y*to+from/2)/from, 1))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
