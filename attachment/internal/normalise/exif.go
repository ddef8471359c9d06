package normalise

import (
	"bytes"
	"encoding/binary"
	"image"
)

const (
	exifPrefix      = "Exif\x00\x00"
	tiffEntryLength = 12
	orientationTag  = 0x0112
)

// orientation is EXIF's number, from 1 to 8, for how stored pixels are to be
// shown. Zero says nothing, which is to show them as they are.
type orientation uint16

// swapsAxes reports whether stored rows are shown as columns.
func (o orientation) swapsAxes() bool { return o >= 5 }

// reversesX and reversesY report whether a stored axis is shown from its end.
func (o orientation) reversesX() bool { return o == 2 || o == 3 || o == 7 || o == 8 }
func (o orientation) reversesY() bool { return o == 3 || o == 4 || o == 6 || o == 7 }

func (o orientation) upright() bool { return o <= 1 }

// shown returns the size at which a picture is shown.
func (o orientation) shown(stored image.Point) image.Point {
	if o.swapsAxes() {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// exifOrientation looks in the first directory of EXIF data. Like a browser, it
// takes what it can't read for no orientation.
func exifOrientation(exif []byte) orientation {
	tiff := bytes.TrimPrefix(exif, []byte(exifPrefix))
	if len(tiff) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return 0
	}
	count, entries := order.Uint16(tiff[start:]), tiff[start+2:]
	for ; count > 0 && len(entries) >= tiffEntryLength; count, entries = count-1, entries[tiffEntryLength:] {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && value <= 8 {
			return orientation(value)
		}
	}
	return 0
}
