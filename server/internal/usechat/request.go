package usechat

import (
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
	Messages recent `json:"messages" doc:"Only the last one is needed."`
	Trigger  string `json:"trigger,omitempty" enum:"submit-message,regenerate-message"`
	// MessageID names the message that is edited, or the reply that is answered or regenerated.
	MessageID string `json:"messageId,omitempty"`
}

// SentMessage is a UI message as a client sends it. Its parts are decoded only if they are needed.
type SentMessage struct {
	ID    string            `json:"id"`
	Role  messages.Role     `json:"role"`
	Parts []json.RawMessage `json:"parts"`
}

// ChatSteer is a message for the reply that is under way. Its ID makes it safe to repeat.
type ChatSteer struct {
	ID    string            `json:"id"`
	Parts []json.RawMessage `json:"parts"`
}

// recent is the last messages of a list, which may be of any length.
type recent []SentMessage

// lenient lets a message have fields of the client's own, such as metadata. It also takes the
// place of the gate's bound on every list, which a long chat would pass, with one on parts.
var lenient = jsonv2.JoinOptions(jsonv2.RejectUnknownMembers(false), jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(
	func(from *jsontext.Decoder, _ *json.RawMessage) error {
		if _, parts := from.StackIndex(from.StackDepth()); parts >= maxParts {
			return messages.Errorf(messages.RequestTooLarge, "a message has more than %d parts", maxParts)
		}
		return errors.ErrUnsupported
	},
)))

// UnmarshalJSONFrom drops the earlier messages as it reads.
func (r *recent) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if from.PeekKind() != '[' {
		return jsonv2.UnmarshalDecode(from, (*[]SentMessage)(r))
	}
	if _, err := from.ReadToken(); err != nil {
		return err
	}
	for from.PeekKind() != ']' {
		var message SentMessage
		if err := jsonv2.UnmarshalDecode(from, &message, lenient); err != nil {
			return err
		}
		*r = append(slices.Delete(*r, 0, max(len(*r)+1-maxRecent, 0)), message)
	}
	_, err := from.ReadToken()
	return err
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
	parts, err := decodeParts(raw)
	if err != nil {
		return nil, err
	}
	content, read := make([]messages.Part, len(parts)), 0
	for i, part := range parts {
		switch part.Type {
		case textPart:
			content[i] = messages.Part{Type: messages.BlockText, Text: part.Text}
		case filePart:
			upload, err := c.upload(i, part)
			if err != nil {
				return nil, err
			}
			content[i], read = upload.FilePart(), read+len(upload.Bytes)
			if limits := c.Caller.Limits().Images; limits != nil && read > limits.MaxMessageBytes {
				return nil, messages.Errorf(messages.RequestTooLarge, "the message's files have over %d bytes; send fewer", limits.MaxMessageBytes)
			}
		default:
			return nil, messages.Invalid(`parts[%d] has the type %.40q; a user's message takes only "text" and "file"`, i, part.Type)
		}
	}
	return content, nil
}

// upload reads a data URL, or a file that the chat has already, as an edited message keeps.
func (c chat) upload(i int, part ChatPart) (upload messages.Upload, err error) {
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

// answerIn returns the answer that the client has put in a reply's parts, if it has.
func answerIn(parts []ChatPart, callID string, question messages.Question) (messages.AnswerRequest, bool) {
	i := slices.IndexFunc(parts, func(part ChatPart) bool { return part.ToolCallID == callID })
	if i < 0 {
		return messages.AnswerRequest{}, false
	}
	part := parts[i]
	if takesApproval(question) {
		approval := part.Approval
		if approval == nil || approval.ID != question.QuestionID || approval.Approved == nil {
			return messages.AnswerRequest{}, false
		}
		answer := messages.AnswerRequest{Approve: approval.Approved}
		if !*approval.Approved {
			answer.Text = approval.Reason
		}
		return answer, true
	}
	text := part.ErrorText
	if part.State == outputAvailable && messages.Unmarshal(part.Output, &text) != nil {
		text = string(part.Output)
	}
	answer := messages.AnswerRequest{Text: text}
	if question.Kind == messages.AskTool {
		answer = messages.AnswerRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}, IsError: part.State == outputError}
	}
	return answer, part.State == outputAvailable || part.State == outputError
}
