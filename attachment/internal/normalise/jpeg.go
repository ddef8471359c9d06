package normalise

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"slices"
)

// JPEG markers, without their leading 0xff.
const (
	markerSOF0  = 0xc0
	markerSOF1  = 0xc1
	markerSOF2  = 0xc2
	markerDHT   = 0xc4
	markerSOF15 = 0xcf
	markerRST0  = 0xd0
	markerRST7  = 0xd7
	markerEOI   = 0xd9
	markerSOS   = 0xda
	markerDQT   = 0xdb
	markerDRI   = 0xdd
	markerAPP0  = 0xe0
	markerAPP1  = 0xe1
	markerAPP2  = 0xe2
	markerAPP14 = 0xee
	markerCOM   = 0xfe
)

const (
	// maxScans stops a small progressive file from having every block visited
	// thousands of times. Encoders write about ten.
	maxScans = 100
	// The lengths of the JFIF segment without a thumbnail, and of Adobe's. Both
	// say what the components mean, and have no room for anything else.
	jfifLength  = 14
	adobeLength = 12
)

// jpegParser holds what spans several segments.
type jpegParser struct {
	*container
	scans int
	// interleaved is for CMYK and RGB, whose planes the decoder copies into one.
	interleaved bool
	// profileParts holds the pieces of an ICC profile by their number.
	profileParts [256][]byte
}

// parseJPEG stops at the first end marker: what follows it, such as a second
// picture or a phone's video, is not part of the stripped form.
func parseJPEG(c *container, data []byte, stripped io.Writer) error {
	p := jpegParser{container: c}
	c.lossy = true
	_, _ = stripped.Write(data[:2])
	for data = data[2:]; ; {
		if data = data[nextMarker(data):]; len(data) < 2 {
			return errCutShort
		}
		marker := data[1]
		if marker == markerEOI {
			_, _ = stripped.Write(data[:2])
			if c.planar = !p.interleaved; p.interleaved {
				c.decodedBytes += 4 * c.pixels()
			}
			return nil
		}
		if len(data) < 4 {
			return errCutShort
		}
		end := 2 + int(binary.BigEndian.Uint16(data[2:]))
		if end < 4 || end > len(data) {
			return errCutShort
		}
		keep, err := p.segment(marker, data[4:end])
		if err != nil {
			return err
		}
		if marker == markerSOS {
			end += nextMarker(data[end:])
		}
		if keep {
			_, _ = stripped.Write(data[:end])
		}
		data = data[end:]
	}
}

// nextMarker returns where the next segment starts, or len(data). It passes over
// coded data, with its stuffed zeros and restart markers, and fill bytes.
func nextMarker(data []byte) int {
	for at := 0; ; at++ {
		skip := bytes.IndexByte(data[at:], 0xff)
		if at += skip; skip < 0 || at+1 == len(data) {
			return len(data)
		}
		if next := data[at+1]; next != 0 && next != 0xff && (next < markerRST0 || next > markerRST7) {
			return at
		}
	}
}

// segment notes what a segment says, and reports whether the decoder needs it.
func (p *jpegParser) segment(marker byte, body []byte) (keep bool, err error) {
	switch marker {
	case markerSOF0, markerSOF1, markerSOF2:
		return true, p.frameHeader(body, marker == markerSOF2)
	case markerDHT, markerDQT, markerDRI:
		return true, nil
	case markerSOS:
		if p.scans++; p.scans > maxScans {
			return false, errors.New("it has too many scans")
		}
		return true, nil
	case markerCOM:
		return signature.Match(body), nil
	case markerAPP0:
		return len(body) == jfifLength && bytes.HasPrefix(body, []byte("JFIF\x00")), nil
	case markerAPP14:
		keep = len(body) == adobeLength && bytes.HasPrefix(body, []byte("Adobe"))
		p.interleaved = p.interleaved || keep && body[adobeLength-1] == 0 // no colour transform
		return keep, nil
	case markerAPP1:
		if bytes.HasPrefix(body, []byte(exifPrefix)) && p.orientation == 0 {
			p.orientation = exifOrientation(body)
		}
	case markerAPP2:
		if part, ok := bytes.CutPrefix(body, []byte("ICC_PROFILE\x00")); ok && len(part) > 2 {
			p.profileParts[part[0]] = part[2:]
			p.profile = p.joinProfile
		}
	}
	if marker > markerSOF2 && marker <= markerSOF15 {
		return false, errors.New("it is a lossless, hierarchical or arithmetic-coded JPEG")
	}
	return false, nil
}

func (p *jpegParser) joinProfile() []byte { return slices.Concat(p.profileParts[:]...) }

func (p *jpegParser) frameHeader(body []byte, progressive bool) error {
	if len(body) < 9 || len(body) != 6+3*int(body[5]) || p.size != (image.Point{}) {
		return errors.New("its frame header is not valid")
	}
	p.size = image.Pt(int(binary.BigEndian.Uint16(body[3:])), int(binary.BigEndian.Uint16(body[1:])))
	if p.pixels() == 0 {
		return errNoPixels
	}
	// An MCU has h×v blocks of each component, and covers the first one's h×v.
	components, blocks := body[6:], 0
	for component := range slices.Chunk(components, 3) {
		blocks += int(component[1]>>4) * int(component[1]&15)
	}
	h, v := max(int(components[1]>>4), 1), max(int(components[1]&15), 1)
	samples := int64(ceilDiv(p.size.X, 8*h)) * int64(ceilDiv(p.size.Y, 8*v)) * 64 * int64(blocks)
	p.decodedBytes = samples
	if progressive {
		p.decodedBytes += 4 * samples // an int32 coefficient for each
	}
	p.interleaved = p.interleaved || len(components) > 9 || components[0] == 'R'
	return nil
}
