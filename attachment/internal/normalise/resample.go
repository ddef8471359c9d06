package normalise

import (
	"encoding/binary"
	"image"
	"math"

	"golang.org/x/image/draw"
)

// Resampling has one kernel, which mixes whole rows, eight samples at a time in
// the 16-bit lanes of two words. Columns are mixed by transposing first. A flip
// is only an order of rows and a quarter turn saves a transposition, so
// orientation costs nothing.

const (
	// weightBits leaves room in a lane for a sample, its weights and their overshoot.
	weightBits = 7
	// laneOnes has 1 in each lane, and laneBytes each lane's low byte.
	laneOnes  = 0x0001_0001_0001_0001
	laneBytes = 0xff * laneOnes
)

// plane is a rectangle of one channel's samples.
type plane struct {
	pix                   []byte
	stride, width, height int
}

// resize makes p a given size, padded to whole 8×8 blocks, reusing its memory.
func (p *plane) resize(width, height int) {
	p.stride, p.width, p.height = ceilDiv(width, 8)*8, width, height
	p.pix = reuse(p.pix, p.stride*ceilDiv(height, 8)*8)
}

func (p *plane) row(y int) []byte { return p.pix[y*p.stride:][:p.width] }

// part returns a plane that shares an area of p.
func (p *plane) part(area image.Rectangle) plane {
	return plane{p.pix[area.Min.Y*p.stride+area.Min.X:], p.stride, area.Dx(), area.Dy()}
}

// reuse returns n bytes, from buffer if it has them. A new one has some to spare,
// since the next band may reach a few rows more.
func reuse(buffer []byte, n int) []byte {
	if cap(buffer) < n {
		return make([]byte, n, n+n/16)
	}
	return buffer[:n]
}

// tap is one sample of a result: weights for a run of source samples. They add
// up to exactly 1<<weightBits, so a flat colour stays the same.
type tap struct {
	start   int
	weights []int16
}

// axis has a tap for each sample along one side of a result.
type axis []tap

// newAxis makes count samples from a source that has limit. The i'th covers the
// source from origin+i*step on, for step, which is negative in a flip.
func newAxis(origin, step float64, count, limit int) axis {
	a := make(axis, count)
	for i := range a {
		a[i] = newTap(origin+(float64(i)+0.5)*step, math.Abs(step), limit)
	}
	return a
}

// reach bounds the source samples that the taps use.
func (a axis) reach() (first, end int) {
	first = a[0].start
	for _, t := range a {
		first, end = min(first, t.start), max(end, t.start+len(t.weights))
	}
	return first, end
}

func newTap(centre, width float64, limit int) tap {
	radius, weigh := filter(width)
	centre = min(max(centre, 0.5), float64(limit)-0.5)
	start, end := max(int(centre-radius), 0), min(int(centre+radius)+1, limit)
	total := 0.0
	for i := start; i < end; i++ {
		total += weigh(math.Abs(float64(i) + 0.5 - centre))
	}
	// Rounding the running sum, not each weight, keeps the total exact.
	t, sum, given := tap{start: start, weights: make([]int16, 0, end-start)}, 0.0, int16(0)
	for i := start; i < end; i++ {
		sum += weigh(math.Abs(float64(i) + 0.5 - centre))
		weight := int16(math.Round(sum/total*(1<<weightBits))) - given
		if given += weight; weight == 0 && len(t.weights) == 0 {
			t.start++
		} else {
			t.weights = append(t.weights, weight)
		}
	}
	for t.weights[len(t.weights)-1] == 0 {
		t.weights = t.weights[:len(t.weights)-1]
	}
	return t
}

// filter returns how far a sample of the given width reaches, and its weight at
// a distance. From half size down, the mean of the area covered is crisp and
// cheap. Above that it would smear strokes that are a pixel wide, which a cubic
// filter's negative lobes keep sharp.
func filter(width float64) (radius float64, weigh func(distance float64) float64) {
	if width >= 2 {
		radius = (width + 1) / 2
		return radius, func(distance float64) float64 { return min(max(radius-distance, 0), 1) }
	}
	width = max(width, 1)
	radius = draw.CatmullRom.Support * width
	return radius, func(distance float64) float64 {
		if distance >= radius {
			return 0
		}
		return draw.CatmullRom.At(distance / width)
	}
}

// mixRows writes a row of dst for each tap. The first row of src is the source's row first.
func mixRows(dst, src plane, first int, a axis) {
	for y, t := range a {
		rows := src.pix[(t.start-first)*src.stride:]
		if len(t.weights) == 1 {
			copy(dst.row(y), rows)
		} else {
			mixRow(dst.row(y), rows, src.stride, t.weights)
		}
	}
}

