package attachment

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"troupe/attachment/imagetest"
	"troupe/internal/store"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/metrics"
)

func TestRefusals(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	good := imagetest.SmallPNG(1)
	damaged := bytes.Clone(good)
	damaged[len(damaged)-30] ^= 0xff
	deep := imagetest.Claim(10000, 10000)
	deep[24], deep[25] = 16, 6 // 16-bit RGBA
	progressive := "\xff\xd8\xff\xc2\x00\x11\x08\x23\x28\x2e\xe0\x03\x01\x22\x00\x02\x11\x00\x03\x11\x00\xff\xd9"

	for _, c := range []struct {
		name, data string
		limits     messages.ImageLimits
		reason     messages.Reason
		says       string
	}{
		{name: "empty", reason: messages.InvalidImageBase64, says: "has no data"},
		{name: "data URL", data: "data:image/png;base64," + encode(good), reason: messages.InvalidImageBase64, says: "is a data URL"},
		{name: "line breaks", data: "QUJD\r\n\r\nQUJD", reason: messages.InvalidImageBase64},
		{name: "URL alphabet", data: "-_-_", reason: messages.InvalidImageBase64},
		{name: "no padding", data: "QQ", reason: messages.InvalidImageBase64},
		{name: "spare bits", data: "QR==", reason: messages.InvalidImageBase64},
		{name: "SVG", data: encode([]byte(`<svg xmlns="http://www.w3.org/2000/svg"/>`)), reason: messages.UnsupportedImageType, says: "is SVG"},
		{name: "PDF", data: encode([]byte("%PDF-1.7\n")), reason: messages.UnsupportedImageType, says: "is PDF"},
		{name: "AVIF", data: encode([]byte("\x00\x00\x00\x18ftypavif\x00\x00\x00\x00avifmif1")), reason: messages.UnsupportedImageType, says: "is AVIF"},
		{name: "text", data: encode([]byte("hello")), reason: messages.UnsupportedImageType, says: "is text"},
		{
			name: "type turned off", data: encode(imagetest.SmallJPEG(1)), limits: messages.ImageLimits{MediaTypes: []string{"image/png"}},
			reason: messages.UnsupportedImageType, says: "is JPEG; send PNG",
		},
		{name: "bytes", data: strings.Repeat("A", 44<<20), reason: messages.ImageTooLarge, says: "has 34,603,008 bytes; send an image of at most 32 MiB"},
		{name: "message bytes", data: encode(good), limits: messages.ImageLimits{MaxMessageBytes: 2*len(good) - 1}, reason: messages.ImagesTooLarge},
		{name: "count", data: encode(good), limits: messages.ImageLimits{MaxImages: 1}, reason: messages.TooManyImages},
		{name: "900 MP", data: encode(imagetest.Claim900MP()), reason: messages.ImageTooManyPixels, says: "128 megapixels"},
		{name: "900 MP and no more", data: encode(imagetest.Claim900MP()[:33]), reason: messages.ImageTooManyPixels},
		{name: "16 bits", data: encode(deep), reason: messages.ImageTooManyPixels, says: "763 MiB"},
		{name: "coefficients", data: encode([]byte(progressive)), reason: messages.ImageTooManyPixels, says: "512 MiB"},
		{name: "side", data: encode(imagetest.Claim(1, 32769)), reason: messages.ImageDimensionTooLarge},
		{name: "cut short", data: encode(good[:len(good)/2]), reason: messages.InvalidImage, says: "cut short"},
		{name: "damaged", data: encode(damaged), reason: messages.InvalidImage},
		{name: "fewer pixels than claimed", data: encode(imagetest.Claim(100, 100)), reason: messages.InvalidImage},
	} {
		t.Run(c.name, func(t *testing.T) {
			objects := newObjects()
			s := start(t, Config{Objects: objects, Limits: c.limits})
			blocks, err := s.AdmitPromptContent(t.Context(), []messages.Part{
				{Type: messages.BlockText, Text: "look"}, imagetest.Upload("", good).Part(), {Type: messages.BlockImage, Data: c.data},
			})
			refusal := assertRefusal(t, err, messages.SessionAttachmentInvalid, c.reason)
			assert.Equal(t, new(1), refusal.Index)
			assert.Contains(t, refusal.Message, c.says)
			assert.Empty(t, blocks)
			assert.Empty(t, objects.written(), "every member is validated before any is written")
			assert.EqualValues(t, 1, testutil.ToFloat64(s.config.Metrics.Admissions.WithLabelValues(string(c.reason))))
		})
	}
}

