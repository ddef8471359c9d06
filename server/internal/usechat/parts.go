package usechat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// ChatMessage is the AI SDK's UIMessage.
type ChatMessage struct {
	ID       string          `json:"id"`
	Role     messages.Role   `json:"role" enum:"user,assistant"`
	Metadata json.RawMessage `json:"metadata,omitzero" doc:"What a user's message was sent with or, for a reply, {sessionId, reason?, error?, output?}."`
	Parts    []ChatPart      `json:"parts"`
}

// replyMetadata has a Reason once the reply's last turn has ended.
type replyMetadata struct {
	SessionID string                 `json:"sessionId"`
	Reason    messages.TurnEndReason `json:"reason,omitempty"`
	Error     *messages.Failure      `json:"error,omitempty"`
	Output    json.RawMessage        `json:"output,omitzero"`
}

// ChatPart is any part of a UI message. Its Type says which fields it has.
type ChatPart struct {
	Type  string `json:"type"`
	State string `json:"state,omitempty"`
	Text  string `json:"text,omitempty"`

	MediaType string `json:"mediaType,omitempty"`
	Filename  string `json:"filename,omitempty"`
	URL       string `json:"url,omitempty"`

	// ID and Parts belong to a steering message.
	ID    string     `json:"id,omitempty"`
	Parts []ChatPart `json:"parts,omitempty"`

	ToolCallID string          `json:"toolCallId,omitempty"`
	Input      json.RawMessage `json:"input,omitzero"`
	Output     json.RawMessage `json:"output,omitzero"`
	ErrorText  string          `json:"errorText,omitempty"`
	Approval   *ChatApproval   `json:"approval,omitempty"`
	// ProviderExecuted is false only while a call waits for this client, which is when useChat calls onToolCall.
	ProviderExecuted bool `json:"providerExecuted,omitzero"`
	// arguments is the call's Input as the model wrote it, or has so far.
	arguments string
}

// ChatApproval is the question that a call waits on, and the client's answer.
type ChatApproval struct {
	ID       string `json:"id"`
	Approved *bool  `json:"approved,omitzero"`
	Reason   string `json:"reason,omitempty"`
}

// The types of part. That of a call is toolPrefix and the tool's name.
const (
	textPart      = "text"
	reasoningPart = "reasoning"
	filePart      = "file"
	steeringPart  = "steering-message"
	stepStart     = "step-start"
	toolPrefix    = "tool-"
)

// The states of text and reasoning, and then those of a call.
const (
	streaming = "streaming"
	done      = "done"

	inputStreaming    = "input-streaming"
	inputAvailable    = "input-available"
	approvalRequested = "approval-requested"
	approvalResponded = "approval-responded"
	outputAvailable   = "output-available"
	outputError       = "output-error"
	outputDenied      = "output-denied"
)

func attachmentPath(sessionID string) string { return "/v1/sessions/" + sessionID + "/attachments/" }

// contentParts translates what a user sent, or what a tool gave.
func contentParts(sessionID string, content []messages.Block) []ChatPart {
	parts := make([]ChatPart, 0, len(content))
	for _, block := range content {
		if ref := block.Cites(); ref != nil {
			parts = append(parts, ChatPart{Type: filePart, MediaType: ref.MediaType, Filename: ref.Name, URL: attachmentPath(sessionID) + ref.AttachmentID})
		} else if block.Text != "" {
			parts = append(parts, ChatPart{Type: textPart, Text: block.Text})
		}
	}
	return parts
}

// stepParts translates a reply of the model's.
func stepParts(sessionID string, message messages.Message) (parts []ChatPart) {
	for _, block := range message.Content {
		switch {
		case block.Type == messages.BlockToolCall:
			parts = append(parts, callPart(sessionID, block))
		case block.Text != "":
			parts = append(parts, ChatPart{Type: string(block.Type), State: done, Text: block.Text})
		}
	}
	return parts
}

