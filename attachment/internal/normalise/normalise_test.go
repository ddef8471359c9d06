package normalise

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/draw"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/kovidgoyal/imaging/prism/meta/icc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/attachment/imagetest"
	"troupe/internal/testenv"
)

func TestMetadataGoesWithoutChangingPixels(t *testing.T) {
	png, jpeg, secret := imagetest.SmallPNG(1), imagetest.SmallJPEG(1), []byte("GPS 48.85 N, 2.35 E")
	for name, c := range map[string]struct{ file, want []byte }{
		"PNG text":       {withChunk(png, "tEXt", append([]byte("Comment\x00"), secret...)), png},
		"PNG EXIF":       {withChunk(png, "eXIf", append(exif(1), secret...)), png},
		"PNG long hint":  {withChunk(png, "pHYs", secret), png},
		"PNG trailer":    {slices.Concat(png, secret), png},
		"PNG sRGB":       {withProfile(png, icc.Srgb_xyz_profile_data), png},
		"JPEG comment":   {withSegment(jpeg, markerCOM, secret), jpeg},
		"JPEG EXIF":      {withSegment(jpeg, markerAPP1, slices.Concat([]byte(exifPrefix), exif(1), secret)), jpeg},
		"JPEG thumbnail": {withSegment(jpeg, markerAPP0, append([]byte("JFIF\x00"), secret...)), jpeg},
		"JPEG trailer":   {slices.Concat(jpeg, jpeg, secret), jpeg},
	} {
		got, _ := one(t, c.file)
		assert.Equal(t, c.want, got.Data, name)
	}
}

// stored says where the pixel shown at (x, y) lies in a file of the given size.
func stored(o orientation, x, y int, size image.Point) (int, int) {
	right, bottom := size.X-1, size.Y-1
	p := [...]image.Point{1: {x, y}, {right - x, y}, {right - x, bottom - y}, {x, bottom - y}, {y, x}, {y, bottom - x}, {right - y, bottom - x}, {right - y, x}}[o]
	return p.X, p.Y
}

func TestOrientationMovesEachPixelExactly(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {7, 70}, {131, 67}, {3, 2100}, {2100, 3}} {
		source := imagetest.Noise(size.X, size.Y, 1)
		for o := orientation(1); o <= 8; o++ {
			shown := o.shown(size)
			if shown.X > MaxSide {
				continue
			}
			images, err := Normalise(t.Context(), withChunk(imagetest.PNG(source), "eXIf", exif(o)))
			require.NoError(t, err)
			for i, v := range (Header{Width: shown.X, Height: shown.Y}).views() {
				want := image.NewNRGBA(image.Rectangle{Max: v.window.Size()})
				for n := range len(want.Pix) / 4 {
					x, y := n%shown.X, n/shown.X
					want.SetNRGBA(x, y, source.NRGBAAt(stored(o, x, v.window.Min.Y+y, size)))
				}
				assert.True(t, bytes.Equal(want.Pix, decode(t, images[i]).(*image.NRGBA).Pix), "%v, orientation %d, slice %d", size, o, i)
			}
		}
	}
}

func TestViewsCoverThePicture(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := Header{Width: rapid.IntRange(1, 32768).Draw(t, "width"), Height: rapid.IntRange(1, 32768).Draw(t, "height")}
		views, bottom := h.views(), sliceOverlap
		for _, v := range views {
			require.LessOrEqual(t, v.window.Min.Y, bottom-sliceOverlap)
			require.Equal(t, v.whole.X, v.window.Dx())
			require.LessOrEqual(t, max(v.window.Dx(), v.window.Dy()), MaxSide)
			require.False(t, v.smaller().window.Empty())
			bottom = v.window.Max.Y
		}
		require.Equal(t, views[0].whole.Y, bottom)
		if h.Height > MaxSide && h.Height > 3*h.Width {
			require.Equal(t, min(h.Width, MaxSide), views[0].whole.X)
		} else {
			require.Len(t, views, 1)
		}
	})
}

func TestMixingInLanesIsPlainArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, limit := rapid.IntRange(1, 40).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "rows")
		samples := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom([]byte{0, 0xff}), rapid.Byte()), width*limit, width*limit).Draw(t, "samples")
		count := rapid.IntRange(1, 4*limit).Draw(t, "count")
		for _, tap := range newAxis(0, float64(limit)/float64(count), count, limit) {
			got, want := make([]byte, width), make([]byte, width)
			mixRow(got, samples[tap.start*width:], width, tap.weights)
			for x := range want {
				sum, total := half, 0
				for i, weight := range tap.weights {
					sum, total = sum+int(weight)*int(samples[(tap.start+i)*width+x]), total+int(weight)
				}
				require.Equal(t, 1<<weightBits, total)
				want[x] = byte(min(max(sum>>weightBits, 0), 0xff))
			}
			require.Equal(t, want, got)
		}
	})
}

func TestInvisibleColourDoesNotBleed(t *testing.T) {
	source := image.NewNRGBA(image.Rect(0, 0, 3000, 3))
	for n := range len(source.Pix) / 4 {
		source.SetNRGBA(n%3000, n/3000, [...]color.NRGBA{red, {G: 0xff}}[n%2])
	}
	_, got := one(t, imagetest.PNG(source))
	for x := range MaxSide {
		pixel := at(got, x, 0)
		require.Equal(t, color.NRGBA{R: 0xff, A: pixel.A}, pixel)
	}
}