func TestLimitsAreInclusive(t *testing.T) {
	file := File{Data: imagetest.SmallPNG(1)}
	s := start(t, Config{Limits: messages.ImageLimits{
		MaxImages: 2, MaxImageBytes: len(file.Data), MaxMessageBytes: 2 * len(file.Data), MaxPixels: 64 * 64, MaxDimension: 64,
	}})
	upload := imagetest.Upload("", file.Data)
	_, err := s.AdmitEncodedImages(t.Context(), []messages.Upload{upload, upload})
	require.NoError(t, err)
}

func TestConfig(t *testing.T) {
	assert.Equal(t, messages.ImageLimits{
		MediaTypes: []string{"image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp", "image/tiff"},
		MaxImages:  20, MaxImageBytes: 32 << 20, MaxMessageBytes: 200 << 20, MaxPixels: 128e6, MaxDimension: 32768,
	}, start(t, Config{}).Limits())

	for says, config := range map[string]Config{
		"CollectAfter": {CollectAfter: -1},
		"negative":     {Limits: messages.ImageLimits{MaxImages: -1}},
		"image/heic":   {Limits: messages.ImageLimits{MediaTypes: []string{"image/heic"}}},
	} {
		config.Objects, config.Metrics = newObjects(), metrics.New()
		_, err := New(nil, config)
		assert.ErrorContains(t, err, says)
	}
}

// Long texts reach the decoder's vector code, and short ones its tail.
func TestOnlyCanonicalBase64IsTaken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := base64.StdEncoding.EncodeToString(rapid.SliceOfN(rapid.Byte(), rapid.IntRange(1, 150).Draw(t, "least"), 200).Draw(t, "file"))
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		cut := rapid.IntRange(0, min(4, len(text)-at)).Draw(t, "cut")
		text = text[:at] + rapid.StringMatching(`[AB/=\-_ \r\n\x00é]{0,4}`).Draw(t, "inserted") + text[at+cut:]

		want, err := base64.StdEncoding.DecodeString(text)
		canonical := err == nil && text != "" && base64.StdEncoding.EncodeToString(want) == text
		err = newMember(0, File{base64: &text}).open(func(got []byte) error {
			require.Equal(t, want, got)
			return nil
		})
		require.Equal(t, canonical, err == nil, "%q", text)
	})
}

func TestOnlyTheAlphabetIsTaken(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	for b := range 256 {
		text := alphabet[:7] + string([]byte{byte(b)}) + alphabet[8:] + alphabet
		assert.Equal(t, strings.IndexByte(alphabet, byte(b)) >= 0, decodeCanonical(make([]byte, 96), text), "%#x", b)
	}
}

func TestNames(t *testing.T) {
	for path, want := range map[string]string{
		"/home/ana/café.png":     "café.png",
		`C:\Users\ana\scan.jpg`:  "scan.jpg",
		"a\x1b[2J\n\u202eb.png":  "a[2Jb.png",
		"photos/..":              "",
		"photos/":                "",
		strings.Repeat("é", 200): strings.Repeat("é", 127),
	} {
		assert.Equal(t, want, cleanName(path))
	}
}

func TestPartsKeepTheirOrder(t *testing.T) {
	objects := newObjects()
	s := start(t, Config{Objects: objects})
	jpeg, pixel := imagetest.SmallJPEG(1), imagetest.OnePixel()
	mislabelled := imagetest.Upload("dir/a.png", jpeg)
	mislabelled.MediaType = "image/png"
	blocks, err := s.AdmitPromptContent(t.Context(), []messages.Part{
		mislabelled.Part(), {Type: messages.BlockText, Text: " "},
		imagetest.Upload("page.png", imagetest.PNG(imagetest.Page(100, 2100))).Part(),
		{Type: messages.BlockText, Text: "and"}, imagetest.Upload("", pixel).Part(),
	})
	require.NoError(t, err)
	require.Len(t, blocks, 6)
	assert.Equal(t, messages.Image(messages.Ref{
		AttachmentID: messages.AttachmentID(jpeg), MediaType: "image/jpeg", Bytes: len(jpeg), Width: 64, Height: 64, Name: "a.png",
	}), blocks[0])
	assert.Equal(t, messages.Text(" "), blocks[1])
	for _, slice := range blocks[2:4] {
		assert.Equal(t, "page.png", slice.Attachment.Name)
		assert.Equal(t, &messages.Dimensions{Width: 100, Height: 2100}, slice.Attachment.OriginalDimensions)
	}
	assert.Equal(t, messages.Text("and"), blocks[4])
	assert.Equal(t, messages.AttachmentID(pixel), blocks[5].Attachment.AttachmentID)

	var ids []string
	for _, ref := range messages.ImagesOf(blocks) {
		ids = append(ids, ref.AttachmentID)
	}
	assert.Equal(t, ids, objects.written())
	assert.EqualValues(t, 1, testutil.ToFloat64(s.config.Metrics.Admissions.WithLabelValues("ok")))

	_, err = s.AdmitPromptContent(t.Context(), []messages.Part{{Type: messages.BlockToolCall}})
	assert.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
}

