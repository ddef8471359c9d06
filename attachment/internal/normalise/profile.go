package normalise

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/kovidgoyal/imaging/prism/meta/icc"
)

// Bounds on an ICC profile. Those of real devices and presses are well inside them.
const (
	maxProfileBytes = 4 << 20
	maxProfileTags  = 100
	maxCurvePoints  = 4096
)

// profileConversion returns nil for a profile that changes nothing, and, as
// browsers do, for one that is damaged or is not for this kind of pixel.
func profileConversion(data []byte, m model) (convert conversion) {
	// The library and boundedProfile both panic on an offset that leads nowhere.
	defer func() {
		if recover() != nil {
			convert = nil
		}
	}()
	if !boundedProfile(slices.Clip(data)) {
		return nil
	}
	profile, err := icc.DecodeProfile(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	channels := len(profile.Header.DataColorSpace.BlackPoint())
	if (channels == 4) != (m == modelCMYK) {
		return nil
	}
	sample, err := newSampler(profile, channels)
	switch {
	case err != nil:
		return nil
	case channels == 4:
		return newGrid(sample, channels).convert
	case channels == 1:
		convert = greyCurves(sample).convert
	case profile.TagTable.Has(icc.AToB0TagSignature):
		convert = newGrid(sample, channels).convert
	default:
		convert = primaryCurves(sample).convert
	}
	if convert.changesNothing() {
		return nil
	}
	return convert
}

func newSampler(profile *icc.Profile, channels int) (sampler, error) {
	const compensateBlack, clamp, mapGamut, optimise = false, false, false, true
	pipeline, err := profile.CreateTransformerToSRGB(icc.PerceptualRenderingIntent, compensateBlack, channels, clamp, mapGamut, optimise)
	if err != nil {
		return nil, err
	}
	var in, out [4]float64
	return func(device [4]float64) light {
		in = device
		pipeline.TransformGeneral(out[:], in[:])
		return light{lightOf(out[0]), lightOf(out[1]), lightOf(out[2])}
	}, nil
}

// boundedProfile checks the counts that the library allocates for or loops over
// before it has compared them with the data. Unchecked, a few bytes ask for
// gigabytes, which no recover survives.
func boundedProfile(data []byte) bool {
	const tableStart, entryLength = 132, 12
	count := int(binary.BigEndian.Uint32(data[tableStart-4:]))
	if len(data) > maxProfileBytes || count > maxProfileTags {
		return false
	}
	for entry := range slices.Chunk(data[tableStart:][:count*entryLength], entryLength) {
		offset, length := binary.BigEndian.Uint32(entry[4:]), binary.BigEndian.Uint32(entry[8:])
		if !boundedTag(data[offset:][:length]) {
			return false
		}
	}
	return true
}

func boundedTag(tag []byte) bool {
	switch string(tag[:min(len(tag), 4)]) {
	case "curv":
		return binary.BigEndian.Uint32(tag[8:]) <= maxCurvePoints
	case "mft1":
		return max(tag[8], tag[9]) <= 4
	case "mft2":
		return max(tag[8], tag[9]) <= 4 && max(binary.BigEndian.Uint16(tag[48:]), binary.BigEndian.Uint16(tag[50:])) <= maxCurvePoints
	case "mAB ", "mBA ":
		// Its table states the bytes in a value, and its curves may lie anywhere.
		if table := binary.BigEndian.Uint32(tag[24:]); max(tag[8], tag[9]) > 4 || table != 0 && tag[table:][16] == 0 {
			return false
		}
		for at := bytes.Index(tag, []byte("curv")); at >= 0; at = bytes.Index(tag, []byte("curv")) {
			if !boundedTag(tag[at:]) {
				return false
			}
			tag = tag[at+1:]
		}
	}
	return true
}