func appendDraft(parts []ChatPart, draft []messages.Block) []ChatPart {
	for i, block := range draft {
		part := ChatPart{Type: string(block.Type), State: streaming, Text: block.Text}
		if block.Type == messages.BlockToolCall {
			id := cmp.Or(block.CallID, fmt.Sprint("draft-", i))
			part = ChatPart{Type: toolPrefix + block.Name, State: inputStreaming, ToolCallID: id, ProviderExecuted: true, arguments: block.Arguments}
		}
		parts = append(parts, part)
	}
	return parts
}

func newCall(id, name, arguments string) ChatPart {
	return ChatPart{Type: toolPrefix + name, State: inputAvailable, ToolCallID: id, Input: valueOf(arguments), ProviderExecuted: true, arguments: arguments}
}

func callPart(sessionID string, block messages.MessageBlock) ChatPart {
	part := newCall(block.CallID, block.Name, block.Arguments)
	switch result := block.Result; {
	case result == nil:
	case result.Code == messages.ToolDenied:
		part.State, part.Approval = outputDenied, &ChatApproval{ID: block.CallID, Approved: new(false)}
	case result.IsError:
		part.State, part.ErrorText = outputError, cmp.Or(messages.TextOf(result.Content), string(result.Code))
	case len(messages.Citations(result.Content)) > 0:
		part.State, part.Output = outputAvailable, encode(contentParts(sessionID, result.Content))
	default:
		part.State, part.Output = outputAvailable, valueOf(messages.TextOf(result.Content))
	}
	return part
}

// valueOf returns text that is a JSON object or array as that, and any other as a string.
func valueOf(text string) json.RawMessage {
	if value := jsontext.Value(text); (value.Kind() == '{' || value.Kind() == '[') && value.IsValid() {
		return json.RawMessage(value)
	}
	return encode(text)
}

// encode is for values whose only raw JSON has been checked, and which therefore can't fail.
func encode(value any) json.RawMessage {
	text, _ := messages.Marshal(value)
	return text
}

func takesApproval(question messages.Question) bool {
	return question.Kind == messages.AskApproval || question.Kind == messages.AskPlanReview
}

// callIDOf names the part that holds a question. A descendant's call has no part but the question's own.
func callIDOf(sessionID string, question messages.Question) string {
	if question.SessionID != sessionID || question.CallID == "" {
		return question.QuestionID
	}
	return question.CallID
}

// withQuestions returns a step as it is while the client has questions to answer. Other calls that
// have no result are left out for now, since useChat sends no answers while a call of the step is open.
func withQuestions(sessionID string, step []ChatPart, questions []messages.Question) []ChatPart {
	step = slices.Clone(step)
	for _, question := range questions {
		id := callIDOf(sessionID, question)
		i := slices.IndexFunc(step, func(part ChatPart) bool { return part.ToolCallID == id })
		if i < 0 {
			i, step = len(step), append(step, questionPart(id, question))
		}
		if takesApproval(question) {
			step[i].State, step[i].Approval = approvalRequested, &ChatApproval{ID: question.QuestionID}
		} else {
			step[i].ProviderExecuted = false
		}
	}
	return slices.DeleteFunc(step, func(part ChatPart) bool { return part.State == inputAvailable && part.ProviderExecuted })
}

func questionPart(id string, question messages.Question) ChatPart {
	switch question.Kind {
	case messages.AskInput:
		return newCall(id, "ask_user_question", string(encode(struct {
			Question string   `json:"question"`
			Options  []string `json:"options,omitempty"`
		}{question.Question, question.Options})))
	case messages.AskPlanReview:
		return newCall(id, "exit_plan_mode", string(encode(map[string]string{"plan": question.Plan})))
	default:
		return newCall(id, question.Name, cmp.Or(question.Arguments, "{}"))
	}
}

func (p *ChatPart) toolName() string { return strings.TrimPrefix(p.Type, toolPrefix) }
