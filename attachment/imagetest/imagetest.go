// Package imagetest makes images for tests, with Go alone. The same arguments
// give the same bytes. A photo is drawn as it is encoded, so making one
// takes little more memory than the file.
package imagetest

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"net/http"

	"troupe/messages"
)

// smallSide is the size of SmallPNG and SmallJPEG: eight blocks of eight pixels.
const smallSide = 64

// Upload returns a file as a caller sends it.
func Upload(name string, file []byte) messages.Upload {
	return messages.Upload{MediaType: http.DetectContentType(file), Data: base64.StdEncoding.EncodeToString(file), Name: name}
}

// SmallPNG returns a clean 64×64 PNG, different for each n. Admission keeps it byte for byte.
func SmallPNG(n int) []byte { return PNG(blocks(n)) }

// SmallJPEG is SmallPNG as a JPEG.
func SmallJPEG(n int) []byte { return JPEG(blocks(n)) }

// blocks shows each bit of n as a light or dark block, which survives JPEG.
func blocks(n int) image.Image {
	m := image.NewGray(image.Rect(0, 0, smallSide, smallSide))
	for i := range m.Pix {
		bit := i/smallSide/8*8 + i%smallSide/8
		m.Pix[i] = 40 + 180*byte(n>>bit&1)
	}
	return m
}

// OnePixel returns a clean 1×1 PNG.
func OnePixel() []byte { return PNG(image.NewGray(image.Rect(0, 0, 1, 1))) }

// HeavyPNG returns a clean 1000×1000 PNG of about 3 MB, different for each n.
// Admission keeps it byte for byte.
func HeavyPNG(n int) []byte {
	m := Noise(1000, 1000, n)
	for i := 3; i < len(m.Pix); i += 4 {
		m.Pix[i] = 0xff
	}
	return encodePNG(m, png.NoCompression)
}

// Noise returns random colours and alpha, which nothing can compress.
func Noise(width, height, seed int) *image.NRGBA {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8(key).Read(m.Pix)
	return m
}

// Photo48MP returns an 8000×6000 JPEG of about 12 MB. It takes seconds to make.
func Photo48MP() []byte { return Photo(8000, 6000) }

// Photo108MP returns a 12000×9000 JPEG of about 27 MB. It takes seconds to make.
func Photo108MP() []byte { return Photo(12000, 9000) }

// Photo returns a JPEG of gradients under a grain, which has about as many bytes
// a pixel as a phone's.
func Photo(width, height int) []byte { return JPEG(photo{image.Pt(width, height)}) }

type photo struct{ size image.Point }

func (photo) ColorModel() color.Model   { return color.RGBAModel }
func (p photo) Bounds() image.Rectangle { return image.Rectangle{Max: p.size} }

func (p photo) At(x, y int) color.Color {
	hash := uint32(x*7919+y*104729) * 0x9e3779b1
	grain := int((hash ^ hash>>15) * 0x85ebca6b >> 24 * 22 >> 8)
	return color.RGBA{byte(220*x/p.size.X + grain), byte(220*y/p.size.Y + grain), byte((x/250+y/250)%2*120 + 50 + grain), 0xff}
}

// Claim900MP returns a PNG of under 100 bytes that says it is 30000×30000.
func Claim900MP() []byte { return Claim(30000, 30000) }

// Claim returns a one-pixel, 8-bit grey PNG whose header states another size.
func Claim(width, height int) []byte {
	file := OnePixel()
	header := file[12:29] // the chunk's type and body
	binary.BigEndian.PutUint32(header[4:], uint32(width))
	binary.BigEndian.PutUint32(header[8:], uint32(height))
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(header))
	return file
}

// PNG encodes an image.
func PNG(m image.Image) []byte { return encodePNG(m, png.BestSpeed) }

func encodePNG(m image.Image, level png.CompressionLevel) []byte {
	var file bytes.Buffer
	must((&png.Encoder{CompressionLevel: level}).Encode(&file, m))
	return file.Bytes()
}

// JPEG encodes an image.
func JPEG(m image.Image) []byte {
	var file bytes.Buffer
	must(jpeg.Encode(&file, m, &jpeg.Options{Quality: 90}))
	return file.Bytes()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
