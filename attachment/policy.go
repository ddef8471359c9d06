package attachment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/normalise"
	"troupe/internal/store"
	"troupe/messages"
)

// MaxFileBytes is the most that a limit can allow a file, since the store takes no larger
// object. It bounds a file's text too.
const MaxFileBytes = store.MaxValue

const (
	defaultMaxImages       = 20
	defaultMaxImageBytes   = 32 << 20
	defaultMaxMessageBytes = 200 << 20
	defaultMaxPixels       = 128_000_000
	defaultMaxDimension    = 32768

	defaultMaxFiles         = 20
	defaultMaxDecodeSeconds = 120
	// maxPictureBytes bounds the pictures of one file's pages.
	maxPictureBytes = 64 << 20
	// maxDerivedBytes bounds what is made of one message's files, all of which is held until it is written.
	maxDerivedBytes = 128 << 20

	// maxDecodedBytes bounds what a decoder holds for one image.
	maxDecodedBytes = 512 << 20
	// maxSlices bounds what page captures may make of one message. It is as many
	// images as a request carries, so no slice is lost on the way to the model.
	maxSlices = 100
)

// policy is the limits, with defaults filled in. None of its checks decodes an image.
type policy struct {
	messages.ImageLimits
	files messages.FileLimits
}

func newPolicy(images messages.ImageLimits, files messages.FileLimits) (policy, error) {
	p := policy{
		messages.ImageLimits{
			MediaTypes:      slices.Clone(images.MediaTypes),
			MaxImages:       cmp.Or(images.MaxImages, defaultMaxImages),
			MaxImageBytes:   cmp.Or(images.MaxImageBytes, defaultMaxImageBytes),
			MaxMessageBytes: cmp.Or(images.MaxMessageBytes, defaultMaxMessageBytes),
			MaxPixels:       cmp.Or(images.MaxPixels, defaultMaxPixels),
			MaxDimension:    cmp.Or(images.MaxDimension, defaultMaxDimension),
		},
		messages.FileLimits{
			MediaTypes:       documentTypes(),
			MaxFiles:         cmp.Or(files.MaxFiles, defaultMaxFiles),
			MaxFileBytes:     cmp.Or(files.MaxFileBytes, MaxFileBytes),
			MaxDecodeSeconds: cmp.Or(files.MaxDecodeSeconds, defaultMaxDecodeSeconds),
		},
	}
	switch {
	case min(p.MaxImages, p.MaxImageBytes, p.MaxMessageBytes, p.MaxPixels, p.MaxDimension) < 0:
		return policy{}, errors.New("an image limit must not be negative")
	case min(p.files.MaxFiles, p.files.MaxFileBytes, p.files.MaxDecodeSeconds) < 0:
		return policy{}, errors.New("a file limit must not be negative")
	case p.files.MaxFileBytes > MaxFileBytes:
		return policy{}, fmt.Errorf("the limit on a file's size must be at most %s", size(MaxFileBytes))
	}
	var known []string
	for _, f := range imageFormats() {
		known = append(known, f.MediaType)
	}
	if len(p.MediaTypes) == 0 {
		p.MediaTypes = known
	}
	for _, mediaType := range p.MediaTypes {
		if !slices.Contains(known, mediaType) {
			return policy{}, fmt.Errorf("the media type %q is not one of %s", mediaType, strings.Join(known, ", "))
		}
	}
	return p, nil
}

// checkSizes checks the number and lengths of a message's images and files.
func (p policy) checkSizes(batch []member) error {
	files := slices.DeleteFunc(slices.Clone(batch), func(m member) bool { return !m.isFile })
	images := slices.DeleteFunc(slices.Clone(batch), func(m member) bool { return m.isFile })
	if len(images) > p.MaxImages {
		return refuseAt(images[p.MaxImages].index, messages.TooManyImages,
			"the message has %d images; send at most %d in one message", len(images), p.MaxImages)
	}
	if len(files) > p.files.MaxFiles {
		return refuseAt(files[p.files.MaxFiles].index, messages.TooManyFiles,
			"the message has %d files; send at most %d in one message", len(files), p.files.MaxFiles)
	}
	total := 0
	for _, m := range batch {
		total += m.size
		switch bytes := humanize.Comma(int64(m.size)); {
		case m.isFile && m.size > p.files.MaxFileBytes:
			return m.refuse(messages.FileTooLarge, "has %s bytes; send it in parts of at most %s", bytes, size(p.files.MaxFileBytes))
		case !m.isFile && m.size > p.MaxImageBytes:
			return m.refuse(messages.ImageTooLarge, "has %s bytes; send an image of at most %s", bytes, size(p.MaxImageBytes))
		case total > p.MaxMessageBytes:
			return m.refuse(m.either(messages.ImagesTooLarge, messages.FileTooLarge),
				"takes the message's attachments past %s; send them in several messages", size(p.MaxMessageBytes))
		}
	}
	return nil
}

// screen learns a member's format, and checks what can be checked without decoding it.
func (p policy) screen(m *member, data []byte) (err error) {
	if len(data) == 0 {
		return m.refuse(m.invalid(), "is empty; send the file again")
	}
	m.format = sniff(data, m.isFile, m.mediaType)
	m.isFile = m.isFile && !m.format.isImage
	switch {
	case m.isFile:
		return m.checkReadable(data)
	case !slices.Contains(p.MediaTypes, m.format.MediaType):
		return m.refuse(messages.UnsupportedImageType, "is %s; %s", m.format.Name, p.cure(m.format))
	case m.format.decoder != "":
		return nil
	}
	// A size that is too large is the fault to report, even if the file ends there.
	m.header, err = normalise.Inspect(data)
	switch tooLarge := p.request(nil).CheckSize(m.header.Width, m.header.Height); {
	case tooLarge != nil:
		return p.explain(*m, tooLarge)
	case m.header.DecodedBytes > maxDecodedBytes:
		return m.refuse(messages.ImageTooManyPixels,
			"takes %s to decode, and the limit is %s; scale it down", size(m.header.DecodedBytes), size(maxDecodedBytes))
	case err != nil:
		return m.damaged(err)
	}
	return nil
}

func (p policy) maxSlices() int { return max(maxSlices, p.MaxImages) }

// checkSlices checks the number of images that a message has, given what each member becomes.
func (p policy) checkSlices(batch []member, images func(member) int) error {
	total := 0
	for _, m := range batch {
		if !m.isFile {
			total += images(m)
		}
		if total > p.maxSlices() {
			return m.refuse(messages.TooManyImages,
				"takes the message past %d images, counting each slice of a page capture; send them in several messages", p.maxSlices())
		}
	}
	return nil
}

// cure says what to send in place of an image that is not accepted.
func (p policy) cure(sent format) string {
	var names []string
	for _, f := range imageFormats() {
		if slices.Contains(p.MediaTypes, f.MediaType) {
			names = append(names, f.Name)
		}
	}
	cure := "send " + english.WordSeries(names, "or")
	if !sent.isImage && decode.Has(sent.decoder) {
		cure += ", or send it as a file"
	}
	return cure
}

func size[N int | int64](bytes N) string { return humanize.IBytes(uint64(bytes)) }
