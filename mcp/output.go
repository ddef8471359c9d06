package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/base64"

	"troupe/messages"
	"troupe/registry"
)

// outputOf turns a result into text, images and files. Any other part becomes a note, so
// that the model knows it was there: the tool has run, and no part can undo that.
func outputOf(text json.RawMessage) registry.ToolOutput {
	result := membersOf(text)
	if result.text("resultType") == "input_required" || result.has("inputRequests") {
		return registry.ToolOutput{IsError: true, Content: []messages.Part{note("The server asked for more input, which this host does not give.")}}
	}
	output := registry.ToolOutput{IsError: result.flag("isError")}
	var content []json.RawMessage
	if result.has("content") && messages.Unmarshal(result["content"], &content) != nil {
		content = []json.RawMessage{result["content"]}
	}
	for _, part := range content {
		output.Content = append(output.Content, partOf(part))
	}
	if data := result["structuredContent"]; result.has("structuredContent") && !repeats(data, result["content"], output.Content) {
		output.Content = append(output.Content, jsonPart(data))
	}
	for _, known := range []string{"content", "structuredContent", "isError", "resultType", "_meta"} {
		delete(result, known)
	}
	if len(output.Content) == 0 && (len(result) > 0 || result == nil && len(text) > 0) {
		// The result has a form that the protocol does not know, and is all that the tool said.
		output.Content = append(output.Content, jsonPart(text))
	}
	return output
}

func partOf(text json.RawMessage) messages.Part {
	part := membersOf(text)
	switch kind := part.text("type"); {
	case part == nil:
		return jsonPart(text)
	case kind == "text" && bytes.HasPrefix(part["text"], []byte(`"`)):
		return textPart(part.text("text"))
	case kind == "text" && part.has("text"):
		return jsonPart(part["text"])
	case kind == "image":
		return imagePart(part.text("mimeType"), part.text("data"))
	case kind == "audio":
		return note("Audio of the type %.80q was left out.", part.text("mimeType"))
	case kind == "resource_link":
		return note("Resource %s: %s", part.text("uri"), strings.TrimSpace(part.text("name")+" "+part.text("description")))
	case kind == "resource" && part.has("resource"):
		return resourcePart(membersOf(part["resource"]))
	default:
		return note("A part of the type %.80q could not be read, and was left out.", kind)
	}
}

func resourcePart(resource members) messages.Part {
	uri, mediaType := resource.text("uri"), resource.text("mimeType")
	if resource.text("blob") == "" {
		return textPart(fmt.Sprintf("[Resource %s]\n%s", uri, resource.text("text")))
	}
	if strings.HasPrefix(mediaType, "image/") {
		return imagePart(mediaType, resource.text("blob"))
	}
	data, err := decodeBase64(resource.text("blob"))
	if err != nil {
		return note("The resource %s is not valid base64, and was left out.", uri)
	}
	return messages.Upload{Name: uri, MediaType: mediaType, Bytes: data}.FilePart()
}

func imagePart(mediaType, encoded string) messages.Part {
	data, err := decodeBase64(encoded)
	if err != nil || len(data) == 0 {
		return note("An image whose data is not base64 was left out.")
	}
	return messages.Upload{MediaType: mediaType, Bytes: data}.Part()
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/", "\n", "", "\r", "", "=", "")

// decodeBase64 also takes the forms that servers send by mistake: a data URL, the
// URL alphabet, line breaks and missing padding.
func decodeBase64(encoded string) ([]byte, error) {
	if head, rest, found := strings.Cut(encoded, ";base64,"); found && strings.HasPrefix(head, "data:") {
		encoded = rest
	}
	return base64.RawStdEncoding.DecodeString(standardAlphabet.Replace(encoded))
}

// repeats reports whether structured content says only what the parts do. SDKs put
// a value that is no object under one name, such as {"result": …}, and a list then
// has a part for each item.
func repeats(data, content json.RawMessage, parts []messages.Part) bool {
	if len(parts) == 0 {
		return false
	}
	if slices.ContainsFunc(parts, spelling(data)) {
		return true
	}
	wrapper := membersOf(data)
	for _, value := range wrapper {
		var items []json.RawMessage
		return len(wrapper) == 1 && (sameAs(value)(content) || slices.ContainsFunc(parts, spelling(value)) ||
			messages.Unmarshal(value, &items) == nil &&
				slices.EqualFunc(parts, items, func(part messages.Part, item json.RawMessage) bool { return spelling(item)(part) }))
	}
	return true
}

// spelling returns a test of whether a part's text is a value: that string, or its JSON.
// The value is read once, however many parts are tested.
func spelling(value json.RawMessage) func(messages.Part) bool {
	var text string
	isText, same := messages.Unmarshal(value, &text) == nil, sameAs(value)
	return func(part messages.Part) bool { return isText && text == part.Text || same([]byte(part.Text)) }
}

// sameAs returns a test that ignores spaces and the order of members, but no digit of an integer.
func sameAs(value []byte) func([]byte) bool {
	canonical := func(text []byte) ([]byte, bool) {
		form := jsontext.Value(text).Clone()
		err := form.Canonicalize(jsontext.CanonicalizeRawInts(false))
		return form, err == nil
	}
	want, valid := canonical(value)
	return func(other []byte) bool {
		got, ok := canonical(other)
		return valid && ok && bytes.Equal(got, want)
	}
}

func textPart(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

// jsonPart gives the model a value with the server's order and digits.
func jsonPart(value json.RawMessage) messages.Part {
	// It was decoded from JSON, so it encodes.
	compact, _ := messages.Marshal(value)
	return textPart(string(compact))
}

func note(format string, args ...any) messages.Part {
	return textPart("[" + fmt.Sprintf(format, args...) + "]")
}
