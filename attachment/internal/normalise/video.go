package normalise

import (
	"image"
	"math"
)

// Video describes colours by the code points of ITU-T H.273, as HEIC and AVIF do.
type Video struct {
	Primaries, Transfer, Matrix uint16
	FullRange                   bool
}

// toSRGBPrimaries holds, by code point, the linear sRGB of each primary: red, green and blue.
var toSRGBPrimaries = map[uint16][3][3]float64{
	9:  {{1.6605, -0.1246, -0.0182}, {-0.5876, 1.1329, -0.1006}, {-0.0728, -0.0083, 1.1187}}, // BT.2020
	12: {{1.2249, -0.0421, -0.0196}, {-0.2249, 1.0421, -0.0786}, {0, 0, 1.0983}},             // Display P3
}

// lumaWeights holds, by code point, the shares of red and blue in luma where they are not JPEG's.
var lumaWeights = map[uint16][2]float64{
	1: {0.2126, 0.0722}, // BT.709
	9: {0.2627, 0.0593}, // BT.2020
}

// The transfer functions of high dynamic range.
const (
	transferPQ  = 16
	transferHLG = 18
)

// conversion returns nil for colours that are sRGB, or as near to it as a browser takes them to be.
func (v *Video) conversion() conversion {
	primaries, wide := toSRGBPrimaries[v.Primaries]
	if !wide {
		return nil
	}
	return primaryCurves(func(device [4]float64) (sum light) {
		for channel, primary := range primaries {
			for i, share := range primary {
				sum[i] += int32(math.Round(white * share * v.linear(device[channel])))
			}
		}
		return sum
	}).convert
}

// linear returns the light of a sample, where 1 is white. Highlights above paper white are
// rolled off, since the result has no room for them.
func (v *Video) linear(sample float64) float64 {
	var relative float64
	switch v.Transfer {
	case transferPQ:
		const m1, m2, c1, c2, c3, peakNits, paperNits = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875, 10000, 203
		power := math.Pow(sample, 1/m2)
		relative = math.Pow(max(power-c1, 0)/(c2-c3*power), 1/m1) * peakNits / paperNits
	case transferHLG:
		const a, b, c, paper = 0.17883277, 0.28466892, 0.55991073, 0.265
		relative = sample * sample / 3 / paper
		if sample > 0.5 {
			relative = (math.Exp((sample-c)/a) + b) / 12 / paper
		}
	default:
		return float64(lightOf(sample)) / white
	}
	return math.Tanh(relative)
}

// makeJPEG rewrites planes so that they mean what their type says: JPEG's range and weights.
func (v *Video) makeJPEG(m *image.YCbCr) {
	if !v.FullRange {
		expandRange(m)
	}
	weights, differ := lumaWeights[v.Matrix]
	if !differ {
		return
	}
	// Red, green and blue each lie at some distance from luma, which chroma alone decides.
	kr, kb := weights[0], weights[1]
	shift := func(cb, cr byte) (luma, red, blue float64) {
		red, blue = 2*(1-kr)*(float64(cr)-128), 2*(1-kb)*(float64(cb)-128)
		green := -(kr*red + kb*blue) / (1 - kr - kb)
		return 0.299*red + 0.587*green + 0.114*blue, red, blue
	}
	sample := func(value float64) byte { return byte(min(max(value, 0), 255) + 0.5) }
	for y := range m.Rect.Dy() {
		for x := range m.Rect.Dx() {
			at, chroma := m.YOffset(x, y), m.COffset(x, y)
			luma, _, _ := shift(m.Cb[chroma], m.Cr[chroma])
			m.Y[at] = sample(float64(m.Y[at]) + luma)
		}
	}
	for i := range m.Cb {
		luma, red, blue := shift(m.Cb[i], m.Cr[i])
		m.Cb[i], m.Cr[i] = sample(128+(blue-luma)/1.772), sample(128+(red-luma)/1.402)
	}
}
