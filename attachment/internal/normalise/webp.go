package normalise

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"golang.org/x/image/vp8"
	"golang.org/x/image/vp8l"
)

const (
	riffHeaderLength = 12
	// riffFraming is a chunk's type and length.
	riffFraming = 8

	webpCanvasLength = 10
	webpFrameLength  = 16
	webpHasAlpha     = 1 << 4
)

func isWebP(data []byte) bool {
	return len(data) >= riffHeaderLength && string(data[:4]) == "RIFF" && string(data[8:12]) == "WEBP"
}

// riffChunk is a chunk's type and body.
type riffChunk struct {
	kind string
	body []byte
}

// webpParser gathers the chunks of the first picture.
type webpParser struct {
	*container
	corner        image.Point
	alpha, colour riffChunk
}

// parseWebP writes the first frame as a still file, which is all that the decoder reads.
func parseWebP(c *container, data []byte, stripped io.Writer) error {
	p := webpParser{container: c}
	end := riffFraming + int64(binary.LittleEndian.Uint32(data[4:]))
	if end < riffHeaderLength || end > int64(len(data)) {
		return errCutShort
	}
	if err := riffChunks(data[riffHeaderLength:end], p.fileChunk); err != nil {
		return err
	}
	if err := p.measure(); err != nil {
		return err
	}
	if p.alpha.body == nil || !c.lossy {
		writeWebP(stripped, p.colour)
		return nil
	}
	w, h := c.frame.Dx()-1, c.frame.Dy()-1
	canvas := []byte{webpHasAlpha, 0, 0, 0, byte(w), byte(w >> 8), 0, byte(h), byte(h >> 8), 0}
	writeWebP(stripped, riffChunk{"VP8X", canvas}, p.alpha, p.colour)
	return nil
}

func riffChunks(data []byte, visit func(riffChunk) error) error {
	for len(data) > 0 {
		if len(data) < riffFraming || int64(binary.LittleEndian.Uint32(data[4:])) > int64(len(data)-riffFraming) {
			return errCutShort
		}
		end := riffFraming + int(binary.LittleEndian.Uint32(data[4:]))
		if err := visit(riffChunk{string(data[:4]), data[riffFraming:end]}); err != nil {
			return err
		}
		data = data[min(end+end%2, len(data)):]
	}
	return nil
}

func (p *webpParser) fileChunk(chunk riffChunk) error {
	switch body := chunk.body; chunk.kind {
	case "VP8X":
		if len(body) < webpCanvasLength {
			return errCutShort
		}
		p.size = webpPoint(body[4:]).Add(image.Pt(1, 1))
	case "ICCP":
		p.profile = func() []byte { return body }
	case "EXIF":
		p.orientation = exifOrientation(body)
	case "ANMF":
		if len(body) < webpFrameLength {
			return errCutShort
		}
		if p.colour.body == nil {
			p.corner = webpPoint(body).Mul(2)
		}
		return riffChunks(body[webpFrameLength:], p.frameChunk)
	}
	return p.frameChunk(chunk)
}

func (p *webpParser) frameChunk(chunk riffChunk) error {
	switch {
	case p.colour.body != nil:
	case chunk.kind == "ALPH":
		p.alpha = chunk
	case chunk.kind == "VP8 " || chunk.kind == "VP8L":
		p.colour = chunk
	}
	return nil
}

// measure takes the frame's size from the coded data, as the decoder will.
func (p *webpParser) measure() error {
	var size image.Point
	// Lossless pixels are decoded, then may be unpacked from a palette.
	pixelBytes := int64(6)
	switch body := p.colour.body; p.colour.kind {
	case "VP8L":
		config, err := vp8l.DecodeConfig(bytes.NewReader(body))
		if err != nil {
			return err
		}
		size = image.Pt(config.Width, config.Height)
	case "VP8 ":
		decoder := vp8.NewDecoder()
		decoder.Init(bytes.NewReader(body), len(body))
		header, err := decoder.DecodeFrameHeader()
		if err != nil {
			return err
		}
		size, p.lossy, pixelBytes = image.Pt(header.Width, header.Height), true, 2
		if p.planar = p.alpha.body == nil; !p.planar {
			pixelBytes += 7 // alpha is a lossless picture, of which one channel is copied
		}
	}
	if p.frame = (image.Rectangle{p.corner, p.corner.Add(size)}); p.frame.Empty() {
		return errNoPixels
	}
	if p.size == (image.Point{}) {
		p.size = size
	}
	if !p.frame.In(image.Rectangle{Max: p.size}) {
		return errors.New("its frame does not fit its canvas")
	}
	p.decodedBytes = pixelBytes * int64(size.X) * int64(size.Y)
	return nil
}

func writeWebP(w io.Writer, chunks ...riffChunk) {
	length := len("WEBP")
	for _, chunk := range chunks {
		length += riffFraming + len(chunk.body) + len(chunk.body)%2
	}
	_, _ = w.Write(append(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(length)), "WEBP"...))
	for _, chunk := range chunks {
		_, _ = w.Write(binary.LittleEndian.AppendUint32([]byte(chunk.kind), uint32(len(chunk.body))))
		_, _ = w.Write(chunk.body)
		_, _ = w.Write(make([]byte, len(chunk.body)%2))
	}
}

// webpPoint reads two 24-bit numbers.
func webpPoint(data []byte) image.Point {
	return image.Pt(int(binary.LittleEndian.Uint32(data)&0xffffff), int(binary.LittleEndian.Uint32(data[2:])>>8))
}