func TestValidateWritesNothing(t *testing.T) {
	objects := newObjects()
	s := start(t, Config{Objects: objects})
	require.NoError(t, s.ValidateImage(t.Context(), File{Data: imagetest.OnePixel()}))
	assertRefusal(t, s.ValidateImage(t.Context(), File{}), messages.SessionAttachmentInvalid, messages.InvalidImage)
	assert.Empty(t, objects.written())
}

func TestTheFirstFaultIsReported(t *testing.T) {
	s := start(t, Config{})
	s.pool = newPool(16)
	files := smallFiles(20)
	for i := 7; i < len(files); i++ {
		files[i].Data = imagetest.Claim(100, 100)
	}
	_, err := s.SaveImages(t.Context(), files)
	assert.Equal(t, new(7), assertRefusal(t, err, messages.SessionAttachmentInvalid, messages.InvalidImage).Index)
}

func TestSlicesAreCounted(t *testing.T) {
	files := slices.Repeat([]File{{Data: imagetest.Claim(10, 32768)}}, 6) // 18 slices each
	_, err := start(t, Config{}).SaveImages(t.Context(), files)
	assert.Equal(t, new(5), assertRefusal(t, err, messages.SessionAttachmentInvalid, messages.TooManyImages).Index)
}

func TestPageCaptureKeepsEveryPixel(t *testing.T) {
	width := 1280
	if testenv.Race {
		width = 64
	}
	s, page := start(t, Config{}), imagetest.Page(width, 16000)
	refs, err := s.SaveImage(t.Context(), File{Data: imagetest.PNG(page)})
	require.NoError(t, err)
	require.Len(t, refs, 9)
	for i, ref := range refs {
		data, err := s.ReadImage(t.Context(), ref)
		require.NoError(t, err)
		top := min(i*(ref.Height-100), 16000-ref.Height)
		want := page.Pix[top*page.Stride:][:ref.Height*page.Stride]
		assert.True(t, bytes.Equal(want, pixelsOf(t, data).(*image.RGBA).Pix), "slice %d", i)
	}
}

func TestAFailedWriteReturnsNoReference(t *testing.T) {
	const members = 5
	for cause, code := range map[error]messages.Code{
		errors.New("the disk is on fire"):               messages.HostUnavailable,
		fmt.Errorf("put: %w", store.ErrFull):            messages.HostStorageFull,
		fmt.Errorf("sql: %w", context.DeadlineExceeded): messages.HostUnavailable,
	} {
		for failing := range members {
			objects := newObjects()
			objects.before = func(_ context.Context, method string) error {
				if method == "PutObject" && len(objects.written()) == failing {
					return cause
				}
				return nil
			}
			refs, err := start(t, Config{Objects: objects}).SaveImages(t.Context(), smallFiles(members))
			assertRefusal(t, err, code, messages.AttachmentWriteFailed)
			assert.Empty(t, refs)
			assert.Len(t, objects.written(), failing)
		}
	}
}

// stuck returns a store in which calls of a method last until their context ends.
func stuck(method string) *objects {
	objects := newObjects()
	objects.before = func(ctx context.Context, called string) error {
		if called == method {
			<-ctx.Done()
			return errors.New("interrupted")
		}
		return nil
	}
	return objects
}

// saving starts to save an image, and returns once that can get no further.
func saving(ctx context.Context, s *Service) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.SaveImages(ctx, smallFiles(1))
		done <- err
	}()
	synctest.Wait()
	return done
}

func TestACallerThatLeavesGetsItsOwnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, Config{Objects: stuck("PutObject")})
		ctx, cancel := context.WithCancel(t.Context())
		var calls []<-chan error
		for range maxWriters + 1 {
			calls = append(calls, saving(ctx, s))
		}
		cancel()
		for _, done := range append(calls, saving(ctx, s)) {
			assert.Equal(t, context.Canceled, <-done)
		}
	})
}

func TestCloseEndsAdmissions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, Config{Objects: stuck("PutObject")})
		done := saving(t.Context(), s)
		s.Close()
		assertRefusal(t, <-done, messages.HostUnavailable, messages.AttachmentWriteFailed)
		assertRefusal(t, <-saving(t.Context(), s), messages.HostUnavailable, messages.AttachmentWriteFailed)
	})
}
