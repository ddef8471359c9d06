// Package avif lets a host take AVIF images. A program imports it for that effect alone:
//
//	import _ "troupe/attachment/avif"
//
// It links libavif, compiled to WebAssembly, which runs in a child process of the program.
// Build with the tag nodynamic, or the program needs the system's C library and prefers
// the system's libavif.
package avif

import (
	"bytes"
	"errors"
	"image"

	"github.com/gen2brain/avif"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/heif"
)

func init() { decode.Register(decode.Decoder{Name: "avif", Decode: read}) }

func read(request *decode.Request) (*decode.Result, error) {
	picture, err := heif.Read(request.Data)
	if err != nil {
		return nil, err
	}
	config, err := avif.DecodeConfig(bytes.NewReader(request.Data))
	if err != nil {
		return nil, err
	}
	if err := request.CheckSize(config.Width, config.Height); err != nil {
		return nil, err
	}
	pixels, err := avif.Decode(bytes.NewReader(request.Data))
	if err != nil {
		return nil, err
	}
	if isEmpty(pixels) {
		return nil, errors.New("its pixels are damaged")
	}
	result := new(decode.Result)
	return result, result.AddImage(request, pixels, picture.Look)
}

// isEmpty finds the picture that the library returns, with no error, when its codec fails.
func isEmpty(pixels image.Image) bool {
	size := pixels.Bounds().Size()
	for y := range size.Y {
		for x := range size.X {
			if _, _, _, alpha := pixels.At(x, y).RGBA(); alpha != 0 {
				return false
			}
		}
	}
	return true
}
