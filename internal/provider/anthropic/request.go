package anthropic

import (
	"strings"

	"troupe/internal/provider/wire"
	"troupe/internal/toolschema"
	"troupe/messages"
)

// Encode implements [wire.Format]. It uses the four cache marks for the tools, the shared part
// of the system prompt, the end of the previous request and the end of this one.
func (f *Format) Encode(b *wire.Body, request *messages.ModelRequest) {
	b.Raw(f.begin(request))
	if f.thinking != "" && f.thinks(request.Messages) {
		b.Raw(f.thinking)
	}
	if len(request.Tools) > 0 {
		b.Raw(`,"tools":[`)
		for i, tool := range request.Tools {
			closeObject(b.Item("{").Tool(tool, "input_schema"), f.markIf(i == len(request.Tools)-1))
		}
		b.Raw("]")
	}
	if !messages.Blank(request.System) {
		f.system(b, request)
	}
	b.Raw(`,"messages":[`)
	history := request.Messages
	previousEnd := lastReply(history) - 1
	for i := range history {
		message := &history[i]
		if message.Role == messages.RoleAssistant {
			assistant(b, message.Content)
			continue
		}
		// Results and the user messages after them share one message.
		opens := i == 0 || history[i-1].Role == messages.RoleAssistant
		closes := i == len(history)-1 || history[i+1].Role == messages.RoleAssistant
		marked := i == len(history)-1 || i == previousEnd
		if opens && closes && !marked && message.Role == messages.RoleUser && wire.OnlyText(message.Content) {
			b.Item(`{"role":"user","content":`).Quote(message.Content[0].Text).Raw("}")
			continue
		}
		if opens {
			b.Item(`{"role":"user","content":[`)
		}
		input(b, request, message, f.markIf(marked))
		if closes {
			b.Raw("]}")
		}
	}
	b.Raw("]}")
}

// system writes the part that other sessions share as a block of its own, so that they find it in the cache.
func (f *Format) system(b *wire.Body, request *messages.ModelRequest) {
	shared := request.SharedSystem
	own, isStart := strings.CutPrefix(request.System, shared)
	if !isStart || messages.Blank(shared) {
		shared, own = request.System, ""
	}
	closeObject(b.Raw(`,"system":[{"type":"text","text":`).Quote(shared), f.cacheMark)
	if !messages.Blank(own) {
		b.Raw(`,{"type":"text","text":`).Quote(own).Raw("}")
	}
	b.Raw("]")
}

func (f *Format) markIf(marked bool) string {
	if marked {
		return f.cacheMark
	}
	return ""
}

// begin returns the start of a request.
func (f *Format) begin(request *messages.ModelRequest) string {
	output := toolschema.AdaptOutput(request.OutputSchema, toolschema.Rules{ClosedOutput: true})
	if output.Schema == nil {
		return f.head
	}
	return wire.HeadWith(f.members, f.Options, "output_config", map[string]any{
		"format": map[string]any{"type": "json_schema", "schema": output.Schema},
	})
}

func lastReply(history []messages.ModelMessage) int {
	i := len(history) - 1
	for i >= 0 && history[i].Role != messages.RoleAssistant {
		i--
	}
	return i
}

// closeObject closes a block or a tool, with a cache mark unless that is empty.
func closeObject(b *wire.Body, mark string) { b.Raw(mark).Raw("}") }

func input(b *wire.Body, request *messages.ModelRequest, message *messages.ModelMessage, mark string) {
	if message.Role == messages.RoleUser {
		blocks(b, request, message.Content, mark)
		return
	}
	b.Item(`{"type":"tool_result","tool_use_id":`).Quote(message.CallID)
	if message.IsError {
		b.Raw(`,"is_error":true`)
	}
	blocks(b.Raw(`,"content":[`), request, message.Content, "")
	closeObject(b.Raw("]"), mark)
}

func blocks(b *wire.Body, request *messages.ModelRequest, content []messages.Block, mark string) {
	for i := range content {
		switch block := &content[i]; block.Type {
		case messages.BlockImage:
			b.Item(`{"type":"text","text":`).Quote(wire.ImageLabel(block.Attachment)).Raw("}")
			b.Item(`{"type":"image","source":{"type":"base64","media_type":`).Quote(block.Attachment.MediaType)
			b.Raw(`,"data":"`).Base64(request.Images[block.Attachment.AttachmentID]).Raw(`"}`)
		case messages.BlockText:
			b.Item(`{"type":"text","text":`).Quote(block.Text)
		case messages.BlockReasoning, messages.BlockToolCall, messages.BlockFile:
			continue // Only a reply holds the first two, and no request holds a file.
		}
		if i == len(content)-1 {
			b.Raw(mark)
		}
		b.Raw("}")
	}
}

func assistant(b *wire.Body, content []messages.Block) {
	b.Item(`{"role":"assistant","content":`)
	if wire.OnlyText(content) {
		b.Quote(content[0].Text).Raw("}")
		return
	}
	b.Raw("[")
	content = wire.TrimReasoning(content)
	for i := range content {
		switch block := &content[i]; block.Type {
		case messages.BlockText:
			b.Item(`{"type":"text","text":`).Quote(block.Text).Raw("}")
		case messages.BlockToolCall:
			b.Item(`{"type":"tool_use","id":`).Quote(block.CallID).Raw(`,"name":`).Quote(block.Name)
			b.Raw(`,"input":`).Object(block.Arguments).Raw("}")
		case messages.BlockReasoning:
			thinking(b, block)
		case messages.BlockImage, messages.BlockFile:
			// A reply holds no image.
		}
	}
	b.Raw("]}")
}

// thinking writes a block as it came. One that was cut off has no replay, and stays out.
func thinking(b *wire.Body, block *messages.Block) {
	switch replay := wire.ReplayOf[replay](block); {
	case replay.Redacted != "":
		b.Item(`{"type":"redacted_thinking","data":`).Quote(replay.Redacted).Raw("}")
	case replay.Signature != nil:
		b.Item(`{"type":"thinking","thinking":`).Quote(block.Text).Raw(`,"signature":`).Quote(*replay.Signature).Raw("}")
	}
}

// replay is the signature that goes back with a thinking block. Servers that sign nothing leave
// the signature empty, and still want their thinking back.
type replay struct {
	Signature *string `json:"signature,omitzero"`
	Redacted  string  `json:"redacted,omitempty"`
}
