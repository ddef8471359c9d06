package wire

import (
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// Body is a JSON request under construction. Images stay where they are, and
// become base64 only as the body is sent.
type Body struct {
	text   []byte
	images []splice
}

// splice is an image whose base64 belongs at an offset of the text.
type splice struct {
	at   int
	data []byte
}

// Raw appends JSON as it is.
func (b *Body) Raw(text string) *Body {
	b.text = append(b.text, text...)
	return b
}

// Value appends an encoded value.
func (b *Body) Value(value []byte) *Body {
	b.text = append(b.text, value...)
	return b
}

// Object appends JSON that a model wrote. What strict parsers refuse in it, such as
// half of a surrogate pair, is replaced.
func (b *Body) Object(text string) *Body {
	var err error
	if b.text, err = jsontext.AppendFormat(b.text, []byte(text), tolerant); err != nil {
		b.text = append(b.text[:len(b.text)-len(text)], "{}"...)
	}
	return b
}

// Item begins an element of the open array.
func (b *Body) Item(text string) *Body {
	if b.text[len(b.text)-1] != '[' {
		b.text = append(b.text, ',')
	}
	return b.Raw(text)
}

// Base64 appends data, without quotes.
func (b *Body) Base64(data []byte) *Body {
	b.images = append(b.images, splice{at: len(b.text), data: data})
	return b
}

// DataURL appends an image of the request as a string.
func (b *Body) DataURL(request *messages.ModelRequest, ref *messages.Ref) *Body {
	return b.Raw(`"data:`).Raw(ref.MediaType).Raw(";base64,").Base64(request.Images[ref.AttachmentID]).Raw(`"`)
}

// Tool appends a tool's name, description and, as the member named key, its schema.
func (b *Body) Tool(tool messages.ToolSpec, key string) *Body {
	b.Raw(`"name":`).Quote(tool.Name)
	if tool.Description != "" {
		b.Raw(`,"description":`).Quote(tool.Description)
	}
	return b.Raw(",").Quote(key).Raw(":").Value(tool.InputSchema)
}

// Head returns the start of every request to a model: an open object with the
// given members and the model's extra ones.
func Head(members map[string]any, options Options) string {
	all := map[string]any{"model": options.Model, "stream": true}
	maps.Copy(all, members)
	maps.Copy(all, options.ExtraBody)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text := Marshal(all)
	return string(text[:len(text)-1])
}

// HeadWith is [Head] for a request that adds fields to the object under a name. That
// object keeps the model's other fields, and stays out if the model's settings omit it.
func HeadWith(members map[string]any, options Options, name string, fields map[string]any) string {
	before, extra := options.ExtraBody[name]
	if extra && before == nil {
		return Head(members, options)
	}
	if !extra {
		before = members[name]
	}
	var kept map[string]jsontext.Value
	// A value that is no object is replaced.
	_ = messages.Unmarshal(Marshal(before), &kept)
	merged := map[string]any{}
	for field, value := range kept {
		merged[field] = value
	}
	maps.Copy(merged, fields)
	extraBody := map[string]any{}
	maps.Copy(extraBody, options.ExtraBody)
	extraBody[name], options.ExtraBody = merged, extraBody
	return Head(members, options)
}

// Marshal encodes a value that is known to have an encoding.
func Marshal(value any) []byte {
	text, err := messages.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
