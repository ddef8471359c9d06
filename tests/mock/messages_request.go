package mock

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

const messagesOptional = "temperature top_p top_k stop_sequences metadata tool_choice output_config service_tier"

type messagesRequest struct {
	envelope
	MaxTokens int                 `json:"max_tokens"`
	System    list[messagesBlock] `json:"system"`
	Messages  []struct {
		Role    messages.Role       `json:"role"`
		Content list[messagesBlock] `json:"content"`
	} `json:"messages"`
	Tools []struct {
		Name         string         `json:"name"`
		Description  string         `json:"description"`
		InputSchema  jsontext.Value `json:"input_schema"`
		CacheControl *cacheControl  `json:"cache_control"`
	} `json:"tools"`
	Thinking struct {
		Type         string `json:"type"`
		BudgetTokens int    `json:"budget_tokens"`
		Display      string `json:"display"`
		BlockBinding *struct {
			Behavior string `json:"prefix_mismatch_behavior"`
		} `json:"block_binding"`
	} `json:"thinking"`
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl"`
}

type messagesBlock struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	ID           string               `json:"id"`
	Name         string               `json:"name"`
	Input        jsontext.Value       `json:"input"`
	ToolUseID    string               `json:"tool_use_id"`
	IsError      bool                 `json:"is_error"`
	Content      *list[messagesBlock] `json:"content"`
	Thinking     *string              `json:"thinking"`
	Signature    string               `json:"signature"`
	Data         string               `json:"data"`
	CacheControl *cacheControl        `json:"cache_control"`
}

func (b messagesBlock) part() (Part, error) {
	switch {
	case b.Type == "text":
		return Part{Text: b.Text}, nil
	case b.Type == "image" && b.Source.Type == "base64":
		return imagePart(b.Source.MediaType, b.Source.Data)
	}
	return Part{}, fmt.Errorf("a block of the type %q is out of place", b.Type)
}

func blocksOf(content list[messagesBlock]) []messagesBlock {
	if content.text != nil {
		return []messagesBlock{{Type: "text", Text: *content.text}}
	}
	return content.items
}

func (o Options) parseMessages(r *Request) error {
	var body messagesRequest
	if err := decode(r.Body, &body); err != nil {
		return err
	}
	if err := cmp.Or(o.checkEnvelope(r, body.envelope, messagesOptional), checkMessagesSettings(r, &body), checkBreakpoints(&body)); err != nil {
		return err
	}
	r.MaxTokens = body.MaxTokens
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, Tool{Name: tool.Name, Description: tool.Description, Schema: []byte(tool.InputSchema)})
	}
	if system, err := body.System.parts(messagesBlock.part); err != nil || system != nil {
		if err := cmp.Or(err, r.addSystem(Message{Parts: system})); err != nil {
			return err
		}
	}
	for i, message := range body.Messages {
		blocks := blocksOf(message.Content)
		if i > 0 && body.Messages[i-1].Role == message.Role || len(blocks) == 0 || strings.HasSuffix(blocks[len(blocks)-1].Type, "thinking") {
			return fmt.Errorf("messages[%d] repeats a role, is empty or ends in thinking", i)
		}
		for _, block := range blocks {
			if err := o.readBlock(r, message.Role, block); err != nil {
				return fmt.Errorf("messages[%d]: %w", i, err)
			}
		}
	}
	if o.Cache {
		r.prefixes = prefixesOf(r, &body)
	}
	r.prefix = o.prefix(r)
	r.unbound = r.unbound && body.Thinking.BlockBinding == nil
	return nil
}

func checkMessagesSettings(r *Request, body *messagesRequest) error {
	thinking := body.Thinking
	switch {
	case body.MaxTokens < 1:
		return errors.New("max_tokens is required")
	case thinking.Type == "enabled" && (thinking.BudgetTokens < 1024 || thinking.BudgetTokens >= body.MaxTokens):
		return errors.New("budget_tokens must be at least 1024 and less than max_tokens")
	case r.Header == nil:
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case thinking.BlockBinding != nil && !strings.Contains(r.Header.Get("Anthropic-Beta"), "thinking-binding-controls-2026-08-01"):
		return errors.New("block_binding needs its beta header")
	}
	return nil
}

func (o Options) readBlock(r *Request, role messages.Role, b messagesBlock) error {
	message := Message{Role: role}
	var err error
	switch string(role) + " " + b.Type {
	case "user text", "user image", "assistant text":
		message.Parts = make([]Part, 1)
		message.Parts[0], err = b.part()
	case "user tool_result":
		message = Message{Role: messages.RoleTool, CallID: b.ToolUseID, IsError: b.IsError}
		if b.Content != nil {
			message.Parts, err = b.Content.parts(messagesBlock.part)
		}
	case "assistant tool_use":
		message.Calls = []ToolCall{{ID: b.ID, Name: b.Name, Arguments: string(b.Input)}}
	case "assistant redacted_thinking":
	case "assistant thinking":
		if b.Thinking == nil || b.CacheControl != nil {
			return errors.New("a thinking block needs its text, and takes no cache_control")
		}
		signature, prefix, _ := strings.Cut(b.Signature, ".")
		r.unbound = r.unbound || prefix != o.prefix(r)
		message.Reasoning, err = *b.Thinking, r.verify(signature, *b.Thinking)
	default:
		err = fmt.Errorf("a %s message can't hold a block of the type %q", role, b.Type)
	}
	r.add(message)
	return err
}

// prefix digests what has been read of a request, up to the reply that is being read.
func (o Options) prefix(r *Request) string {
	if !o.BindThinking {
		return ""
	}
	before := r.Messages
	if len(before) > 0 && r.Last().Role == messages.RoleAssistant {
		before = before[:len(before)-1]
	}
	texts := []string{r.System, fmt.Sprint(r.Tools)}
	for _, message := range before {
		texts = append(texts, fmt.Sprint(message.Texts(), len(message.Images()), message.Calls))
	}
	return digest(texts...)
}
