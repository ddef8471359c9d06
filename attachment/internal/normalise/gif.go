package normalise

import (
	"encoding/binary"
	"errors"
	"image"
	"io"
)

const (
	gifHeaderLength     = 13
	gifDescriptorLength = 10

	gifExtension  = 0x21
	gifDescriptor = 0x2c
	gifTrailer    = 0x3b
	// gifControl labels the extension that names a frame's transparent colour.
	gifControl = 0xf9
)

// parseGIF follows every frame to the trailer, because the decoder stops after
// the first and would not notice an animation that is cut short.
func parseGIF(c *container, data []byte, stripped io.Writer) error {
	if len(data) < gifHeaderLength {
		return errCutShort
	}
	c.size = gifPoint(data[6:])
	c.decodedBytes = 2 * c.pixels() // interlaced rows are copied into place
	start := min(gifHeaderLength+gifPaletteLength(data[10]), len(data))
	_, _ = stripped.Write(data[:start])
	for data = data[start:]; len(data) == 0 || data[0] != gifTrailer; {
		end, err := gifBlockLength(data)
		if err != nil {
			return err
		}
		if c.frame.Empty() && (data[0] == gifDescriptor || data[1] == gifControl) {
			_, _ = stripped.Write(data[:end])
			if data[0] == gifDescriptor {
				corner := gifPoint(data[1:])
				if c.frame = (image.Rectangle{corner, corner.Add(gifPoint(data[5:]))}); c.frame.Empty() {
					return errNoPixels
				}
			}
		}
		data = data[end:]
	}
	_, _ = stripped.Write(data[:1])
	return nil
}

// gifBlockLength measures an extension or a frame: a head, then pieces that each
// start with their length, up to an empty one.
func gifBlockLength(data []byte) (int, error) {
	var end int
	switch {
	case len(data) > 0 && data[0] == gifExtension:
		end = 2
	case len(data) < gifDescriptorLength:
		return 0, errCutShort
	case data[0] == gifDescriptor:
		end = gifDescriptorLength + gifPaletteLength(data[9]) + 1
	default:
		return 0, errors.New("it has a block of an unknown kind")
	}
	for ; end < len(data); end += 1 + int(data[end]) {
		if data[end] == 0 {
			return end + 1, nil
		}
	}
	return 0, errCutShort
}

func gifPaletteLength(flags byte) int {
	if flags&0x80 == 0 {
		return 0
	}
	return 3 << (flags&7 + 1)
}

func gifPoint(data []byte) image.Point {
	return image.Pt(int(binary.LittleEndian.Uint16(data)), int(binary.LittleEndian.Uint16(data[2:])))
}
