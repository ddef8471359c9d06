package normalise

import (
	"context"
	"image"
	"image/color"
)

// bandRows is how many rows of a result are made at a time: whole blocks, and
// few enough that the steps between stay in the CPU's cache.
const bandRows = 64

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
	for i, c := range r.channels {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		span := 1
		if direct && i > 0 {
			span = 2
		}
		x, y := r.axes(c, v, span)
		r.resample(&r.planes[i], c, x, y, weighted && i < r.model.channels())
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

// axes maps a view onto the stored axes of a channel, with one tap for each span pixels.
func (p *picture) axes(c channel, v view, span int) (x, y axis) {
	// Swapping axes twice changes nothing, so shown also leads back to the stored axes.
	o := p.orientation
	whole, corner, size := o.shown(v.whole), o.shown(v.window.Min), o.shown(v.window.Size())
	along := func(stored, sourceSpan, whole, corner, size int, reversed bool) axis {
		extent := float64(stored) / float64(sourceSpan)
		origin, step := 0.0, extent/float64(whole)
		if reversed {
			origin, step = extent, -step
		}
		return newAxis(origin+float64(corner)*step, step*float64(span), ceilDiv(size, span), ceilDiv(stored, sourceSpan))
	}
	return along(p.size.X, c.span.X, whole.X, corner.X, size.X, o.reversesX()),
		along(p.size.Y, c.span.Y, whole.Y, corner.Y, size.Y, o.reversesY())
}

// resample makes result from a channel, a band at a time.
func (r *renderer) resample(result *plane, c channel, x, y axis, weighted bool) {
	if r.orientation.swapsAxes() {
		result.resize(len(y), len(x))
	} else {
		result.resize(len(x), len(y))
	}
	left, right := x.reach()
	for done := 0; done < len(y); done += bandRows {
		band := y[done:min(done+bandRows, len(y))]
		top, bottom := band.reach()
		r.mixed.resize(right-left, len(band))
		mixRows(r.mixed, r.gather(c, image.Rect(left, top, right, bottom), weighted), top, band)
		r.turned.resize(len(band), right-left)
		transpose(r.turned, r.mixed)
		if r.orientation.swapsAxes() {
			mixRows(result.part(image.Rect(done, 0, done+len(band), len(x))), r.turned, left, x)
			continue
		}
		r.mixed.resize(len(band), len(x))
		mixRows(r.mixed, r.turned, left, x)
		transpose(result.part(image.Rect(0, done, len(x), done+len(band))), r.mixed)
	}
}

// gather returns an area of a channel as a plane, copying only if it must.
func (r *renderer) gather(c channel, area image.Rectangle, weighted bool) plane {
	if c.step == 1 && c.palette == nil && !weighted {
		return (&plane{pix: c.pix, stride: c.stride}).part(area)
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
	return r.gathered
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
