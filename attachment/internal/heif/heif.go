// Package heif reads what the container of a HEIC or AVIF file says of its main picture,
// which the decoders leave out: its colours, and how it is turned.
package heif

import (
	"encoding/binary"
	"errors"
	"image"
	"slices"

	"troupe/attachment/internal/normalise"
)

var errCutShort = errors.New("the file is cut short")

// Picture describes a file's main picture.
type Picture struct {
	// Size is as stored, and zero if the file is only an animation.
	Size image.Point
	normalise.Look
}

// box is one element of the container.
type box struct {
	kind string
	body []byte
}

// boxes splits data, which they must fill to its end.
func boxes(data []byte) ([]box, error) {
	var found []box
	for len(data) >= 8 {
		size, header := uint64(binary.BigEndian.Uint32(data)), uint64(8)
		switch {
		case size == 0:
			size = uint64(len(data))
		case size == 1 && len(data) >= 16:
			size, header = binary.BigEndian.Uint64(data[8:]), 16
		}
		if size < header || size > uint64(len(data)) {
			return found, errCutShort
		}
		found, data = append(found, box{string(data[4:8]), data[header:size]}), data[size:]
	}
	return found, nil
}

// find returns the body of the first box of a kind in data.
func find(data []byte, kind string) []byte {
	all, _ := boxes(data)
	if i := slices.IndexFunc(all, func(b box) bool { return b.kind == kind }); i >= 0 {
		return all[i].body
	}
	return nil
}

// fields reads big-endian numbers. Past the end they are 0.
type fields []byte

func (f *fields) next(size int) (value int) {
	size = min(size, len(*f))
	for _, b := range (*f)[:size] {
		value = value<<8 | int(b)
	}
	*f = (*f)[size:]
	return value
}

// Read describes the main picture. It fails only for a file that ends before its pixels do.
func Read(data []byte) (Picture, error) {
	// Some phones append data of their own, which need not be a box.
	all, err := boxes(data)
	if err != nil && !slices.ContainsFunc(all, func(b box) bool { return b.kind == "mdat" }) {
		return Picture{}, err
	}
	meta := fields(find(data, "meta"))
	meta.next(4)
	picture := Picture{Look: normalise.Look{Lossy: true}}
	turns, mirrored := 0, false
	for _, property := range mainProperties(meta) {
		body := fields(property.body)
		switch property.kind {
		case "ispe":
			body.next(4)
			picture.Size = image.Pt(body.next(4), body.next(4))
		case "irot":
			turns += body.next(1) & 3
		case "imir":
			// Mirroring reverses the turns before it. Top to bottom is left to right and half a turn.
			turns, mirrored = 2*(1-body.next(1)&1)+4-turns%4, !mirrored
		case "colr":
			picture.readColours(body)
		}
	}
	picture.Orientation = orientations[mirrored][turns%4]
	return picture, nil
}

// orientations gives EXIF's number for a picture that is first mirrored left to right, or
// not, and then turned anticlockwise by quarters.
var orientations = map[bool][4]int{false: {1, 8, 3, 6}, true: {2, 5, 4, 7}}

func (p *Picture) readColours(body fields) {
	kind := string(body[:min(len(body), 4)])
	body.next(4)
	switch kind {
	case "prof", "rICC":
		p.Profile = body
	case "nclx":
		p.Video = &normalise.Video{
			Primaries: uint16(body.next(2)), Transfer: uint16(body.next(2)), Matrix: uint16(body.next(2)), FullRange: body.next(1)&0x80 != 0,
		}
	}
}

// mainProperties returns the properties of the primary item, in the order in which they apply.
func mainProperties(meta []byte) []box {
	primary := fields(find(meta, "pitm"))
	primary.next(4)
	wanted := primary.next(4)

	container := find(meta, "iprp")
	all, _ := boxes(find(container, "ipco"))
	links := fields(find(container, "ipma"))
	idSize, indexSize := 2+2*min(links.next(1), 1), 1+links.next(3)&1
	links.next(4)
	var properties []box
	for len(links) > 0 {
		item := links.next(idSize)
		for range links.next(1) {
			// The top bit marks a property as essential.
			index := links.next(indexSize) & (1<<(8*indexSize-1) - 1)
			if item == wanted && index >= 1 && index <= len(all) {
				properties = append(properties, all[index-1])
			}
		}
	}
	return properties
}
