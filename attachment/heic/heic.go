// Package heic lets a host take HEIC images. A program imports it for that effect alone:
//
//	import _ "troupe/attachment/heic"
//
// It links libheif and libde265, compiled to WebAssembly, which are under the LGPL, version 3.
// They run in a child process of the program. Build with the tag nodynamic, or the program
// needs the system's C library and prefers the system's libheif.
package heic

import (
	"bytes"
	"image"

	"github.com/gen2brain/heic"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/heif"
	"troupe/messages"
)

func init() { decode.Register(decode.Decoder{Name: "heic", Decode: read}) }

func read(request *decode.Request) (*decode.Result, error) {
	picture, err := heif.Read(request.Data)
	if err != nil {
		return nil, err
	}
	if err := request.CheckSize(picture.Size.X, picture.Size.Y); err != nil {
		return nil, err
	}
	pixels, err := heic.Decode(bytes.NewReader(request.Data))
	if err != nil {
		return nil, err
	}
	if isNarrow(pixels) {
		return nil, decode.Refuse(messages.UnsupportedImageType, "is a HEIC too narrow to decode, at %d pixels; save it as PNG", pixels.Bounds().Dx())
	}
	picture.Orientation = 0 // libheif has turned it.
	result := new(decode.Result)
	return result, result.AddImage(request, pixels, picture.Look)
}

// isNarrow reports a picture that the library has garbled. libheif makes every row at least
// 64 samples long, and the library reads them as if it did not.
func isNarrow(pixels image.Image) bool {
	const shortestRow = 64
	if planes, ok := pixels.(*image.YCbCr); ok {
		return planes.CStride < shortestRow
	}
	return pixels.Bounds().Dx() < shortestRow
}
