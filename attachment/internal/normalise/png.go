package normalise

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"github.com/klauspost/compress/zlib"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	// pngFraming is a chunk's length, type and checksum.
	pngFraming = 12
)

// pngHints are chunks that say how to show the pixels, and are too short to say
// anything else. The stripped form keeps those that are no longer than this.
var pngHints = map[string]int{"sRGB": 1, "gAMA": 4, "cHRM": 32, "pHYs": 9, "sBIT": 4, "bKGD": 6}

// pngChunks visits each chunk up to the end marker. whole includes its framing.
func pngChunks(data []byte, visit func(kind string, body, whole []byte) error) error {
	for data = data[len(pngSignature):]; len(data) >= pngFraming; {
		length := binary.BigEndian.Uint32(data)
		if int64(length) > int64(len(data)-pngFraming) {
			break
		}
		kind, end := string(data[4:8]), pngFraming+int(length)
		if err := visit(kind, data[8:end-4], data[:end]); err != nil || kind == "IEND" {
			return err
		}
		data = data[end:]
	}
	return errCutShort
}

// parsePNG drops an animation's chunks with the rest, which leaves its still image.
func parsePNG(c *container, data []byte, stripped io.Writer) error {
	var header pngHeader
	_, _ = stripped.Write(data[:len(pngSignature)])
	return pngChunks(data, func(kind string, body, whole []byte) error {
		if (kind == "IHDR") != (header == pngHeader{}) {
			return errors.New("it must start with its one header")
		}
		switch kind {
		case "IHDR":
			if _, err := binary.Decode(body, binary.BigEndian, &header); err != nil || min(header.Width, header.Height) <= 0 {
				return errNoPixels
			}
			c.size, c.over8Bits = image.Pt(int(header.Width), int(header.Height)), header.Depth > 8
			c.decodedBytes = c.pixels() * header.pixelBytes(false)
		case "tRNS":
			c.decodedBytes = c.pixels() * header.pixelBytes(true)
		case "PLTE", "IDAT", "IEND":
		case "tEXt":
			if !signature.Match(body) {
				return nil
			}
		case "eXIf":
			c.orientation = exifOrientation(body)
			return nil
		case "iCCP":
			c.profile = func() []byte { return inflateProfile(body) }
			return nil
		default:
			if longest, ok := pngHints[kind]; !ok || len(body) > longest {
				return nil
			}
		}
		_, _ = stripped.Write(whole)
		return nil
	})
}

// pngHeader is the body of an IHDR chunk.
type pngHeader struct {
	Width, Height                                 int32
	Depth, Colour, Compression, Filter, Interlace uint8
}

// pixelBytes is what the decoder allocates for each pixel.
func (h pngHeader) pixelBytes(hasKeyColour bool) int64 {
	const grey, paletted = 0, 3
	n := int64(4)
	if h.Colour == paletted || h.Colour == grey && !hasKeyColour {
		n = 1
	}
	if h.Depth > 8 {
		n *= 2
	}
	if h.Interlace != 0 {
		n *= 2 // each pass is decoded apart, then merged
	}
	return n
}

// inflateProfile reads an iCCP chunk: a name, a method, and the profile. It
// returns nil if that fails, since a picture is good without its profile.
func inflateProfile(body []byte) []byte {
	_, deflated, _ := bytes.Cut(body, []byte{0, 0})
	r, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return nil
	}
	profile, err := io.ReadAll(io.LimitReader(r, maxProfileBytes))
	if err != nil {
		return nil
	}
	return profile
}