func TestAFirstFrameKeepsItsPlaceOnTheCanvas(t *testing.T) {
	want := image.NewNRGBA(image.Rect(0, 0, 10, 10))
	draw.Draw(want, image.Rect(2, 4, 6, 8), image.NewUniform(red), image.Point{}, draw.Src)
	for _, file := range [][]byte{animatedGIF(t), animatedWebP()} {
		_, got := one(t, file)
		assert.Equal(t, want, got)
	}
}

func TestEveryPrefixIsRefused(t *testing.T) {
	for _, file := range [][]byte{imagetest.SmallPNG(1), imagetest.SmallJPEG(1), animatedGIF(t), animatedWebP(), lossyWebP} {
		for length := range file {
			_, err := Inspect(file[:length])
			require.Error(t, err, "%d bytes of %.4q", length, file)
		}
	}
}

func TestScansAreCounted(t *testing.T) {
	file := imagetest.SmallJPEG(1)
	scan := bytes.Index(file, []byte{0xff, markerSOS})
	_, err := Inspect(slices.Concat(file[:scan], bytes.Repeat(file[scan:len(file)-2], maxScans), file[scan:]))
	assert.ErrorContains(t, err, "too many scans")
}

// allocated returns how many bytes a function allocates.
func allocated(run func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestProfiles(t *testing.T) {
	grey := image.NewGray(image.Rect(0, 0, 1, 1))
	grey.Pix[0] = 128
	hugeCurve := "curv\x00\x00\x00\x00\x7f\xff\xff\xff"
	modular := "mAB \x00\x00\x00\x00\x03\x03\x00\x00"
	offsets := func(curves, table byte) string { return string([]byte{3: curves, 15: table, 19: 0}) }
	for name, c := range map[string]struct {
		profile []byte
		want    byte
	}{
		"grey":            {linearGrey, 188},
		"table":           {linearTable(), 188},
		"damaged":         {linearGrey[:140], 128},
		"many tags":       {slices.Concat(linearGrey[:128], []byte{0x10}, linearGrey[129:]), 128},
		"long tag":        {slices.Concat(linearGrey[:140], []byte{0x70}, linearGrey[141:]), 128},
		"long curve":      {profileOf("GRAY", "kTRC", hugeCurve), 128},
		"long inner one":  {profileOf("RGB ", "A2B0", modular+offsets(32, 0)+hugeCurve), 128},
		"table of 0 bits": {profileOf("RGB ", "A2B0", modular+offsets(0, 32)+string([]byte{255, 255, 255, 19: 0})), 128},
	} {
		file := withProfile(imagetest.PNG(grey), c.profile)
		var got image.Image
		assert.Less(t, allocated(func() { _, got = one(t, file) }), int64(8<<20), name)
		assert.Equal(t, color.NRGBA{c.want, c.want, c.want, 0xff}, at(got, 0, 0), name)
	}
}

func TestLargePicturesFitTheirLimitsAndEstimates(t *testing.T) {
	if testenv.Race {
		t.Skip("pixel work has no goroutines to race, and the detector makes it slow")
	}
	opaque := func(m *image.NRGBA) image.Image {
		for i := 3; i < len(m.Pix); i += 4 {
			m.Pix[i] = 0xff
		}
		return m
	}
	for name, c := range map[string]struct {
		file      []byte
		mediaType string
		width     int
	}{
		"opaque noise gives up PNG":   {imagetest.PNG(opaque(imagetest.Noise(2000, 1000, 1))), typeJPEG, 2000},
		"translucent noise gets less": {imagetest.PNG(imagetest.Noise(1100, 1000, 1)), typePNG, 880},
		"16 bits":                     {imagetest.PNG(image.NewNRGBA64(image.Rect(0, 0, 2500, 1000))), typePNG, 2000},
		"photo":                       {imagetest.Photo(3000, 1500), typeJPEG, 2000},
		"panorama":                    {imagetest.PNG(image.NewGray(image.Rect(0, 0, 32768, 2))), typePNG, 2000},
		"page":                        {imagetest.PNG(imagetest.Page(600, 8000)), typePNG, 600},
	} {
		h, err := Inspect(c.file)
		require.NoError(t, err)
		var images []Image
		used := allocated(func() { images, err = Normalise(t.Context(), c.file) })
		require.NoError(t, err)
		t.Logf("%s: %d of %d MiB", name, used>>20, h.Memory(len(c.file))>>20)
		assert.LessOrEqual(t, used, h.Memory(len(c.file)), name)
		assert.Len(t, images, h.Slices(), name)
		assert.Equal(t, c.mediaType, images[0].MediaType, name)
		assert.Equal(t, c.width, decode(t, images[0]).Bounds().Dx(), name)
	}
}

// withDecoder replaces the PNG decoder for one test.
func withDecoder(t *testing.T, decode func(io.Reader) (image.Image, error)) {
	original := formats[0].decode
	t.Cleanup(func() { formats[0].decode = original })
	formats[0].decode = decode
}

func TestADecodersPanicIsAnError(t *testing.T) {
	withDecoder(t, func(io.Reader) (image.Image, error) { panic("index out of range") })
	_, err := Normalise(t.Context(), imagetest.OnePixel())
	assert.ErrorContains(t, err, "index out of range")
}

func TestWorkStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	withDecoder(t, func(r io.Reader) (image.Image, error) {
		cancel()
		_, err := r.Read(make([]byte, 1))
		assert.ErrorIs(t, err, context.Canceled, "a decoder is stopped")
		return image.NewGray(image.Rect(0, 0, 3000, 1)), nil
	})
	_, err := Normalise(ctx, imagetest.Claim(3000, 1))
	assert.ErrorIs(t, err, context.Canceled, "and so is what follows it")
}
