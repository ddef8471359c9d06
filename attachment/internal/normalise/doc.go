// Package normalise turns an image file into what every provider takes: an
// upright, 8-bit sRGB PNG or JPEG without metadata, of at most [MaxSide] pixels
// a side and [MaxBytes] bytes. The same file always gives the same bytes.
//
// Libraries do all decoding and encoding. This package reads only containers,
// to learn a file's size, orientation and profile, and to write its stripped form:
// the first picture and nothing else. A decoder sees only that form, so it can't
// find a picture other than the one that was judged. Where the stripped form is
// already fit, it is the result, and no pixel changes.
//
// Otherwise each channel is turned and shrunk on its own, in one step, and
// colours are converted afterwards, when there are fewer of them.
package normalise
