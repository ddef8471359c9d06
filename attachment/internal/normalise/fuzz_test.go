package normalise

import (
	"bytes"
	"image"
	"image/color"
	"testing"

	"github.com/kovidgoyal/imaging/prism/meta/icc"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
)

func refused(t *testing.T, err error) bool {
	if err != nil {
		require.NotContains(t, err.Error(), "the decoder failed", "a panic is survived, but is a bug")
	}
	return err != nil
}

// FuzzNormalise reaches every parser of this package: the four containers, EXIF,
// and, through a JPEG's uncompressed segment, the bounds on a profile.
func FuzzNormalise(f *testing.F) {
	png, jpeg := imagetest.PNG(imagetest.Noise(3, 2, 1)), imagetest.JPEG(imagetest.Noise(9, 3, 1))
	for _, seed := range [][]byte{
		png, jpeg, losslessWebP, lossyWebP, animatedWebP(), animatedGIF(f),
		imagetest.PNG(image.NewGray16(image.Rect(0, 0, 1, 2001))),
		imagetest.PNG(image.NewPaletted(image.Rect(0, 0, 2001, 1), color.Palette{color.Transparent})),
		withChunk(png, "eXIf", exif(5)),
		withProfile(png, linearGrey),
		withSegment(jpeg, markerAPP1, append([]byte(exifPrefix), exif(7)...)),
	} {
		f.Add(seed)
	}
	for _, profile := range [][]byte{linearGrey, linearTable(), icc.Srgb_xyz_profile_data} {
		f.Add(withSegment(jpeg, markerAPP2, append([]byte("ICC_PROFILE\x00\x01\x01"), profile...)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		h, err := Inspect(file)
		if refused(t, err) || h.Width*h.Height > 1<<16 {
			return
		}
		// The decoder finds the picture that was judged, and no larger one.
		var stripped bytes.Buffer
		_, c, _ := parse(file, &stripped)
		if config, _, err := image.DecodeConfig(&stripped); err == nil {
			require.LessOrEqual(t, config.Width*config.Height, int(c.pixels()))
		}

		images, err := Normalise(t.Context(), file)
		if refused(t, err) {
			return
		}
		require.Len(t, images, h.Slices())
		for _, result := range images {
			decode(t, result)
			again, _ := one(t, result.Data)
			require.Equal(t, result, again, "a result is clean")
		}
	})
}
