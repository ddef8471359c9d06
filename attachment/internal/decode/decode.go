// Package decode runs the decoders of documents and of rare or large images, each
// in a child process of the program's own binary. A decoder that crashes, or passes
// its time or memory, costs one request, and a host that meets no such file starts none.
//
// A decoder's package calls [Register] from its init function. In a child, that call
// serves requests and never returns, so the program's main, or its tests, never start.
package decode

import (
	"fmt"
	"os"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// Request is a file to decode, and the bounds on what may come of it.
type Request struct {
	Data []byte
	// MaxMemory bounds the resident size of the decoder's process, in bytes.
	MaxMemory int64
	// MaxText bounds the bytes of a document's text, and MaxPictures those of its pages' pictures.
	MaxText, MaxPictures int
	// MaxPixels and MaxDimension bound an image, and MaxImages how many a file may become.
	MaxPixels, MaxDimension, MaxImages int
}

// Result is a document, or else the Images that an image file became.
type Result struct {
	MediaType string
	// Text is UTF-8.
	Text  []byte
	Pages []Page

	Images []Image
}

// Page is a page, a slide or a sheet.
type Page struct {
	// Start is where its heading is in the text, in bytes.
	Start int
	// Picture is set if the text does not say what the page shows.
	Picture *normalise.Image
}

// Image is a normalised image, with the size at which it was sent.
type Image struct {
	normalise.Image
	Original messages.Dimensions
}

// Refusal is a fault of the file. Its Problem completes a sentence that begins with
// the file's name, and says what to do.
type Refusal struct {
	Reason  messages.Reason
	Problem string
}

func (r *Refusal) Error() string { return r.Problem }

// Refuse returns a [Refusal].
func Refuse(reason messages.Reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

// Decoder reads one family of formats.
type Decoder struct {
	Name string
	// Prepare, unless nil, runs once, before the child gives up the file system and sees any
	// request. cache is a folder for what is slow to make, or "" if there is none.
	Prepare func(cache string) error
	// Decode returns a [Refusal], or any other error for a file that is damaged.
	Decode func(*Request) (*Result, error)
}

// The environment variables that tell a child what it is.
const (
	decoderVariable = "TROUPE_DECODER"
	cacheVariable   = "TROUPE_DECODER_CACHE"
)

// registered is written only by init functions.
var registered = map[string]bool{}

// Register makes a decoder available to the program. Call it only from an init function.
func Register(decoder Decoder) {
	registered[decoder.Name] = true
	if os.Getenv(decoderVariable) != decoder.Name {
		return
	}
	if err := serve(decoder); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Has reports whether the program links the decoder with a name.
func Has(name string) bool { return registered[name] }
