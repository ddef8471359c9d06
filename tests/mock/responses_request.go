package mock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

const responsesOptional = "temperature top_p user metadata tool_choice parallel_tool_calls reasoning text truncation prompt_cache_key service_tier"

type responsesRequest struct {
	envelope
	Instructions    string          `json:"instructions"`
	Input           []responsesItem `json:"input"`
	Include         []string        `json:"include"`
	Store           *bool           `json:"store"`
	MaxOutputTokens int             `json:"max_output_tokens"`
	Tools           []struct {
		Type string `json:"type"`
		function
	} `json:"tools"`
}

type responsesItem struct {
	Type      string              `json:"type"`
	ID        string              `json:"id"`
	Status    string              `json:"status"`
	Role      messages.Role       `json:"role"`
	Phase     string              `json:"phase"`
	Content   list[responsesPart] `json:"content"`
	CallID    string              `json:"call_id"`
	Name      string              `json:"name"`
	Arguments string              `json:"arguments"`
	Output    list[responsesPart] `json:"output"`
	Summary   []responsesPart     `json:"summary"`
	Encrypted string              `json:"encrypted_content"`
}

type responsesPart struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	ImageURL    string `json:"image_url"`
	Detail      string `json:"detail"`
	Annotations []any  `json:"annotations"`
}

func (p responsesPart) input() (Part, error) {
	switch p.Type {
	case "input_text":
		return Part{Text: p.Text}, nil
	case "input_image":
		return dataURL(p.ImageURL)
	}
	return Part{}, fmt.Errorf("input can't hold a part of the type %q", p.Type)
}

func (p responsesPart) output() (Part, error) {
	if p.Type != "output_text" {
		return Part{}, fmt.Errorf("output can't hold a part of the type %q", p.Type)
	}
	return Part{Text: p.Text}, nil
}

func (o Options) parseResponses(r *Request) error {
	var body responsesRequest
	if err := decode(r.Body, &body); err != nil {
		return err
	}
	if err := o.checkEnvelope(r, body.envelope, responsesOptional); err != nil {
		return err
	}
	r.System, r.MaxTokens = body.Instructions, body.MaxOutputTokens
	r.wantsEncrypted = slices.Contains(body.Include, "reasoning.encrypted_content")
	for _, tool := range body.Tools {
		if r.Tools = append(r.Tools, tool.tool()); tool.Type != "function" || tool.Strict == nil || *tool.Strict {
			return fmt.Errorf("the tool %q must be a function with strict: false", tool.Name)
		}
	}
	for i := range body.Input {
		if err := cmp.Or(checkPairing(body.Input, i), r.readItem(body.Input[i])); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

func (it responsesItem) isOutput() bool {
	return it.Type == "reasoning" || it.Type == "function_call" || it.Role == messages.RoleAssistant
}

func checkPairing(items []responsesItem, i int) error {
	if items[i].Type == "reasoning" && (i+1 == len(items) || !items[i+1].isOutput()) {
		return errors.New("a reasoning item lacks its following item")
	}
	return nil
}

func (r *Request) readItem(it responsesItem) error {
	message := Message{Role: messages.RoleAssistant}
	var err error
	switch cmp.Or(it.Type, "message") + " " + string(it.Role) {
	case "message system", "message developer":
		message.Parts, err = it.Content.parts(responsesPart.input)
		return cmp.Or(err, r.addSystem(message))
	case "message user":
		message.Role = messages.RoleUser
		message.Parts, err = it.Content.parts(responsesPart.input)
	case "message assistant":
		message.Parts, err = it.Content.parts(responsesPart.output)
	case "function_call ":
		message.Calls = []ToolCall{{ID: it.CallID, Name: it.Name, Arguments: it.Arguments}}
	case "function_call_output ":
		message.Parts, err = it.Output.parts(responsesPart.input)
		message = result(it.CallID, message.Parts)
	case "reasoning ":
		if it.Summary == nil || !strings.HasPrefix(it.ID, "rs_") {
			return errors.New("a reasoning item needs its id and a summary")
		}
		for _, part := range it.Summary {
			message.Reasoning += part.Text
		}
		err = r.verify(it.Encrypted, it.ID)
	default:
		return fmt.Errorf("unknown item of the type %q and the role %q", it.Type, it.Role)
	}
	r.add(message)
	return err
}
