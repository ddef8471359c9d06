package attachment

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/internal/testenv"
	"troupe/messages"
)

// sample is a real file, and the size at which its list of sources says that it is shown.
type sample struct {
	name, path    string
	width, height int
}

func samples(t *testing.T) []sample {
	dir := testenv.Sample(t, "images")
	rows := regexp.MustCompile(`(?m)^\| (\S+) \|.* (\d+) x (\d+) \|$`).FindAllStringSubmatch(string(readFile(t, dir, "SOURCES.md")), -1)
	files, err := filepath.Glob(filepath.Join(dir, "*-*"))
	require.NoError(t, err)
	require.Len(t, rows, len(files))
	var all []sample
	for _, row := range rows {
		s := sample{name: row[1], path: filepath.Join(dir, row[1])}
		s.width, _ = strconv.Atoi(row[2])
		s.height, _ = strconv.Atoi(row[3])
		// Pixel work has no goroutines to race, and is ten times slower with the detector.
		if !strings.HasPrefix(s.name, "heic") && (!testenv.Race || s.width*s.height < 1e6) {
			all = append(all, s)
		}
	}
	return all
}

// save admits a file that is not a page capture, and reads it back.
func save(t *testing.T, s *Service, name string, file []byte) (messages.Ref, []byte) {
	t.Helper()
	refs, err := s.AdmitEncodedImages(t.Context(), []messages.Upload{imagetest.Upload(name, file)})
	require.NoError(t, err)
	require.Len(t, refs[0], 1)
	stored, err := s.ReadImage(t.Context(), refs[0][0])
	require.NoError(t, err)
	return refs[0][0], stored
}

// premultiplied is how pixels are compared: the colour of an invisible one is no difference.
func premultiplied(m image.Image) *image.RGBA {
	result := image.NewRGBA(m.Bounds())
	draw.Draw(result, result.Rect, m, image.Point{}, draw.Src)
	return result
}

// difference is the mean error, out of 255, of the channel in which it is largest.
func difference(t *testing.T, a, b *image.RGBA) float64 {
	t.Helper()
	require.Equal(t, a.Rect, b.Rect)
	var sums [4]int
	for i := range a.Pix {
		sums[i%4] += int(max(a.Pix[i], b.Pix[i]) - min(a.Pix[i], b.Pix[i]))
	}
	return float64(slices.Max(sums[:])) / float64(len(a.Pix)/4)
}

func TestRealFiles(t *testing.T) {
	all, oracle := samples(t), t.TempDir()
	args := []string{"render", oracle}
	for _, sample := range all {
		args = append(args, sample.path)
	}
	require.NoError(t, sharp(t, args...).Run())

	s, shown := start(t, Config{}), map[string]*image.RGBA{}
	for _, sample := range all {
		t.Run(sample.name, func(t *testing.T) {
			file := readFile(t, sample.path)
			ref, stored := save(t, s, sample.name, file)
			assertFitted(t, sample, ref)
			for _, trace := range []string{"Exif", "eXIf", "GPS", "ns.adobe.com", "ICC_PROFILE", "iCCP", "iTXt", "8BIM", "MPF\x00", "acTL"} {
				assert.False(t, bytes.Contains(stored[:min(len(stored), 4096)], []byte(trace)), trace)
			}
			assert.False(t, bytes.Contains(stored, []byte("Exif\x00\x00")))
			if strings.Contains(sample.name, "clean") {
				assert.Equal(t, file, stored)
			}
			if ref.Width < 1000 {
				_, again := save(t, s, sample.name, stored)
				assert.True(t, bytes.Equal(stored, again), "what was stored is clean")
			}

			shown[sample.name] = premultiplied(pixelsOf(t, stored))
			got := difference(t, shown[sample.name], premultiplied(pixelsOf(t, readFile(t, oracle, sample.name+".png"))))
			t.Logf("differs from sharp by %.2f", got)
			assert.LessOrEqual(t, got, tolerance(sample.name, ref))
		})
	}
	if testenv.Race {
		return
	}
	alike := func(a, b string, limit float64) {
		got := difference(t, shown[a], shown[b])
		t.Logf("%s differs from %s by %.2f", a, b, got)
		assert.LessOrEqual(t, got, limit, "%s and %s", a, b)
	}
	for orientation := 2; orientation <= 8; orientation++ {
		alike(fmt.Sprintf("jpeg-orientation-%d.jpg", orientation), "jpeg-orientation-1.jpg", 3)
	}
	for _, name := range []string{"jpeg-display-p3.jpg", "jpeg-adobe-rgb.jpg", "webp-display-p3.webp", "jpeg-cmyk-swop-profile.jpg"} {
		alike(name, "jpeg-srgb-profile.jpg", 2)
	}
	alike("webp-lossy.webp", "png-srgb-profile.png", 3)
}

func assertFitted(t *testing.T, sample sample, ref messages.Ref) {
	t.Helper()
	scale := min(2000/float64(max(sample.width, sample.height)), 1)
	assert.InDelta(t, scale*float64(sample.width), ref.Width, 0.5)
	assert.InDelta(t, scale*float64(sample.height), ref.Height, 0.5)
	assert.Contains(t, []string{"image/png", "image/jpeg"}, ref.MediaType)
	assert.LessOrEqual(t, ref.Bytes, 3_750_000)
	if scale < 1 {
		assert.Equal(t, &messages.Dimensions{Width: sample.width, Height: sample.height}, ref.OriginalDimensions)
	} else {
		assert.Nil(t, ref.OriginalDimensions)
	}
}

func tolerance(name string, ref messages.Ref) float64 {
	switch {
	case name == "jpeg-cmyk-no-profile.jpg":
		return 20 // sharp assumes a press profile of its own
	case ref.MediaType == "image/jpeg" && ref.Width < 1000:
		return 4 // all detail, which JPEG loses most of
	case ref.MediaType == "image/jpeg":
		return 2.5
	default:
		return 0.75
	}
}

func TestRealFilesCutShort(t *testing.T) {
	s := start(t, Config{})
	for _, sample := range samples(t) {
		file := readFile(t, sample.path)
		lengths := []int{len(file) / 3, len(file) - 1}
		if strings.Contains(sample.name, "mpo") || strings.Contains(sample.name, "phone") {
			lengths = lengths[:1] // these go on after their end marker
		}
		for _, length := range lengths {
			err := s.ValidateImage(t.Context(), File{Data: file[:length]})
			assert.Equal(t, messages.InvalidImage, messages.ReasonOf(err), "%s cut to %d bytes", sample.name, length)
		}
	}
}

func TestHEICIsRefusedByNameWithoutItsDecoder(t *testing.T) {
	files := []File{{Data: imagetest.OnePixel()}, {Data: readFile(t, testenv.Sample(t, "images"), "heic-iphone.heic"), Name: "IMG_0412.HEIC"}}
	_, err := start(t, Config{}).SaveImages(t.Context(), files)
	assertRefusal(t, err, messages.SessionAttachmentInvalid, messages.UnsupportedImageType)
	assert.EqualError(t, err, "image 2 (IMG_0412.HEIC) is HEIC; send PNG, JPEG, WebP, GIF, BMP or TIFF")
}
