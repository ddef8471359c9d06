package normalise

import (
	"context"
	"image"
	"image/draw"
)

// Look says how to show pixels that were decoded elsewhere.
type Look struct {
	// Orientation is EXIF's number, or 0.
	Orientation int
	// Profile is an ICC profile. Without one, Video describes the colours, if it is set.
	Profile []byte
	Video   *Video
	// Lossy allows JPEG for the result.
	Lossy bool
}

// Pixels is [Normalise] for a picture that is already decoded, whose bounds begin at 0, 0.
// It may change the picture.
func Pixels(ctx context.Context, decoded image.Image, look Look) (_ Header, _ []Image, err error) {
	defer recoverAsError(&err)
	c := &container{size: decoded.Bounds().Size(), orientation: orientation(look.Orientation), lossy: look.Lossy}
	if c.pixels() == 0 {
		return Header{}, nil, errNoPixels
	}
	if look.Profile != nil {
		c.profile = func() []byte { return look.Profile }
	}
	if planes, ok := decoded.(*image.YCbCr); ok && look.Video != nil {
		look.Video.makeJPEG(planes)
	}
	p := newPicture(straightAlpha(decoded), c)
	if look.Profile == nil && look.Video != nil {
		p.toSRGB = look.Video.conversion()
	}
	images, err := p.renderViews(ctx)
	return c.header(), images, err
}

// straightAlpha converts the types whose colours are multiplied by their alpha.
func straightAlpha(decoded image.Image) image.Image {
	switch decoded.(type) {
	case *image.RGBA, *image.RGBA64:
		if !decoded.(interface{ Opaque() bool }).Opaque() {
			straight := image.NewNRGBA(decoded.Bounds())
			draw.Draw(straight, straight.Rect, decoded, image.Point{}, draw.Src)
			return straight
		}
	}
	return decoded
}
