package normalise

import (
	"image/color"
	"math"
	"slices"
	"sync"
)

// The library evaluates a profile in floating point, which is too slow to do for
// each pixel. It is sampled into tables of linear sRGB light instead.

// white is full light in those tables.
const white = 1<<14 - 1

// conversion rewrites a row of 4-byte pixels so that the first three of each are sRGB.
type conversion func(row []byte)

// light is linear sRGB. Outside the gamut it is below 0 or above white.
type light [3]int32

// sampler returns the light of a device colour, whose channels run from 0 to 1.
type sampler func(device [4]float64) light

// lightOf undoes sRGB's transfer function.
func lightOf(encoded float64) int32 {
	if encoded <= 0.04045 {
		return int32(math.Round(white * encoded / 12.92))
	}
	return int32(math.Round(white * math.Pow((encoded+0.055)/1.055, 2.4)))
}

// srgbBytes holds the nearest sRGB byte for each amount of light.
var srgbBytes = sync.OnceValue(func() *[white + 1]byte {
	var table [white + 1]byte
	for value := 1; value <= 0xff; value++ {
		table[lightOf((float64(value)-0.5)/0xff)+1] = 1
	}
	for i := range white {
		table[i+1] += table[i]
	}
	return &table
})

func clip(amount int32) int32 { return min(max(amount, 0), white) }

// changesNothing recognises the many profiles that mean sRGB, by what they do.
func (convert conversion) changesNothing() bool {
	const step, tolerance = 17, 2
	var before []byte
	for r := 0; r <= 0xff; r += step {
		for g := 0; g <= 0xff; g += step {
			for b := 0; b <= 0xff; b += step {
				before = append(before, byte(r), byte(g), byte(b), 0)
			}
		}
	}
	after := slices.Clone(before)
	convert(after)
	return slices.EqualFunc(before, after, func(a, b byte) bool { return max(a, b)-min(a, b) <= tolerance })
}

// curves is for a device whose three channels add their light, as a display's
// do. It holds what each value of each channel adds.
type curves [3][256]light

func primaryCurves(sample sampler) *curves {
	c, black := new(curves), sample([4]float64{})
	for channel := range c {
		for value := range c[channel] {
			var device [4]float64
			device[channel] = float64(value) / 0xff
			l := sample(device)
			if channel > 0 { // the first channel brings the black level
				l = light{l[0] - black[0], l[1] - black[1], l[2] - black[2]}
			}
			c[channel][value] = l
		}
	}
	return c
}

// greyCurves treats each channel alone, since grey with alpha is decoded as RGB.
func greyCurves(sample sampler) *curves {
	c := new(curves)
	for value := range 256 {
		for channel, amount := range sample([4]float64{float64(value) / 0xff}) {
			c[channel][value][channel] = amount
		}
	}
	return c
}

func (c *curves) convert(row []byte) {
	encode := srgbBytes()
	for p := row; len(p) >= 4; p = p[4:] {
		r, g, b := &c[0][p[0]], &c[1][p[1]], &c[2][p[2]]
		p[0], p[1], p[2] = encode[clip(r[0]+g[0]+b[0])], encode[clip(r[1]+g[1]+b[1])], encode[clip(r[2]+g[2]+b[2])]
	}
}

// grid is for a device whose channels interact, as inks do. It holds the light
// at evenly spaced colours, the first channel varying fastest.
type grid struct {
	channels int
	// cells is how many steps a channel has from 0 to 1.
	cells int
	nodes []light
}

func newGrid(sample sampler, channels int) *grid {
	g := &grid{channels: channels, cells: 32}
	if channels == 4 {
		g.cells = 16
	}
	g.nodes = make([]light, int(math.Pow(float64(g.cells+1), float64(channels))))
	for i := range g.nodes {
		var device [4]float64
		for channel, rest := 0, i; channel < channels; channel, rest = channel+1, rest/(g.cells+1) {
			device[channel] = float64(rest%(g.cells+1)) / float64(g.cells)
		}
		g.nodes[i] = sample(device)
	}
	return g
}

func (g *grid) convert(row []byte) {
	encode := srgbBytes()
	for p := row; len(p) >= 4; p = p[4:] {
		for i, amount := range g.interpolate(p[:g.channels]) {
			p[i] = encode[clip(amount)]
		}
	}
}

// interpolate walks from the near corner of a colour's cell to the far one, along
// the channel with the largest remainder first, which keeps greys on the diagonal.
func (g *grid) interpolate(device []byte) light {
	// A move is a remainder, above the distance to the next node, so that it sorts.
	const shift = 16
	var moves [4]int
	node, stride := 0, 1
	for i, value := range device {
		position := int(value) * g.cells
		cell := min(position/0xff, g.cells-1)
		moves[i] = (position-cell*0xff)<<shift | stride
		node, stride = node+cell*stride, stride*(g.cells+1)
	}
	slices.Sort(moves[:])
	from := &g.nodes[node]
	r, gr, b := from[0]*0xff, from[1]*0xff, from[2]*0xff
	for _, move := range slices.Backward(moves[:]) {
		node += move & (1<<shift - 1)
		to, remainder := &g.nodes[node], int32(move>>shift)
		r, gr, b = r+(to[0]-from[0])*remainder, gr+(to[1]-from[1])*remainder, b+(to[2]-from[2])*remainder
		from = to
	}
	return light{r / 0xff, gr / 0xff, b / 0xff}
}

// plainCMYK is for inks that come without a profile.
func plainCMYK(row []byte) {
	for p := row; len(p) >= 4; p = p[4:] {
		p[0], p[1], p[2] = color.CMYKToRGB(p[0], p[1], p[2], p[3])
	}
}
