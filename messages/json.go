package messages

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A tool or a model may hand over any bytes as text. They become U+FFFD, so
// that no input makes an event unwritable.
var encoding = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	json.Deterministic(true),
)

// Marshal encodes a value as it is stored and served. Equal values give equal
// bytes, on one line.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, encoding) }

// MarshalTo is [Marshal] for a value that is too large to copy.
func MarshalTo(w io.Writer, v any) error { return json.MarshalWrite(w, v, encoding) }

// Unmarshal decodes what [Marshal] wrote. It ignores members it does not know.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, encoding) }
