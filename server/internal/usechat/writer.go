package usechat

import (
	"encoding/json"
	"strconv"
	"strings"

	"troupe/messages"
)

// chunk is any of the AI SDK's UIMessageChunks. Its Type says which fields it has.
type chunk struct {
	Type  string     `json:"type"`
	ID    string     `json:"id,omitzero"`
	Delta string     `json:"delta,omitzero"`
	Parts []ChatPart `json:"parts,omitzero"`

	ToolCallID       string          `json:"toolCallId,omitzero"`
	ToolName         string          `json:"toolName,omitzero"`
	InputTextDelta   string          `json:"inputTextDelta,omitzero"`
	Input            json.RawMessage `json:"input,omitzero"`
	Output           json.RawMessage `json:"output,omitzero"`
	ProviderExecuted *bool           `json:"providerExecuted,omitzero"`
	ApprovalID       string          `json:"approvalId,omitzero"`
	Approved         *bool           `json:"approved,omitzero"`

	MessageID       string          `json:"messageId,omitzero"`
	MessageMetadata json.RawMessage `json:"messageMetadata,omitzero"`
	FinishReason    string          `json:"finishReason,omitzero"`
	ErrorText       string          `json:"errorText,omitzero"`
	Data            json.RawMessage `json:"data,omitzero"`
	Transient       bool            `json:"transient,omitzero"`
}

// writer knows what a client shows of a reply, and writes the chunks that make that what it should be.
// Where parts have only grown, it sends what is new. After any other change, such as a failed
// attempt, it has the client drop the step, and sends the step again.
type writer struct {
	// steps counts those that the client has begun, and parts are those of the last.
	steps int
	parts []ChatPart
	// stale says that the client has the last step from an earlier stream, so parts are not known.
	stale   bool
	records []messages.Record
}

func (w *writer) emit(c chunk) { w.records = append(w.records, messages.Record{JSON: encode(&c)}) }

// take returns the chunks since it was last called.
func (w *writer) take() []messages.Record {
	records := w.records
	w.records = nil
	return records
}

func (w *writer) show(steps [][]ChatPart) {
	switch {
	case w.steps > len(steps):
		w.showStep(nil)
	case w.steps > 0:
		w.showStep(steps[w.steps-1])
	}
	for w.steps < len(steps) {
		w.finishStep()
		w.emit(chunk{Type: "start-step"})
		w.steps, w.parts, w.stale = w.steps+1, nil, false
		w.showStep(steps[w.steps-1])
	}
}

func (w *writer) finishStep() {
	if w.steps > 0 {
		w.emit(chunk{Type: "finish-step"})
	}
}

func (w *writer) showStep(parts []ChatPart) {
	grown := !w.stale && len(parts) >= len(w.parts)
	for i := 0; grown && i < len(w.parts); i++ {
		grown = continues(&w.parts[i], &parts[i])
	}
	if !grown {
		w.emit(chunk{Type: "reset-step"})
		w.parts, w.stale = nil, false
	}
	for i := range parts {
		old, part := &ChatPart{}, &parts[i]
		if i < len(w.parts) {
			old = &w.parts[i]
		}
		switch {
		case part.Type == textPart || part.Type == reasoningPart:
			w.showText(strconv.Itoa(i), old, part)
		case part.Type != steeringPart:
			w.showCall(old, part)
		case old.Type == "":
			w.emit(chunk{Type: steeringPart, ID: part.ID, Parts: part.Parts})
		}
	}
	w.parts = parts
}

// continues reports whether chunks can make one part of another.
func continues(old, part *ChatPart) bool {
	if old.Type != part.Type || old.ToolCallID != part.ToolCallID || old.ID != part.ID {
		return false
	}
	switch old.State {
	case streaming:
		return strings.HasPrefix(part.Text, old.Text)
	case inputStreaming:
		return part.State != inputStreaming || strings.HasPrefix(part.arguments, old.arguments)
	case inputAvailable:
		return part.State != inputStreaming
	default:
		return part.State == old.State && part.Text == old.Text
	}
}

func (w *writer) showText(id string, old, part *ChatPart) {
	if old.Type == "" {
		w.emit(chunk{Type: part.Type + "-start", ID: id})
	}
	if len(part.Text) > len(old.Text) {
		w.emit(chunk{Type: part.Type + "-delta", ID: id, Delta: part.Text[len(old.Text):]})
	}
	if part.State == done && old.State != done {
		w.emit(chunk{Type: part.Type + "-end", ID: id})
	}
}

func (w *writer) showCall(old, part *ChatPart) {
	id := part.ToolCallID
	if part.State == inputStreaming {
		if old.Type == "" {
			w.emit(chunk{Type: "tool-input-start", ToolCallID: id, ToolName: part.toolName(), ProviderExecuted: &part.ProviderExecuted})
		}
		if len(part.arguments) > len(old.arguments) {
			w.emit(chunk{Type: "tool-input-delta", ToolCallID: id, InputTextDelta: part.arguments[len(old.arguments):]})
		}
		return
	}
	if old.Input == nil || old.ProviderExecuted != part.ProviderExecuted {
		w.emit(chunk{Type: "tool-input-available", ToolCallID: id, ToolName: part.toolName(), Input: part.Input, ProviderExecuted: &part.ProviderExecuted})
	}
	if part.State == old.State {
		return
	}
	if part.Approval != nil {
		w.emit(chunk{Type: "tool-approval-request", ToolCallID: id, ApprovalID: part.Approval.ID})
	}
	switch part.State {
	case outputDenied:
		w.emit(chunk{Type: "tool-approval-response", ApprovalID: part.Approval.ID, Approved: part.Approval.Approved})
		w.emit(chunk{Type: "tool-output-denied", ToolCallID: id})
	case outputAvailable:
		w.emit(chunk{Type: "tool-output-available", ToolCallID: id, Output: part.Output})
	case outputError:
		w.emit(chunk{Type: "tool-output-error", ToolCallID: id, ErrorText: part.ErrorText})
	}
}