// half rounds a lane's sum to the nearest sample.
const half = 1 << (weightBits - 1)

func mixRow(dst, rows []byte, stride int, weights []int16) {
	// The bias keeps each lane's sum positive, so that none borrows from the next.
	const bias = 128<<weightBits + half
	x := 0
	if len(weights) == 3 && min(weights[0], weights[1], weights[2]) >= 0 {
		x = mixThree(dst, rows, rows[stride:], rows[2*stride:], weights)
	}
	for ; x+8 <= len(dst); x += 8 {
		even, odd, at := uint64(bias*laneOnes), uint64(bias*laneOnes), x
		for _, weight := range weights {
			samples := binary.LittleEndian.Uint64(rows[at : at+8 : at+8])
			even += samples & laneBytes * uint64(weight)
			odd += samples >> 8 & laneBytes * uint64(weight)
			at += stride
		}
		binary.LittleEndian.PutUint64(dst[x:], clampLanes(even)|clampLanes(odd)<<8)
	}
	for ; x < len(dst); x++ {
		sum := uint64(bias)
		for i, weight := range weights {
			sum += uint64(rows[i*stride+x]) * uint64(weight)
		}
		dst[x] = byte(clampLanes(sum))
	}
}

// mixThree is the case of a 12 MP photo, at less than half the cost: it needs no inner
// loop and can't overshoot. It returns how many samples it made, in whole words.
func mixThree(dst, a, b, c []byte, weights []int16) (x int) {
	wa, wb, wc := uint64(weights[0]), uint64(weights[1]), uint64(weights[2])
	n := len(dst)
	dst, a, b, c = dst[:n:n], a[:n:n], b[:n:n], c[:n:n]
	for ; x+8 <= n; x += 8 {
		sa, sb, sc := binary.LittleEndian.Uint64(a[x:x+8]), binary.LittleEndian.Uint64(b[x:x+8]), binary.LittleEndian.Uint64(c[x:x+8])
		even := half*laneOnes + sa&laneBytes*wa + sb&laneBytes*wb + sc&laneBytes*wc
		odd := half*laneOnes + sa>>8&laneBytes*wa + sb>>8&laneBytes*wb + sc>>8&laneBytes*wc
		binary.LittleEndian.PutUint64(dst[x:x+8], even>>weightBits&laneBytes|odd>>weightBits&laneBytes<<8)
	}
	return x
}

// clampLanes turns four biased sums into bytes. With 256 added to a sample, bit 8
// says that it is in range, and bit 9 that it is over.
func clampLanes(sums uint64) uint64 {
	lanes := sums>>weightBits&(0x1ff*laneOnes) + 128*laneOnes
	return lanes&(lanes>>8&laneOnes*0xff) | lanes>>9&laneOnes*0xff
}

// transpose writes the rows of src as the columns of dst. Both are padded.
func transpose(dst, src plane) {
	for x := 0; x < src.width; x += 8 {
		for y := 0; y < src.height; y += 8 {
			transposeBlock(dst.pix[x*dst.stride+y:], dst.stride, src.pix[y*src.stride+x:], src.stride)
		}
	}
}

// transposeBlock transposes 8×8 samples by exchanging the opposite corners of
// squares of 2, 4 and 8.
func transposeBlock(dst []byte, dstStride int, src []byte, srcStride int) {
	const pairs, halves = 0x0000_ffff_0000_ffff, 0x0000_0000_ffff_ffff
	load := func(y int) uint64 { return binary.LittleEndian.Uint64(src[y*srcStride:]) }
	store := func(y int, row uint64) { binary.LittleEndian.PutUint64(dst[y*dstStride:], row) }
	r0, r1 := exchange(load(0), load(1), 8, laneBytes)
	r2, r3 := exchange(load(2), load(3), 8, laneBytes)
	r4, r5 := exchange(load(4), load(5), 8, laneBytes)
	r6, r7 := exchange(load(6), load(7), 8, laneBytes)
	r0, r2 = exchange(r0, r2, 16, pairs)
	r1, r3 = exchange(r1, r3, 16, pairs)
	r4, r6 = exchange(r4, r6, 16, pairs)
	r5, r7 = exchange(r5, r7, 16, pairs)
	for y, rows := range [4][2]uint64{{r0, r4}, {r1, r5}, {r2, r6}, {r3, r7}} {
		upper, lower := exchange(rows[0], rows[1], 32, halves)
		store(y, upper)
		store(y+4, lower)
	}
}

// exchange swaps the bits of b under mask with those of a that lie shift higher.
func exchange(a, b uint64, shift uint, mask uint64) (uint64, uint64) {
	difference := (a>>shift ^ b) & mask
	return a ^ difference<<shift, b ^ difference
}
