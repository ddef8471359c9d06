package attachment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

const (
	defaultMaxImages       = 20
	defaultMaxImageBytes   = 32 << 20
	defaultMaxMessageBytes = 200 << 20
	defaultMaxPixels       = 128_000_000
	defaultMaxDimension    = 32768

	// maxDecodedBytes bounds what a decoder holds for one image.
	maxDecodedBytes = 512 << 20
	// maxSlices bounds what page captures may make of one message. It is as many
	// images as a request carries, so no slice is lost on the way to the model.
	maxSlices = 100
)

// policy is the limits, with defaults filled in. None of its checks decodes an image.
type policy messages.ImageLimits

func newPolicy(limits messages.ImageLimits) (policy, error) {
	p := policy{
		MediaTypes:      slices.Clone(limits.MediaTypes),
		MaxImages:       cmp.Or(limits.MaxImages, defaultMaxImages),
		MaxImageBytes:   cmp.Or(limits.MaxImageBytes, defaultMaxImageBytes),
		MaxMessageBytes: cmp.Or(limits.MaxMessageBytes, defaultMaxMessageBytes),
		MaxPixels:       cmp.Or(limits.MaxPixels, defaultMaxPixels),
		MaxDimension:    cmp.Or(limits.MaxDimension, defaultMaxDimension),
	}
	if min(p.MaxImages, p.MaxImageBytes, p.MaxMessageBytes, p.MaxPixels, p.MaxDimension) < 0 {
		return policy{}, errors.New("an image limit must not be negative")
	}
	var known []string
	for _, kind := range normalise.Kinds() {
		known = append(known, kind.MediaType)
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

// checkSizes checks the number and lengths of a message's images.
func (p policy) checkSizes(batch []member) error {
	if len(batch) > p.MaxImages {
		return refuseAt(p.MaxImages, messages.TooManyImages,
			"the message has %d images; send at most %d in one message", len(batch), p.MaxImages)
	}
	total := 0
	for _, m := range batch {
		if m.size > p.MaxImageBytes {
			return m.refuse(messages.ImageTooLarge,
				"has %s bytes; send an image of at most %s", humanize.Comma(int64(m.size)), size(p.MaxImageBytes))
		}
		if total += m.size; total > p.MaxMessageBytes {
			return m.refuse(messages.ImagesTooLarge,
				"takes the message's images past %s; send them in several messages", size(p.MaxMessageBytes))
		}
	}
	return nil
}

// checkFile checks an image's type and header.
func (p policy) checkFile(m member, data []byte) (normalise.Header, error) {
	if len(data) == 0 {
		return normalise.Header{}, m.refuse(messages.InvalidImage, "is empty; send the file again")
	}
	if kind := normalise.Sniff(data); !slices.Contains(p.MediaTypes, kind.MediaType) {
		return normalise.Header{}, m.refuse(messages.UnsupportedImageType, "is %s; send %s", kind.Name, p.formats())
	}
	// A size that is too large is the fault to report, even if the file ends there.
	h, err := normalise.Inspect(data)
	switch {
	case max(h.Width, h.Height) > p.MaxDimension:
		return h, m.refuse(messages.ImageDimensionTooLarge,
			"is %d×%d pixels; scale it down to at most %d a side", h.Width, h.Height, p.MaxDimension)
	case int64(h.Width)*int64(h.Height) > int64(p.MaxPixels):
		return h, m.refuse(messages.ImageTooManyPixels,
			"is %d×%d pixels; scale it down to at most %g megapixels", h.Width, h.Height, float64(p.MaxPixels)/1e6)
	case h.DecodedBytes > maxDecodedBytes:
		return h, m.refuse(messages.ImageTooManyPixels,
			"takes %s to decode, and the limit is %s; scale it down", size(h.DecodedBytes), size(maxDecodedBytes))
	case err != nil:
		return h, m.damaged(err)
	}
	return h, nil
}

// checkSlices checks the number of images that a message has once page captures are sliced.
func (p policy) checkSlices(batch []member) error {
	total, limit := 0, max(maxSlices, p.MaxImages)
	for _, m := range batch {
		if total += m.header.Slices(); total > limit {
			return m.refuse(messages.TooManyImages,
				"takes the message past %d images, counting each slice of a page capture; send them in several messages", limit)
		}
	}
	return nil
}

// formats lists the accepted formats for a person: "PNG, JPEG, WebP or GIF".
func (p policy) formats() string {
	var names []string
	for _, kind := range normalise.Kinds() {
		if slices.Contains(p.MediaTypes, kind.MediaType) {
			names = append(names, kind.Name)
		}
	}
	return english.WordSeries(names, "or")
}

func size[N int | int64](bytes N) string { return humanize.IBytes(uint64(bytes)) }
