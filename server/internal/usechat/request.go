package usechat

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

const (
	submitMessage     = "submit-message"
	regenerateMessage = "regenerate-message"
	// maxRecent is how many of a request's last messages are kept. The reply that a client
	// answers is its last, unless some messages wait behind it.
	maxRecent    = 16
	maxMessageID = 200
	// maxParts is more than a prompt may have, because a long reply comes back with its answers.
	maxParts = 1 << 15
)

// ChatRequest is the body that useChat's default transport sends.
type ChatRequest struct {
	ID       string `json:"id" doc:"The chat's id."`
	Messages recent `json:"messages" doc:"Only the last two are needed, and the one that messageId names."`
	Trigger  string `json:"trigger,omitempty" enum:"submit-message,regenerate-message"`
	// MessageID names the message that is edited, or the reply that is answered or regenerated.
	MessageID string `json:"messageId,omitempty"`
}

// SentMessage is a UI message as a client sends it. Its parts are decoded only if they are needed.
type SentMessage struct {
	ID       string            `json:"id"`
	Role     messages.Role     `json:"role"`
	Parts    []json.RawMessage `json:"parts"`
	Metadata json.RawMessage   `json:"metadata,omitzero"`
	// MessageID is the id again, which useChat leaves in a message that was edited by its parts.
	MessageID string `json:"messageId,omitempty"`
	// unknown is the name of a field that is none of these. It matters only if the message is new.
	unknown string
}

// ChatSteer is a message for the reply that is under way. Its ID makes it safe to repeat.
type ChatSteer struct {
	ID    string            `json:"id"`
	Parts []json.RawMessage `json:"parts"`
}

// recent is the last messages of a list, which may be of any length.
type recent []SentMessage

// manyParts takes the place of the gate's bound on every list, which a long chat would pass, with one on parts.
var manyParts = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(
	func(from *jsontext.Decoder, _ *json.RawMessage) error {
		if _, parts := from.StackIndex(from.StackDepth()); parts >= maxParts {
			return messages.Errorf(messages.RequestTooLarge, "a message has more than %d parts", maxParts)
		}
		return errors.ErrUnsupported
	},
))

// UnmarshalJSONFrom drops the earlier messages as it reads.
func (r *recent) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if from.PeekKind() != '[' {
		return jsonv2.UnmarshalDecode(from, (*[]SentMessage)(r))
	}
	if _, err := from.ReadToken(); err != nil {
		return err
	}
	for from.PeekKind() != ']' {
		var message struct {
			SentMessage
			Others jsontext.Value `json:",embed"`
		}
		if err := jsonv2.UnmarshalDecode(from, &message, manyParts); err != nil {
			return err
		}
		message.unknown = firstName(message.Others)
		*r = append(slices.Delete(*r, 0, max(len(*r)+1-maxRecent, 0)), message.SentMessage)
	}
	_, err := from.ReadToken()
	return err
}

// firstName returns that of an object's first member, or "" if there is no object.
func firstName(object jsontext.Value) string {
	if object == nil {
		return ""
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.ReadToken()
	name, _ := decoder.ReadToken()
	return name.String()
}

// userPart has the fields of a part that a user's message may have.
type userPart struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	State     string `json:"state"`
	MediaType string `json:"mediaType"`
	Filename  string `json:"filename"`
	URL       string `json:"url"`
}

// decodeUserPart refuses a field that would be lost, such as providerMetadata.
func decodeUserPart(i int, raw json.RawMessage) (part userPart, _ error) {
	var decoded struct {
		*userPart
		Others jsontext.Value `json:",embed"`
	}
	decoded.userPart = &part
	switch err := messages.Unmarshal(raw, &decoded); {
	case err != nil:
		return part, messages.Invalid("parts[%d] is not a part of a UI message", i)
	case part.Type != textPart && part.Type != filePart:
		return part, messages.Invalid(`parts[%d] has the type %.40q; a user's message takes only "text" and "file"`, i, part.Type)
	case decoded.Others != nil:
		return part, messages.Invalid("parts[%d] has the field %.80q, which the host can't keep; put it in the message's metadata", i, firstName(decoded.Others))
	default:
		return part, nil
	}
}

func decodeParts(raw []json.RawMessage) ([]ChatPart, error) {
	parts := make([]ChatPart, len(raw))
	for i := range raw {
		// A steering message's own parts are never needed, and nothing bounds their number.
		flat := struct {
			*ChatPart
			Parts jsontext.Value `json:"parts"`
		}{ChatPart: &parts[i]}
		if messages.Unmarshal(raw[i], &flat) != nil {
			return nil, messages.Invalid("parts[%d] is not a part of a UI message", i)
		}
	}
	return parts, nil
}

func checkMessageID(id string) error {
	if id == "" || len(id) > maxMessageID {
		return messages.Invalid("the message's id has %d bytes; it must have 1 to %d", len(id), maxMessageID)
	}
	return nil
}

// content turns the parts of a user's message into those of a prompt.
func (c chat) content(raw []json.RawMessage) ([]messages.Part, error) {
	content, read := make([]messages.Part, len(raw)), 0
	for i := range raw {
		part, err := decodeUserPart(i, raw[i])
		if err != nil {
			return nil, err
		}
		if part.Type == textPart {
			content[i] = messages.Part{Type: messages.BlockText, Text: part.Text}
			continue
		}
		upload, err := c.upload(i, part)
		if err != nil {
			return nil, err
		}
		content[i], read = upload.FilePart(), read+len(upload.Bytes)
		if limits := c.Caller.Limits().Images; limits != nil && read > limits.MaxMessageBytes {
			return nil, messages.Errorf(messages.RequestTooLarge, "the message's files have over %d bytes; send fewer", limits.MaxMessageBytes)
		}
	}
	return content, nil
}

// upload reads a data URL, or a file that the chat has already, as an edited message keeps.
func (c chat) upload(i int, part userPart) (upload messages.Upload, err error) {
	upload = messages.Upload{MediaType: part.MediaType, Name: part.Filename}
	if id, stored := strings.CutPrefix(part.URL, attachmentPath(c.sessionID)); stored {
		_, upload.Bytes, err = c.Caller.Attachment(c.Context(), c.sessionID, id)
		return upload, err
	}
	header, data, _ := strings.Cut(part.URL, ",")
	mediaType, isData := strings.CutPrefix(header, "data:")
	if !isData {
		return upload, messages.Invalid("parts[%d].url must be a data URL, since the host fetches no file", i)
	}
	mediaType, isBase64 := strings.CutSuffix(mediaType, ";base64")
	if strings.Contains(mediaType, "charset=") {
		upload.MediaType = mediaType
	}
	if isBase64 {
		upload.Data = data
		return upload, nil
	}
	text, err := url.PathUnescape(data)
	if err != nil {
		return upload, messages.Invalid("parts[%d].url is a data URL with a broken escape", i)
	}
	upload.Bytes = []byte(text)
	return upload, nil
}
