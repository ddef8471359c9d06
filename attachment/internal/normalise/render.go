package normalise

import (
	"context"
	"image"
	"image/color"
)

// renderer makes the pixels of a picture's views. It keeps its buffers from one
// to the next, so a capture's slices need no more memory than one of them.
type renderer struct {
	*picture
	encoder encoder

	gathered, mixed, turned plane
	planes                  [4]plane
	coverage, pix           []byte
}

// render returns a view's pixels, upright and in sRGB, good until the next call.
func (r *renderer) render(ctx context.Context, v view) (image.Image, error) {
	// A plain photo goes from JPEG's planes to JPEG's planes, and never becomes RGB.
	direct := r.model == modelYCbCr && r.toSRGB == nil && !r.translucent
	// Colours are weighted by alpha while they are mixed, or those of invisible
	// pixels would show at the edges. A lossy encoder has mixed them already.
	weighted := r.translucent && !r.lossy && v.whole != r.orientation.shown(r.size)
	for i := range r.channels {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		span := 1
		if direct && i > 0 {
			span = 2
		}
		r.resample(i, v, span, weighted && i < r.model.channels())
	}

	bounds, first := image.Rectangle{Max: v.window.Size()}, r.planes[0]
	switch {
	case direct:
		return &image.YCbCr{
			Y: first.pix, Cb: r.planes[1].pix, Cr: r.planes[2].pix, YStride: first.stride, CStride: r.planes[1].stride,
			SubsampleRatio: image.YCbCrSubsampleRatio420, Rect: bounds,
		}, nil
	case r.model == modelGrey && r.toSRGB == nil:
		return &image.Gray{Pix: first.pix, Stride: first.stride, Rect: bounds}, nil
	}
	stride := 4 * bounds.Dx()
	r.pix = reuse(r.pix, stride*bounds.Dy())
	for y := range bounds.Dy() {
		r.finishRow(r.pix[y*stride:][:stride], y, weighted)
	}
	if r.translucent {
		return &image.NRGBA{Pix: r.pix, Stride: stride, Rect: bounds}, nil
	}
	return &image.RGBA{Pix: r.pix, Stride: stride, Rect: bounds}, nil
}

// resample fills the i'th plane with one sample for each span×span pixels of a view.
func (r *renderer) resample(i int, v view, span int, weighted bool) {
	// Swapping axes twice changes nothing, so shown also leads back to the stored axes.
	o, c := r.orientation, r.channels[i]
	whole, corner, size := o.shown(v.whole), o.shown(v.window.Min), o.shown(v.window.Size())
	along := func(stored, sourceSpan, whole, corner, size int, reversed bool) axis {
		extent := float64(stored) / float64(sourceSpan)
		origin, step := 0.0, extent/float64(whole)
		if reversed {
			origin, step = extent, -step
		}
		return newAxis(origin+float64(corner)*step, step*float64(span), ceilDiv(size, span), ceilDiv(stored, sourceSpan))
	}
	x := along(r.size.X, c.span.X, whole.X, corner.X, size.X, o.reversesX())
	y := along(r.size.Y, c.span.Y, whole.Y, corner.Y, size.Y, o.reversesY())

	mixRows(&r.mixed, r.gather(c, image.Rect(x.first, y.first, x.end, y.end), weighted), y)
	transpose(&r.turned, &r.mixed)
	if o.swapsAxes() {
		mixRows(&r.planes[i], &r.turned, x)
		return
	}
	mixRows(&r.mixed, &r.turned, x)
	transpose(&r.planes[i], &r.mixed)
}

// gather returns an area of a channel as a plane, copying only if it must.
func (r *renderer) gather(c channel, area image.Rectangle, weighted bool) *plane {
	if c.step == 1 && c.palette == nil && !weighted {
		return &plane{pix: c.pix[area.Min.Y*c.stride+area.Min.X:], stride: c.stride, width: area.Dx(), height: area.Dy()}
	}
	r.gathered.resize(area.Dx(), area.Dy())
	r.coverage = reuse(r.coverage, area.Dx())
	alpha := r.channels[len(r.channels)-1]
	for y := range area.Dy() {
		row := r.gathered.row(y)
		c.read(row, area.Min.X, area.Min.Y+y)
		if weighted {
			alpha.read(r.coverage, area.Min.X, area.Min.Y+y)
			for x, a := range r.coverage {
				row[x] = byte((uint(row[x])*uint(a) + 127) / 255)
			}
		}
	}
	return &r.gathered
}

// finishRow interleaves row y of the planes as sRGB and alpha.
func (r *renderer) finishRow(dst []byte, y int, weighted bool) {
	for i := range max(len(r.channels), 3) { // grey fills all three
		for x, sample := range r.planes[min(i, len(r.channels)-1)].row(y) {
			dst[4*x+i] = sample
		}
	}
	if weighted {
		unweight(dst)
	}
	if r.model == modelYCbCr {
		for p := dst; len(p) >= 4; p = p[4:] {
			p[0], p[1], p[2] = color.YCbCrToRGB(p[0], p[1], p[2])
		}
	}
	if r.toSRGB != nil {
		r.toSRGB(dst)
	}
	if !r.translucent {
		for i := 3; i < len(dst); i += 4 {
			dst[i] = 0xff
		}
	}
}

func unweight(row []byte) {
	for p := row; len(p) >= 4; p = p[4:] {
		if a := uint32(p[3]); a != 0 && a != 0xff {
			for i, sample := range p[:3] {
				p[i] = byte(min((uint32(sample)*255+a/2)/a, 255))
			}
		}
	}
}
