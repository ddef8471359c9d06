package heif

import (
	"encoding/binary"
	"image"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/internal/normalise"
)

func boxOf(kind string, body ...string) string {
	joined := strings.Join(body, "")
	return string(binary.BigEndian.AppendUint32(nil, uint32(8+len(joined)))) + kind + joined
}

// file has a thumbnail, item 1, with the first property, and the main picture with the rest.
func file(properties ...string) []byte {
	const version = "\x00\x00\x00\x00"
	links := []byte{0, 0, 0, 2, 0, 1, 1, 1, 0, 2, byte(len(properties))}
	for i := range properties {
		links = append(links, 0x80|byte(i+2))
	}
	all := boxOf("ipco", boxOf("irot", "\x02"), strings.Join(properties, ""))
	return []byte(boxOf("ftyp", "heic") +
		boxOf("meta", version, boxOf("pitm", version, "\x00\x02"), boxOf("iprp", all, boxOf("ipma", version, string(links)))) + boxOf("mdat", "pixels"))
}

var described = file(boxOf("ispe", "\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x40"), boxOf("colr", "profICC"), boxOf("colr", "nclx\x00\x0c\x00\x0d\x00\x01\x80"))

func TestTheMainPictureIsDescribed(t *testing.T) {
	picture, err := Read(described)
	require.NoError(t, err)
	assert.Equal(t, Picture{image.Pt(256, 64), normalise.Look{
		Orientation: 1, Profile: []byte("ICC"), Video: &normalise.Video{Primaries: 12, Transfer: 13, Matrix: 1, FullRange: true}, Lossy: true,
	}}, picture)
	_, err = Read(described[:len(described)-1])
	assert.ErrorIs(t, err, errCutShort)
}

func TestTurnsAndMirrorsBecomeAnOrientation(t *testing.T) {
	left, right, flip, mirror := boxOf("irot", "\x01"), boxOf("irot", "\x03"), boxOf("imir", "\x00"), boxOf("imir", "\x01")
	for want, properties := range map[int][]string{8: {left}, 6: {right}, 4: {flip}, 2: {mirror}, 7: {left, mirror}, 5: {left, flip}} {
		picture, err := Read(file(properties...))
		require.NoError(t, err)
		assert.Equal(t, want, picture.Orientation)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(described)
	f.Add(file(boxOf("irot", "\x01"), boxOf("imir", "\x00")))
	f.Fuzz(func(t *testing.T, data []byte) {
		picture, _ := Read(data)
		require.LessOrEqual(t, picture.Orientation, 8)
	})
}
