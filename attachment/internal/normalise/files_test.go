package normalise

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Go has no WebP encoder. Both are 4×4 and red; the lossy one is half transparent.
var (
	losslessWebP, _ = base64.StdEncoding.DecodeString("UklGRhwAAABXRUJQVlA4TA8AAAAvA8AAAAcQ/Y/+ByKi/wEA")
	lossyWebP, _    = base64.StdEncoding.DecodeString("UklGRlwAAABXRUJQVlA4WAoAAAAQAAAAAwAAAwAAQUxQSAoAAAABB1DAiAhERP8DVlA4ICwAAACQAQCdASoEAAQAAsBMJaACdLoAA5gA/u5DH+5sc4twV/9tD/9aH/60P+lAAA==")
)

var red = color.NRGBA{R: 0xff, A: 0xff}

// animatedWebP has two frames, the first at (2, 4) on a canvas of 10×10.
func animatedWebP() []byte {
	frame := func(x, y byte) riffChunk {
		return riffChunk{"ANMF", slices.Concat([]byte{x, 0, 0, y, 0, 0, 3, 0, 0, 3, 0, 0, 0, 0, 0, 0}, losslessWebP[riffHeaderLength:])}
	}
	var file bytes.Buffer
	writeWebP(&file, riffChunk{"VP8X", []byte{2, 0, 0, 0, 9, 0, 0, 9, 0, 0}}, riffChunk{"ANIM", make([]byte, 6)}, frame(1, 2), frame(0, 0))
	return file.Bytes()
}

// animatedGIF is the same animation.
func animatedGIF(t testing.TB) []byte {
	palette := color.Palette{red, color.White}
	var file bytes.Buffer
	require.NoError(t, gif.EncodeAll(&file, &gif.GIF{
		Image:  []*image.Paletted{image.NewPaletted(image.Rect(2, 4, 6, 8), palette), image.NewPaletted(image.Rect(0, 0, 4, 4), palette)},
		Delay:  []int{1, 1},
		Config: image.Config{Width: 10, Height: 10},
	}))
	return file.Bytes()
}

// withChunk adds a chunk after a PNG's header.
func withChunk(file []byte, kind string, body []byte) []byte {
	chunk := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(body))), []byte(kind), body)
	return slices.Concat(file[:33], binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:])), file[33:])
}

// withSegment adds a segment at the start of a JPEG.
func withSegment(file []byte, marker byte, body []byte) []byte {
	return slices.Concat(file[:2], binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(len(body)+2)), body, file[2:])
}

func withProfile(file, profile []byte) []byte {
	body := bytes.NewBufferString("name\x00\x00")
	w := zlib.NewWriter(body)
	_, _ = w.Write(profile)
	_ = w.Close()
	return withChunk(file, "iCCP", body.Bytes())
}

func exif(o orientation) []byte {
	return append([]byte("MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"), byte(o), 0, 0, 0, 0, 0, 0)
}

// profileOf returns an ICC profile with one tag.
func profileOf(space, name, tag string) []byte {
	header := make([]byte, 128)
	copy(header[8:], "\x02\x00\x00\x00mntr"+space+"XYZ ")
	copy(header[36:], "acsp")
	copy(header[68:], "\x00\x00\xf6\xd6\x00\x01\x00\x00\x00\x00\xd3\x2d") // D50
	return slices.Concat(header, []byte("\x00\x00\x00\x01"+name+"\x00\x00\x00\x90"), binary.BigEndian.AppendUint32(nil, uint32(len(tag))), []byte(tag))
}

// linearGrey is the profile of a grey device with a gamma of 1.
var linearGrey = profileOf("GRAY", "kTRC", "curv\x00\x00\x00\x00\x00\x00\x00\x01\x01\x00\x00\x00")

// linearTable is a profile whose table maps each primary to sRGB's, without a curve.
func linearTable() []byte {
	tag := []byte("mft2\x00\x00\x00\x00\x03\x03\x02\x00")
	tag, _ = binary.Append(tag, binary.BigEndian, [9]uint32{0: 1 << 16, 4: 1 << 16, 8: 1 << 16})
	straight := slices.Repeat([]uint16{0, 0xffff}, 3)
	values := append([]uint16{2, 2}, straight...)
	for corner := range 8 {
		r, g, b := float64(corner>>2), float64(corner>>1&1), float64(corner&1)
		for _, xyz := range []float64{0.4361*r + 0.3851*g + 0.1431*b, 0.2225*r + 0.7169*g + 0.0606*b, 0.0139*r + 0.0971*g + 0.7141*b} {
			values = append(values, uint16(xyz*0x8000))
		}
	}
	tag, _ = binary.Append(tag, binary.BigEndian, append(values, straight...))
	return profileOf("RGB ", "A2B0", string(tag))
}

// one normalises a file that is not a page capture.
func one(t testing.TB, file []byte) (Image, image.Image) {
	t.Helper()
	images, err := Normalise(t.Context(), file)
	require.NoError(t, err)
	require.Len(t, images, 1)
	return images[0], decode(t, images[0])
}

func decode(t require.TestingT, result Image) image.Image {
	pixels, format, err := image.Decode(bytes.NewReader(result.Data))
	require.NoError(t, err)
	require.Equal(t, result.MediaType, "image/"+format)
	require.Equal(t, image.Rect(0, 0, result.Width, result.Height), pixels.Bounds())
	require.LessOrEqual(t, max(result.Width, result.Height), MaxSide)
	require.LessOrEqual(t, len(result.Data), MaxBytes)
	return pixels
}

func at(m image.Image, x, y int) color.NRGBA {
	return color.NRGBAModel.Convert(m.At(x, y)).(color.NRGBA)
}
