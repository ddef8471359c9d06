package decode

import (
	"context"
	"image"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// CheckSize refuses an image of a size that the request does not allow.
func (r *Request) CheckSize(width, height int) error {
	switch {
	case max(width, height) > r.MaxDimension:
		return Refuse(messages.ImageDimensionTooLarge, "is %d×%d pixels; scale it down to at most %d a side", width, height, r.MaxDimension)
	case int64(width)*int64(height) > int64(r.MaxPixels):
		return Refuse(messages.ImageTooManyPixels, "is %d×%d pixels; scale it down to at most %g megapixels", width, height, float64(r.MaxPixels)/1e6)
	}
	return nil
}

// Images returns what one picture has become.
func Images(header normalise.Header, images []normalise.Image) (result []Image) {
	for _, normalised := range images {
		result = append(result, Image{normalised, messages.Dimensions{Width: header.Width, Height: header.Height}})
	}
	return result
}

// AddImage normalises decoded pixels, and adds the images that they become.
func (r *Result) AddImage(request *Request, pixels image.Image, look normalise.Look) error {
	header, images, err := normalise.Pixels(context.Background(), pixels, look)
	r.Images = append(r.Images, Images(header, images)...)
	if len(r.Images) > request.MaxImages {
		return Refuse(messages.TooManyImages, "makes over %d images; send it in parts", request.MaxImages)
	}
	return err
}
