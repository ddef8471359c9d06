package raster

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/internal/decode"
)

// tiffOf has a page of 8×1 pixels for each set of tags, all with the same bytes for pixels.
func tiffOf(pixels []byte, pages ...map[uint16]uint32) []byte {
	order := binary.LittleEndian
	file := append(order.AppendUint32([]byte("II*\x00"), uint32(8+len(pixels))), pixels...)
	for i, own := range pages {
		tags := map[uint16]uint32{254: 0, 256: 8, 257: 1, 258: 1, 259: 1, 262: 1, 273: 8, 274: 1, 278: 1, 279: uint32(len(pixels))}
		file = order.AppendUint16(file, uint16(len(tags)))
		for tag := range uint16(280) {
			value, used := own[tag]
			if !used {
				value, used = tags[tag]
			}
			if used {
				file = order.AppendUint32(order.AppendUint32(order.AppendUint16(order.AppendUint16(file, tag), 4), 1), value)
			}
		}
		file = order.AppendUint32(file, uint32((len(file)+4)*min(len(pages)-1-i, 1)))
	}
	return file
}

func request(data []byte) *decode.Request {
	return &decode.Request{Data: data, MaxPixels: 1 << 16, MaxDimension: 1 << 10, MaxImages: 10}
}

var pages = tiffOf([]byte{0xf0}, map[uint16]uint32{254: 1}, nil, map[uint16]uint32{274: 6})

func TestEveryPageOfATIFFComesUprightButNoThumbnail(t *testing.T) {
	result, err := readTIFF(request(bytes.Clone(pages)))
	require.NoError(t, err)
	require.Len(t, result.Images, 2)
	assert.Equal(t, []int{8, 1}, []int{result.Images[0].Width, result.Images[1].Width})
}

func TestAFaxKeepsItsBlackAndWhite(t *testing.T) {
	rowOfZeros := []byte{0x80, 0x08, 0x00, 0x80}
	for photometric, want := range map[uint32]uint8{0: 0xff, 1: 0} {
		result, err := readTIFF(request(tiffOf(rowOfZeros, map[uint16]uint32{259: 4, 262: photometric})))
		require.NoError(t, err)
		pixels, _, err := image.Decode(bytes.NewReader(result.Images[0].Data))
		require.NoError(t, err)
		assert.Equal(t, color.Gray{want}, pixels.At(0, 0))
	}
}

func FuzzTIFF(f *testing.F) {
	f.Add(pages)
	f.Fuzz(func(t *testing.T, data []byte) {
		if result, err := readTIFF(request(bytes.Clone(data))); err == nil {
			require.NotEmpty(t, result.Images)
		}
	})
}
