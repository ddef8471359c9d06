package normalise

import (
	"image"
	"image/color"
	"image/draw"
)

// model says what a picture's colour channels mean. Alpha, if any, follows them.
type model int

const (
	modelGrey model = iota
	modelRGB
	modelYCbCr
	modelCMYK
)

func (m model) channels() int {
	switch m {
	case modelGrey:
		return 1
	case modelCMYK:
		return 4
	default:
		return 3
	}
}

// picture is a decoded image, to be read one channel at a time.
type picture struct {
	*container
	model       model
	translucent bool
	channels    []channel
	// toSRGB is nil if the colours need no conversion.
	toSRGB conversion
}

// channel is where one channel's 8-bit samples lie in a decoder's pixels.
type channel struct {
	pix          []byte
	stride, step int
	// span is how many pixels share a sample, across and down.
	span image.Point
	// palette, if set, gives the sample for each byte of pix.
	palette *[256]byte
}

func newPicture(decoded image.Image, c *container) *picture {
	if c.partial() {
		canvas := image.NewNRGBA(image.Rectangle{Max: c.size})
		draw.Draw(canvas, c.frame, decoded, decoded.Bounds().Min, draw.Src)
		decoded = canvas
	}
	p := &picture{container: c, translucent: !decoded.(interface{ Opaque() bool }).Opaque()}
	p.model, p.channels = channelsOf(decoded)
	if !p.translucent {
		p.channels = p.channels[:p.model.channels()]
	}
	if c.profile != nil {
		p.toSRGB = profileConversion(c.profile(), p.model)
	}
	if p.toSRGB == nil && p.model == modelCMYK {
		p.toSRGB = plainCMYK
	}
	return p
}

// fitAsStored reports whether the pixels need no change.
func (p *picture) fitAsStored() bool {
	return p.toSRGB == nil && p.orientation.upright() && !p.over8Bits && max(p.size.X, p.size.Y) <= MaxSide
}

// channelsOf knows every type that the decoders return. The premultiplied types
// must be opaque. Of 16 bits it takes the upper 8.
func channelsOf(decoded image.Image) (model, []channel) {
	switch m := decoded.(type) {
	case *image.Gray:
		return modelGrey, interleaved(m.Pix, m.Stride, 1, 1)
	case *image.Gray16:
		return modelGrey, interleaved(m.Pix, m.Stride, 1, 2)
	case *image.RGBA:
		return modelRGB, interleaved(m.Pix, m.Stride, 4, 1)
	case *image.NRGBA:
		return modelRGB, interleaved(m.Pix, m.Stride, 4, 1)
	case *image.RGBA64:
		return modelRGB, interleaved(m.Pix, m.Stride, 4, 2)
	case *image.NRGBA64:
		return modelRGB, interleaved(m.Pix, m.Stride, 4, 2)
	case *image.CMYK:
		return modelCMYK, interleaved(m.Pix, m.Stride, 4, 1)
	case *image.YCbCr:
		return modelYCbCr, planar(m)
	case *image.NYCbCrA:
		return modelYCbCr, append(planar(&m.YCbCr), interleaved(m.A, m.AStride, 1, 1)...)
	default:
		return modelRGB, paletted(decoded.(*image.Paletted))
	}
}

var everyPixel = image.Pt(1, 1)

func interleaved(pix []byte, stride, count, sampleBytes int) []channel {
	channels := make([]channel, count)
	for i := range channels {
		channels[i] = channel{pix: pix[i*sampleBytes:], stride: stride, step: count * sampleBytes, span: everyPixel}
	}
	return channels
}

var chromaSpans = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1},
	image.YCbCrSubsampleRatio422: {2, 1},
	image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio440: {1, 2},
	image.YCbCrSubsampleRatio411: {4, 1},
	image.YCbCrSubsampleRatio410: {4, 2},
}

func planar(m *image.YCbCr) []channel {
	span := chromaSpans[m.SubsampleRatio]
	return []channel{
		{pix: m.Y, stride: m.YStride, step: 1, span: everyPixel},
		{pix: m.Cb, stride: m.CStride, step: 1, span: span},
		{pix: m.Cr, stride: m.CStride, step: 1, span: span},
	}
}

func paletted(m *image.Paletted) []channel {
	var r, g, b, a [256]byte
	for i, entry := range m.Palette {
		c := color.NRGBAModel.Convert(entry).(color.NRGBA)
		r[i], g[i], b[i], a[i] = c.R, c.G, c.B, c.A
	}
	var channels []channel
	for _, palette := range []*[256]byte{&r, &g, &b, &a} {
		channels = append(channels, channel{pix: m.Pix, stride: m.Stride, step: 1, span: everyPixel, palette: palette})
	}
	return channels
}

// expandRange corrects lossy WebP, which uses video's range of values but is
// decoded into a type that means JPEG's, and so looks washed out.
func expandRange(decoded image.Image) {
	switch m := decoded.(type) {
	case *image.NYCbCrA:
		expandRange(&m.YCbCr)
	case *image.YCbCr:
		stretch(m.Y, 16, 0, 219)
		stretch(m.Cb, 128, 128, 224)
		stretch(m.Cr, 128, 128, 224)
	}
}

// stretch maps from to to, and a range of the given width to a whole byte.
func stretch(samples []byte, from, to, width float64) {
	var table [256]byte
	for i := range table {
		table[i] = byte(min(max((float64(i)-from)*255/width+to, 0), 255) + 0.5)
	}
	for i, sample := range samples {
		samples[i] = table[sample]
	}
}

// read fills dst with the samples of row y, from column x on.
func (c channel) read(dst []byte, x, y int) {
	row := c.pix[y*c.stride+x*c.step:]
	if c.palette != nil {
		for i := range dst {
			dst[i] = c.palette[row[i]]
		}
		return
	}
	for i := range dst {
		dst[i] = row[i*c.step]
	}
}
