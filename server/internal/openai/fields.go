package openai

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// optional tells a field that was left out, which changes nothing, from a null, which clears.
type optional[T any] struct {
	Given bool
	Value T
}

func (o *optional[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	o.Given = true
	return json.UnmarshalDecode(decoder, &o.Value)
}

func (o optional[T]) applyTo(field *T) {
	if o.Given {
		*field = o.Value
	}
}

// textOr is a field that takes a string in place of a list.
type textOr[T any] struct {
	Text *string
	List []T
}

func (t *textOr[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &t.Text)
	}
	return json.UnmarshalDecode(decoder, &t.List)
}

// typed is an object whose type says which other fields it has.
type typed struct {
	Type string `json:"type"`
}

// typeOf reads only an object's type, so that one that is not supported is refused for that and not for its fields.
func typeOf(raw jsontext.Value) string {
	var object typed
	_ = messages.Unmarshal(raw, &object)
	return object.Type
}

// only refuses a setting that is neither left out nor one of the values that say what Troupe does anyway.
func only(name, value, why string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return unsupported(fmt.Sprintf("%s %.40q", name, value), why)
}

// never refuses a setting that is switched on.
func never(name string, on bool, why string) error {
	if on {
		return unsupported(name, why)
	}
	return nil
}

func checkEnvironment(name string, raw jsontext.Value, vaultIDs []string) error {
	kind := typeOf(raw)
	if kind == "" {
		return messages.Invalid(`%s is required, and must be {"type": "none"}`, name)
	}
	return cmp.Or(only(name, kind, lacks["environments"], "none"), gate.DecodeField(name, raw, new(typed)),
		never("vault_ids", len(vaultIDs) > 0, lacks["vaults"]))
}

// metadata is the API's, which holds only strings.
type metadata map[string]string

func (m metadata) encode() (stdjson.RawMessage, error) {
	const maxPairs, maxKey, maxValue = 16, 64, 512
	if len(m) > maxPairs {
		return nil, messages.Invalid("metadata has %d pairs; the limit is %d", len(m), maxPairs)
	}
	for key, value := range m {
		if utf8.RuneCountInString(key) > maxKey || utf8.RuneCountInString(value) > maxValue {
			return nil, messages.Invalid("metadata[%.80q] is too long; a key has up to %d characters, and a value %d", key, maxKey, maxValue)
		}
	}
	return messages.Marshal(m)
}

// metadataOf gives a value that Troupe's own API set, and that is no string, as its JSON.
func metadataOf(stored stdjson.RawMessage) metadata {
	if len(stored) <= len("{}") {
		return nil
	}
	var values map[string]jsontext.Value
	_ = messages.Unmarshal(stored, &values)
	shown := make(metadata, len(values))
	for key, value := range values {
		text := string(value)
		if value.Kind() == '"' {
			_ = messages.Unmarshal(value, &text)
		}
		shown[key] = text
	}
	return shown
}

// content is a piece of a message or of a tool's result, in either direction.
type content struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitzero"`
	ImageURL string  `json:"image_url,omitzero"`
}

func textContent(kind, text string) content { return content{Type: kind, Text: &text} }

type inputMessage struct {
	Type    string          `json:"type"`
	Role    string          `json:"role"`
	Content textOr[content] `json:"content"`
}

// partsOfMessages makes one message of several, so that the model gets all of them or none.
func partsOfMessages(name string, input []inputMessage) (parts []messages.Part, _ error) {
	for i, message := range input {
		at := fmt.Sprintf("%s[%d]", name, i)
		more, err := partsOf(at+".content", message.Content)
		err = cmp.Or(only(at+".type", message.Type, "send messages", "message"),
			only(at+".role", message.Role, "send a user's messages, and the rest as instructions", "user"), err)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	if len(parts) == 0 {
		return nil, messages.Invalid("%s needs a message with some content", name)
	}
	return parts, nil
}

func textPart(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

func partsOf(name string, given textOr[content]) ([]messages.Part, error) {
	if given.Text != nil {
		return []messages.Part{textPart(*given.Text)}, nil
	}
	parts := make([]messages.Part, len(given.List))
	for i, piece := range given.List {
		switch {
		case piece.Type == "input_text" && piece.Text != nil && piece.ImageURL == "":
			parts[i] = textPart(*piece.Text)
		case piece.Type == "input_image" && piece.Text == nil:
			header, data, _ := strings.Cut(piece.ImageURL, ",")
			if !strings.HasPrefix(header, "data:") || !strings.HasSuffix(header, ";base64") {
				return nil, unsupported(fmt.Sprintf("the image_url of %s[%d]", name, i), "the host fetches nothing; send the image as data:image/png;base64,…")
			}
			parts[i] = messages.Part{Type: messages.BlockImage, Data: data}
		default:
			return nil, messages.Invalid(`%s[%d] must be {"type": "input_text", "text"} or {"type": "input_image", "image_url"}`, name, i)
		}
	}
	return parts, nil
}

// contentOf shows what a session was given. An image is shown by its address in Troupe's own
// API, since a page of items could not hold the bytes. A file is shown as the model sees it.
func contentOf(sessionID string, blocks []messages.Block) (shown []content) {
	for _, block := range blocks {
		switch block.Type {
		case messages.BlockText:
			shown = append(shown, textContent("input_text", block.Text))
		case messages.BlockImage:
			shown = append(shown, content{Type: "input_image", ImageURL: "/v1/sessions/" + sessionID + "/attachments/" + block.Attachment.AttachmentID})
		case messages.BlockFile:
			shown = append(shown, textContent("input_text", fmt.Sprintf("[file %s]\n%s", block.Attachment.Name, block.Text)))
		case messages.BlockReasoning, messages.BlockToolCall:
		}
	}
	return shown
}

// plainText is [contentOf] for the places that take only text.
func plainText(blocks []messages.Block) string {
	var lines []string
	for _, piece := range contentOf("", blocks) {
		if piece.Text == nil {
			piece.Text = new("[image]")
		}
		lines = append(lines, *piece.Text)
	}
	return strings.Join(lines, "\n")
}

func agentContent(text string) []content { return []content{textContent("output_text", text)} }
