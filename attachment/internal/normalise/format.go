package normalise

import (
	"bytes"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"regexp"

	"golang.org/x/image/webp"
)

const (
	typePNG  = "image/png"
	typeJPEG = "image/jpeg"
	typeWebP = "image/webp"
	typeGIF  = "image/gif"
)

var (
	errCutShort = errors.New("the file is cut short")
	errNoPixels = errors.New("it has no pixels")
)

// Kind is what a file's first bytes say that it is.
type Kind struct {
	// Name completes the sentence "The file is".
	Name      string
	MediaType string
}

// format is a kind that can be normalised.
type format struct {
	Kind
	matches func(data []byte) bool
	// parse reads the container to its end, and writes its stripped form to the buffer,
	// which does not fail. After an error, c holds what was learned before it.
	parse  func(c *container, data []byte, stripped io.Writer) error
	decode func(io.Reader) (image.Image, error)
}

var formats = []format{
	{Kind{"PNG", typePNG}, startsWith(pngSignature), parsePNG, png.Decode},
	{Kind{"JPEG", typeJPEG}, startsWith("\xff\xd8\xff"), parseJPEG, jpeg.Decode},
	{Kind{"WebP", typeWebP}, isWebP, parseWebP, webp.Decode},
	{Kind{"GIF", typeGIF}, startsWith("GIF8"), parseGIF, gif.Decode},
}

// signature matches a note in which an encoder names itself. It says nothing of a
// person or a place, so it is the only text that is not stripped.
var signature = regexp.MustCompile(`^(?s:Software\x00|File written by |Created with |CREATOR: gd-jpeg |Lavc\d).{0,60}\n?\x00?$`)

// container is what a file says of its first picture.
type container struct {
	// size is as stored, before the orientation is applied.
	size image.Point
	// frame is the part of an animation's canvas that its first frame covers.
	frame       image.Rectangle
	orientation orientation
	// profile returns the ICC profile. It is nil if there is none.
	profile func() []byte
	// decodedBytes is what the decoder allocates for pixels.
	decodedBytes int64
	// lossy is for pixels that have been through a lossy codec, and so may again.
	lossy bool
	// planar is for channels that are decoded apart and have no alpha.
	planar bool
	// over8Bits is for more than 8 bits a channel.
	over8Bits bool
}

func (c *container) pixels() int64 { return int64(c.size.X) * int64(c.size.Y) }

// partial reports whether the first frame leaves some of its canvas empty.
func (c *container) partial() bool {
	return !c.frame.Empty() && c.frame != image.Rectangle{Max: c.size}
}

func startsWith(magic string) func([]byte) bool {
	return func(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }
}

func formatOf(data []byte) (format, bool) {
	for _, f := range formats {
		if f.matches(data) {
			return f, true
		}
	}
	return format{}, false
}

// Kinds lists what can be normalised.
func Kinds() []Kind {
	kinds := make([]Kind, len(formats))
	for i, f := range formats {
		kinds[i] = f.Kind
	}
	return kinds
}

// KindOf tells what a file is, if it can be normalised.
func KindOf(data []byte) (Kind, bool) {
	f, ok := formatOf(data)
	return f.Kind, ok
}
