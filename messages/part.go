package messages

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxParts bounds the parts of one message.
const MaxParts = 4096

// Part is a piece of a message as a caller sends it. It has no way to cite a
// stored attachment: only admission makes a [Ref]. An image or a file has the fields of an [Upload].
type Part struct {
	Type      BlockType `json:"type" enum:"text,image,file"`
	Text      string    `json:"text,omitempty"`
	MediaType string    `json:"mediaType,omitempty"`
	Data      string    `json:"data,omitempty"`
	Name      string    `json:"name,omitempty"`
	Bytes     []byte    `json:"-"`
}

// Upload is an image or a file as a caller sends it. Its bytes decide its type. Of
// MediaType, only the charset of a text file counts.
type Upload struct {
	MediaType string `json:"mediaType" required:"false"`
	// Data is the file as canonical base64.
	Data string `json:"data"`
	Name string `json:"name,omitempty"`
	// Bytes is the file itself, which a Go caller may give in place of Data. It must
	// not change while the host works on it. In JSON it is written as Data, so both
	// forms of a request have the same digest and can be sent over HTTP.
	Bytes []byte `json:"-"`
}

// Part returns an image as a piece of a message.
func (u Upload) Part() Part {
	return Part{Type: BlockImage, MediaType: u.MediaType, Data: u.Data, Name: u.Name, Bytes: u.Bytes}
}

// FilePart returns any file as a piece of a message. An image that is sent this way is an image.
func (u Upload) FilePart() Part {
	part := u.Part()
	part.Type = BlockFile
	return part
}

// Check reports a part that a caller may not send, or of which some would be ignored.
func (p Part) Check() error {
	switch p.Type {
	case BlockText:
		if p.Data != "" || len(p.Bytes) > 0 {
			return errors.New("is text but has data; send an image or a file as a part of its own")
		}
		return nil
	case BlockImage, BlockFile:
		if p.Text != "" {
			return fmt.Errorf("has the type %q but has text; send text as a part of its own", p.Type)
		}
		return nil
	case BlockReasoning, BlockToolCall:
	}
	return fmt.Errorf(`has the type %.40q; it must be "text", "image" or "file"`, p.Type)
}

// MarshalJSONTo writes Bytes as Data. [Marshal] uses it.
func (p Part) MarshalJSONTo(to *jsontext.Encoder) error {
	type plain Part
	return marshalFile(to, (*plain)(&p), &p.Data, p.Bytes)
}

// MarshalJSONTo writes Bytes as Data. [Marshal] uses it.
func (u Upload) MarshalJSONTo(to *jsontext.Encoder) error {
	type plain Upload
	return marshalFile(to, (*plain)(&u), &u.Data, u.Bytes)
}

// MarshalJSON does the same for encoding/json.
func (p Part) MarshalJSON() ([]byte, error) { return Marshal(p) }

// MarshalJSON does the same for encoding/json.
func (u Upload) MarshalJSON() ([]byte, error) { return Marshal(u) }

// marshalFile encodes value, having set its field data to file if that is given.
func marshalFile(to *jsontext.Encoder, value any, data *string, file []byte) error {
	if len(file) > 0 {
		if *data != "" {
			return errors.New("an attachment has both Data and Bytes; give only one")
		}
		*data = base64.StdEncoding.EncodeToString(file)
	}
	return json.MarshalEncode(to, value)
}
