package imagetest

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// PageCapture returns a 1280×16000 PNG of a [Page].
func PageCapture() []byte { return PNG(Page(1280, 16000)) }

// Page draws numbered lines of 12-pixel text on white, one every 20 pixels.
func Page(width, height int) *image.RGBA {
	const textSize, lineHeight, margin = 12, 20, 16
	regular, err := opentype.Parse(goregular.TTF)
	must(err)
	face, err := opentype.NewFace(regular, &opentype.FaceOptions{Size: textSize, DPI: 72})
	must(err)

	page := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	inks := []color.RGBA{{0x20, 0x20, 0x20, 0xff}, {0x10, 0x50, 0xc0, 0xff}, {0xb0, 0x20, 0x20, 0xff}}
	for line := 1; line*lineHeight <= height; line++ {
		pen := font.Drawer{Dst: page, Src: image.NewUniform(inks[line%len(inks)]), Face: face, Dot: fixed.P(margin, line*lineHeight-5)}
		pen.DrawString(fmt.Sprintf("Line %04d: order %06d was billed 1,018.30 on 18/06; see Illinois, file l1I0O.go, column %d.", line, line*7919, line%97))
	}
	return page
}
