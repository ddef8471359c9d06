package tracing

import (
	"strings"

	"troupe/messages"
)

const (
	// maxText bounds one text, and maxAttribute all the texts of one attribute.
	maxText      = 16 << 10
	maxAttribute = 64 << 10
	maxParts     = 200
)

// excerpts cuts texts to the room that an attribute has left.
type excerpts struct{ room, parts int }

func newExcerpts() *excerpts { return &excerpts{room: maxAttribute} }

func (e *excerpts) of(text string) string {
	limit := min(e.room, maxText)
	e.room -= min(len(text), limit)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// message and part have the JSON of the GenAI conventions.
type message struct {
	Role         messages.Role `json:"role"`
	Parts        []part        `json:"parts"`
	FinishReason string        `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
	FileID    string `json:"file_id,omitempty"`
	Modality  string `json:"modality,omitempty"`
}

func (e *excerpts) partsOf(content []messages.Block) []part {
	parts := []part{}
	for _, block := range content[:min(len(content), maxParts-e.parts)] {
		switch block.Type {
		case messages.BlockText, messages.BlockFile:
			parts = append(parts, part{Type: "text", Content: e.of(block.Text)})
		case messages.BlockReasoning:
			parts = append(parts, part{Type: "reasoning", Content: e.of(block.Text)})
		case messages.BlockToolCall:
			parts = append(parts, part{Type: "tool_call", ID: e.of(block.CallID), Name: e.of(block.Name), Arguments: e.of(block.Arguments)})
		case messages.BlockImage:
			if ref := block.Cites(); ref != nil {
				parts = append(parts, part{Type: "file", Modality: "image", FileID: ref.AttachmentID})
			}
		}
	}
	e.parts += len(parts)
	return parts
}

// addInput adds what has come since the last reply. The spans of earlier calls have the
// rest, and with all of it a trace would grow with the square of its length.
func (s *span) addInput(request *messages.ModelRequest) {
	history := request.Messages
	start := len(history)
	for start > max(len(history)-maxParts, 0) && history[start-1].Role != messages.RoleAssistant {
		start--
	}
	e := newExcerpts()
	var input []message
	for _, m := range history[start:] {
		if m.Role == messages.RoleTool {
			input = append(input, message{Role: m.Role, Parts: []part{{Type: "tool_call_response", ID: m.CallID, Response: e.of(messages.TextOf(m.Content))}}})
		} else {
			input = append(input, message{Role: m.Role, Parts: e.partsOf(m.Content)})
		}
	}
	s.json("gen_ai.input.messages", input)
	if request.System != "" {
		s.json("gen_ai.system_instructions", []part{{Type: "text", Content: newExcerpts().of(request.System)}})
	}
}

func (s *span) addOutput(content []messages.Block, reason string) {
	s.json("gen_ai.output.messages", []message{{Role: messages.RoleAssistant, Parts: newExcerpts().partsOf(content), FinishReason: reason}})
}

func (s *span) json(key string, value any) {
	if text, err := messages.Marshal(value); err == nil {
		s.text(key, string(text))
	}
}
