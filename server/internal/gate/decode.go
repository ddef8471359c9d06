package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// maxItems bounds each list in a body.
const maxItems = messages.MaxParts

var decoding = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(countItems)),
)

// countItems stops a list before it grows: "{}," decodes to thirty times its size.
func countItems(decoder *jsontext.Decoder, _ any) error {
	if kind, items := decoder.StackIndex(decoder.StackDepth()); kind == '[' && items >= maxItems {
		return messages.Errorf(messages.RequestTooLarge, "%s has more than %d items", fieldPath(decoder.StackPointer().Parent()), maxItems)
	}
	return errors.ErrUnsupported
}

func newDecoder(r io.Reader) *jsontext.Decoder { return jsontext.NewDecoder(r, decoding) }

// decodeJSON reads one value, which is all that the input may hold. Its errors are refusals.
func decodeJSON(decoder *jsontext.Decoder, into any, required bool) error {
	if decoder.PeekKind() == 0 {
		_, err := decoder.ReadToken()
		switch {
		case !errors.Is(err, io.EOF):
			return explain(err)
		case required:
			return malformed("this route needs a JSON body")
		}
		return nil
	}
	if err := json.UnmarshalDecode(decoder, into); err != nil {
		return explain(err)
	}
	switch _, err := decoder.ReadToken(); {
	case err == nil:
		return malformed("the body holds more than one JSON value")
	case !errors.Is(err, io.EOF):
		return explain(err)
	}
	return nil
}

// DecodeField reads a field that a body kept as raw JSON, by the same rules and with the same refusals.
func DecodeField[T any](name string, raw []byte, into *T) error {
	named, _ := messages.Marshal(map[string]jsontext.Value{name: raw})
	return decodeJSON(newDecoder(bytes.NewBuffer(named)), &map[string]*T{name: into}, true)
}

// explain words a decoder's error without Go's names, and without the value at fault.
func explain(err error) error {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		return refusal
	}
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return malformed("the body is not JSON: %.120s at byte %d", fault.Err, fault.ByteOffset)
	}
	fault, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return malformed("the body is not JSON")
	case errors.Is(err, json.ErrUnknownName):
		return messages.Invalid("%s has the unknown field %.80q; it takes: %s",
			fieldPath(fault.JSONPointer.Parent()), fault.JSONPointer.LastToken(), fieldsOf(fault.GoType))
	default:
		return messages.Invalid("%s must be %s", fieldPath(fault.JSONPointer), shapeOf(fault.GoType))
	}
}

func malformed(format string, args ...any) error {
	return newProblem(http.StatusBadRequest, messages.RequestInvalid, format, args...)
}

// fieldPath names a value as a client's code would: content[2].data.
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			fmt.Fprintf(&path, "[%s]", token)
		} else {
			fmt.Fprintf(&path, ".%.80s", token)
		}
	}
	if path.Len() == 0 {
		return "the body"
	}
	return fmt.Sprintf("%.200s", strings.TrimPrefix(path.String(), "."))
}

func fieldsOf(t reflect.Type) string {
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "-" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func shapeOf(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return `a time with its offset, such as "2030-01-02T09:00:00Z"`
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number that is not negative"
	}
}
