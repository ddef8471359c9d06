// Package raster registers the image decoders that are small enough for every host to link:
// BMP, TIFF, and the common formats, for pictures too large to decode in the host.
package raster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

func init() {
	decode.Register(decode.Decoder{Name: "large", Decode: readLarge})
	decode.Register(decode.Decoder{Name: "bmp", Decode: readBMP})
	decode.Register(decode.Decoder{Name: "tiff", Decode: readTIFF})
}

func readLarge(request *decode.Request) (*decode.Result, error) {
	header, err := normalise.Inspect(request.Data)
	if err != nil {
		return nil, err
	}
	images, err := normalise.Normalise(context.Background(), request.Data)
	return &decode.Result{Images: decode.Images(header, images)}, err
}

func readBMP(request *decode.Request) (*decode.Result, error) {
	pixels, err := checked(request, bmp.DecodeConfig, bmp.Decode)
	if err != nil {
		return nil, err
	}
	result := new(decode.Result)
	return result, result.AddImage(request, pixels, normalise.Look{})
}

// checked decodes the request's image if its size is allowed.
func checked(request *decode.Request, configOf func(io.Reader) (image.Config, error), pixelsOf func(io.Reader) (image.Image, error)) (image.Image, error) {
	config, err := configOf(bytes.NewReader(request.Data))
	if err != nil {
		return nil, err
	}
	if err := request.CheckSize(config.Width, config.Height); err != nil {
		return nil, err
	}
	return pixelsOf(bytes.NewReader(request.Data))
}

// readTIFF returns every page, as a fax or a scan has several. The library reads the one that
// the file's header points to, so the header is pointed at each in turn.
func readTIFF(request *decode.Request) (*decode.Result, error) {
	data := request.Data
	if len(data) < 8 {
		return nil, io.ErrUnexpectedEOF
	}
	var order binary.ByteOrder = binary.BigEndian
	if data[0] == 'I' {
		order = binary.LittleEndian
	}
	result, seen := new(decode.Result), map[uint32]bool{}
	for at := order.Uint32(data[4:]); at != 0 && !seen[at]; {
		seen[at] = true
		page, err := readDirectory(data, order, at)
		if err != nil {
			return nil, err
		}
		order.PutUint32(data[4:], at)
		at = page.next
		if page.thumbnail {
			continue
		}
		pixels, err := checked(request, tiff.DecodeConfig, tiff.Decode)
		if unsupported, ok := errors.AsType[tiff.UnsupportedError](err); ok {
			return nil, decode.Refuse(messages.UnsupportedImageType, "is a kind of TIFF that can't be read (%s); save it as PNG or JPEG", string(unsupported))
		}
		if err != nil {
			return nil, err
		}
		if grey, ok := pixels.(*image.Gray); ok && page.fax && page.blackIsZero {
			// The library takes every fax for one in which white is zero.
			for i := range grey.Pix {
				grey.Pix[i] ^= 0xff
			}
		}
		if err := result.AddImage(request, pixels, page.look); err != nil {
			return nil, err
		}
	}
	if len(result.Images) == 0 {
		return nil, decode.Refuse(messages.UnsupportedImageType, "has only a preview, as a camera's raw file does; save it as JPEG")
	}
	return result, nil
}

// directory is what a TIFF says of one page, beside what the library reads.
type directory struct {
	look                        normalise.Look
	thumbnail, fax, blackIsZero bool
	next                        uint32
}

func readDirectory(data []byte, order binary.ByteOrder, at uint32) (directory, error) {
	const entryLength = 12
	const subfileTag, compressionTag, photometricTag, orientationTag, profileTag = 254, 259, 262, 274, 34675
	const group3, group4 = 3, 4
	var page directory
	rest := data[min(int64(at), int64(len(data))):]
	if len(rest) < 2 || len(rest) < 2+entryLength*int(order.Uint16(rest))+4 {
		return page, io.ErrUnexpectedEOF
	}
	count, rest := int(order.Uint16(rest)), rest[2:]
	for ; count > 0; count, rest = count-1, rest[entryLength:] {
		length, value := int64(order.Uint32(rest[4:])), int64(order.Uint32(rest[8:]))
		switch tag, short := order.Uint16(rest), order.Uint16(rest[8:]); {
		case tag == subfileTag:
			page.thumbnail = value&1 != 0
		case tag == compressionTag:
			page.fax = short == group3 || short == group4
		case tag == photometricTag:
			page.blackIsZero = short == 1
		case tag == orientationTag && short <= 8:
			page.look.Orientation = int(short)
		case tag == profileTag && value+length <= int64(len(data)):
			page.look.Profile = data[value : value+length]
		}
	}
	page.next = order.Uint32(rest)
	return page, nil
}
