package normalise

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/klauspost/compress/zlib"
)

// deflateLevel is the fastest level that finds a screenshot's repeated glyphs.
const deflateLevel = 5

// jpegQualities are tried in turn. Only noise needs any but the first.
var jpegQualities = []int{85, 70}

// encoding is one way to write pixels. Its result is good until the next call.
type encoding struct {
	mediaType string
	encode    func(image.Image) ([]byte, error)
}

// encoder keeps its buffers from one slice to the next.
type encoder struct {
	out, stored bytes.Buffer
}

// choices lists the encodings that suit a picture, best first.
func (e *encoder) choices(lossy, translucent bool) []encoding {
	var choices []encoding
	if !lossy || translucent {
		choices = append(choices, encoding{typePNG, e.png})
	}
	if translucent {
		return choices
	}
	for _, quality := range jpegQualities {
		choices = append(choices, encoding{typeJPEG, func(pixels image.Image) ([]byte, error) {
			e.out.Reset()
			err := jpeg.Encode(&e.out, pixels, &jpeg.Options{Quality: quality})
			return e.out.Bytes(), err
		}})
	}
	return choices
}

// png first deflates unfiltered rows, which for flat colours and text is both
// smaller and several times faster than what the standard encoder does. At over
// a byte a pixel the picture has continuous tones, which do need its filters.
func (e *encoder) png(pixels image.Image) ([]byte, error) {
	size := pixels.Bounds().Size()
	e.stored.Reset()
	e.stored.Grow(5 * size.X * size.Y)
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&e.stored, pixels); err != nil {
		return nil, err
	}
	e.out.Reset()
	e.out.Grow(e.stored.Len()) // growing by steps would leave as much again in garbage
	if err := deflatePNG(&e.out, e.stored.Bytes()); err != nil || e.out.Len() <= size.X*size.Y {
		return e.out.Bytes(), err
	}
	e.stored.Reset()
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&e.stored, pixels)
	if e.stored.Len() < e.out.Len() {
		return e.stored.Bytes(), err
	}
	return e.out.Bytes(), err
}

// deflatePNG copies an uncompressed PNG to an empty buffer, with its pixel data
// compressed into one chunk.
func deflatePNG(out *bytes.Buffer, stored []byte) error {
	var data []io.Reader
	out.WriteString(pngSignature)
	return pngChunks(stored, func(kind string, body, whole []byte) error {
		switch kind {
		case "IDAT":
			data = append(data, bytes.NewReader(body))
			return nil
		case "IEND":
			if err := writeIDAT(out, io.MultiReader(data...)); err != nil {
				return err
			}
		}
		out.Write(whole)
		return nil
	})
}

func writeIDAT(out *bytes.Buffer, stored io.Reader) error {
	rows, err := zlib.NewReader(stored)
	if err != nil {
		return err
	}
	start := out.Len()
	out.WriteString("....IDAT") // the length is known afterwards
	deflater, err := zlib.NewWriterLevel(out, deflateLevel)
	if err != nil {
		return err
	}
	if _, err := io.Copy(deflater, rows); err != nil {
		return err
	}
	if err := deflater.Close(); err != nil {
		return err
	}
	chunk := out.Bytes()[start:]
	binary.BigEndian.PutUint32(chunk, uint32(len(chunk)-8))
	return binary.Write(out, binary.BigEndian, crc32.ChecksumIEEE(chunk[4:]))
}
