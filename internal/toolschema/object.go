package toolschema

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// object is a JSON object whose members keep their order, and their values as written.
type object struct {
	names  []string
	values map[string]json.RawMessage
	// partial names the properties of a merged schema that only some of its alternatives
	// describe. The others allow any value there, so that description must narrow no other.
	partial map[string]bool
}

func newObject() *object { return &object{values: map[string]json.RawMessage{}} }

func kindOf(value json.RawMessage) jsontext.Kind { return jsontext.Value(value).Kind() }

// objectOf returns an empty object for a value of another kind.
func objectOf(value json.RawMessage) *object {
	o := newObject()
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if start, err := decoder.ReadToken(); err != nil || start.Kind() != '{' {
		return o
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		member, err := decoder.ReadValue()
		if err != nil {
			break
		}
		o.set(name, json.RawMessage(member.Clone()))
	}
	return o
}

func (o *object) get(name string) json.RawMessage { return o.values[name] }

func (o *object) has(name string) bool { return o.values[name] != nil }

// set replaces a member where it stands, or adds it at the end.
func (o *object) set(name string, value json.RawMessage) {
	if !o.has(name) {
		o.names = append(o.names, name)
	}
	o.values[name] = value
}

// take removes a member and returns its value, or nil.
func (o *object) take(name string) json.RawMessage {
	value := o.values[name]
	if value != nil {
		o.names = slices.DeleteFunc(o.names, func(other string) bool { return other == name })
		delete(o.values, name)
	}
	return value
}

// all yields the members that the object has now. The loop may change them.
func (o *object) all() iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		for _, name := range slices.Clone(o.names) {
			if o.has(name) && !yield(name, o.values[name]) {
				return
			}
		}
	}
}

func (o *object) encode() json.RawMessage {
	text := []byte{'{'}
	for i, name := range o.names {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, encode(name)...), ':'), o.values[name]...)
	}
	return append(text, '}')
}

// describe adds a sentence to a schema's description.
func (o *object) describe(sentence string) {
	if before := decode[string](o.get("description")); before != "" {
		sentence = before + " " + sentence
	}
	o.set("description", encode(sentence))
}

// encode is for strings, booleans and lists of JSON, which always have an encoding.
func encode(value any) json.RawMessage {
	text, _ := messages.Marshal(value)
	return text
}

// decode returns the zero value for JSON that is missing or of another kind.
func decode[T any](value json.RawMessage) T {
	var decoded T
	if messages.Unmarshal(value, &decoded) != nil {
		return *new(T)
	}
	return decoded
}

func listOf(value json.RawMessage) []json.RawMessage { return decode[[]json.RawMessage](value) }

// distinct drops each item that is the same as an earlier one.
func distinct[T ~string | ~[]byte](items []T) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		repeated := seen[string(item)]
		seen[string(item)] = true
		return repeated
	})
}
