package mock

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

const chatOptional = `temperature top_p stop seed user n tool_choice parallel_tool_calls response_format reasoning_effort
	frequency_penalty presence_penalty prompt_cache_key metadata service_tier store verbosity`

type chatRequest struct {
	envelope
	Messages []chatMessage `json:"messages"`
	Tools    []struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	} `json:"tools"`
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
	StreamOptions       *struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      *bool          `json:"strict"`
}

func (f function) tool() Tool {
	return Tool{Name: f.Name, Description: f.Description, Schema: []byte(f.Parameters)}
}

type chatMessage struct {
	Role             string         `json:"role"`
	Content          list[chatPart] `json:"content"`
	ToolCallID       string         `json:"tool_call_id"`
	ToolCalls        []chatCall     `json:"tool_calls"`
	Reasoning        string         `json:"reasoning"`
	ReasoningContent *string        `json:"reasoning_content"`
	ReasoningDetails []struct {
		Type      string `json:"type"`
		Text      string `json:"text"`
		Signature string `json:"signature"`
		Index     int    `json:"index"`
	} `json:"reasoning_details"`
}

type chatPart struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
	Thinking []chatPart `json:"thinking"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent *struct {
		Google struct {
			ThoughtSignature string `json:"thought_signature"`
		} `json:"google"`
	} `json:"extra_content"`
}

func (o Options) parseChat(r *Request) error {
	var body chatRequest
	if err := decode(r.Body, &body); err != nil {
		return err
	}
	optional := chatOptional
	if o.Dialect == "openrouter" {
		optional += " reasoning cache_control"
	}
	if err := cmp.Or(o.checkEnvelope(r, body.envelope, optional), o.checkChatSettings(&body)); err != nil {
		return err
	}
	r.MaxTokens = cmp.Or(body.MaxCompletionTokens, body.MaxTokens)
	r.wantsUsage = body.StreamOptions != nil && body.StreamOptions.IncludeUsage
	for _, tool := range body.Tools {
		if r.Tools = append(r.Tools, tool.Function.tool()); tool.Type != "function" {
			return errors.New("a tool's type is not function")
		}
	}
	previous := ""
	for i, message := range body.Messages {
		if err := cmp.Or(o.checkChatMessage(r, message, previous), o.readChatMessage(r, message)); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		previous = message.Role
	}
	return nil
}

var reasoningModel = regexp.MustCompile(`^(o\d|gpt-[5-9])`)

func (o Options) checkChatSettings(body *chatRequest) error {
	switch {
	case body.Tools != nil && len(body.Tools) == 0:
		return errors.New("tools is empty")
	case body.MaxTokens != 0 && reasoningModel.MatchString(body.Model):
		return errors.New("a reasoning model takes max_completion_tokens, not max_tokens")
	case o.Dialect == "mistral" && (body.MaxCompletionTokens != 0 || body.StreamOptions != nil):
		return errors.New("max_completion_tokens and stream_options are not permitted")
	}
	return nil
}

var shortCallID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// checkChatMessage applies the rules of a dialect.
func (o Options) checkChatMessage(r *Request, m chatMessage, previous string) error {
	switch {
	case (o.Dialect == "mistral" || o.Dialect == "llama.cpp") && m.Role == "user" && previous == "user":
		return errors.New("the chat template wants roles to alternate")
	case o.Dialect == "mistral" && m.Role == "user" && previous == "tool":
		return errors.New("a user message can't follow a tool message")
	case o.Dialect == "deepseek" && len(m.ToolCalls) > 0 && m.ReasoningContent == nil:
		return errors.New("reasoning_content must be passed back")
	case o.Dialect == "kimi" && len(m.ToolCalls) > 0 && *cmp.Or(m.ReasoningContent, new("")) == "":
		return errors.New("thinking is enabled, so a message with a tool call needs reasoning_content")
	}
	for i, call := range m.ToolCalls {
		switch {
		case call.Type != "function":
			return errors.New("a call's type is not function")
		case o.Dialect == "mistral" && !shortCallID.MatchString(call.ID):
			return fmt.Errorf("the call id %q is not 9 letters and digits", call.ID)
		case o.Dialect != "gemini" && call.ExtraContent != nil:
			return errors.New("extra_content is not permitted")
		case o.Dialect != "gemini" || i > 0:
		case call.ExtraContent == nil:
			return errors.New("the first call lacks a thought_signature")
		case call.ExtraContent.Google.ThoughtSignature != "skip_thought_signature_validator":
			if err := r.verify(call.ExtraContent.Google.ThoughtSignature, call.Function.Name); err != nil {
				return err
			}
		}
	}
	for _, detail := range m.ReasoningDetails {
		if err := r.verify(detail.Signature, detail.Text); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) readChatMessage(r *Request, m chatMessage) error {
	message := Message{Role: messages.Role(m.Role), Reasoning: m.Reasoning + *cmp.Or(m.ReasoningContent, new(""))}
	if items := m.Content.items; o.Dialect == "mistral" && len(items) > 0 && len(items[0].Thinking) > 0 {
		message.Reasoning, m.Content.items = items[0].Thinking[0].Text, items[1:]
	}
	var err error
	message.Parts, err = m.Content.parts(func(part chatPart) (Part, error) {
		switch {
		case part.Type == "text":
			return Part{Text: part.Text}, nil
		case part.Type == "image_url" && m.Role == "user":
			return dataURL(part.ImageURL.URL)
		}
		return Part{}, fmt.Errorf("a %s message can't hold a part of the type %q", m.Role, part.Type)
	})
	switch m.Role {
	case "system", "developer":
		return cmp.Or(err, r.addSystem(message))
	case "tool":
		message = result(m.ToolCallID, message.Parts)
	case "assistant":
		if n := len(r.Messages); n > 0 && r.Messages[n-1].Role == messages.RoleAssistant {
			return errors.New("two assistant messages follow each other")
		}
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
	case "user":
	default:
		return fmt.Errorf("unknown role %q", m.Role)
	}
	r.add(message)
	return err
}

func (r *Request) addSystem(m Message) error {
	if len(r.Messages) > 0 || messages.Blank(m.Text()) {
		return errors.New("a system prompt is blank, or does not come first")
	}
	r.System = strings.TrimPrefix(r.System+"\n"+m.Text(), "\n")
	return nil
}
