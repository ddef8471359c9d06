// Package responses speaks OpenAI's Responses API. The service stores nothing:
// each request holds the whole history, with reasoning in its encrypted form.
package responses

import (
	"net/http"
	"strings"

	"troupe/internal/provider/wire"
	"troupe/internal/toolschema"
	"troupe/messages"
)

// Format is the Responses API for one model.
type Format struct {
	wire.Options
	members map[string]any
	head    string
}

// New returns the format.
func New(options wire.Options) *Format {
	members := map[string]any{"store": false}
	// Models from before reasoning refuse to be asked for it.
	if !strings.HasPrefix(options.Model, "gpt-4") && !strings.HasPrefix(options.Model, "gpt-3") {
		members["include"] = []string{"reasoning.encrypted_content"}
	}
	if options.MaxTokens > 0 {
		members["max_output_tokens"] = options.MaxTokens
	}
	if options.ReasoningEffort != "" {
		members["reasoning"] = map[string]string{"effort": options.ReasoningEffort}
	}
	options.AddCacheRetention(members)
	return &Format{Options: options, members: members, head: wire.Head(members, options)}
}

// Endpoint implements [wire.Format].
func (f *Format) Endpoint() (string, http.Header) { return "responses", wire.Bearer(f.APIKey) }

// Encode implements [wire.Format].
func (f *Format) Encode(b *wire.Body, request *messages.ModelRequest) {
	b.Raw(f.begin(request))
	if key := f.CacheKey(request); key != "" {
		b.Raw(`,"prompt_cache_key":`).Quote(key)
	}
	if len(request.Tools) > 0 {
		b.Raw(`,"tools":[`)
		for _, tool := range request.Tools {
			// Strict is the default, and refuses a schema with an optional property.
			b.Item(`{"type":"function","strict":false,`).Tool(tool, "parameters").Raw("}")
		}
		b.Raw("]")
	}
	b.Raw(`,"input":[`)
	// As instructions, the prompt would come back in three events of every stream.
	if !messages.Blank(request.System) {
		b.Item(`{"role":"system","content":`).Quote(request.System).Raw("}")
	}
	for i := range request.Messages {
		switch message := &request.Messages[i]; message.Role {
		case messages.RoleUser:
			user(b, request, message.Content)
		case messages.RoleTool:
			result(b, request, message)
		case messages.RoleAssistant:
			assistant(b, wire.TrimReasoning(message.Content))
		}
	}
	b.Raw("]}")
}

// begin returns the start of a request.
func (f *Format) begin(request *messages.ModelRequest) string {
	output := toolschema.AdaptOutput(request.OutputSchema, f.Profile.Schemas)
	if output.Schema == nil {
		return f.head
	}
	return wire.HeadWith(f.members, f.Options, "text", map[string]any{
		"format": map[string]any{"type": "json_schema", "name": "output", "schema": output.Schema, "strict": output.Strict},
	})
}

func user(b *wire.Body, request *messages.ModelRequest, content []messages.Block) {
	b.Item(`{"role":"user","content":`)
	if wire.OnlyText(content) {
		b.Quote(content[0].Text).Raw("}")
		return
	}
	parts(b.Raw("["), request, content)
	b.Raw("]}")
}

func result(b *wire.Body, request *messages.ModelRequest, message *messages.ModelMessage) {
	b.Item(`{"type":"function_call_output","call_id":`).Quote(message.CallID).Raw(`,"output":`)
	if len(wire.Attached(message.Content)) == 0 {
		b.Quote(wire.ResultText(message)).Raw("}")
		return
	}
	b.Raw("[")
	if message.IsError {
		b.Item(`{"type":"input_text","text":"Error:"}`)
	}
	parts(b, request, message.Content)
	b.Raw("]}")
}

func parts(b *wire.Body, request *messages.ModelRequest, content []messages.Block) {
	for i := range content {
		switch block := &content[i]; block.Type {
		case messages.BlockImage:
			b.Item(`{"type":"input_text","text":`).Quote(wire.ImageLabel(block.Attachment)).Raw("}")
			b.Item(`{"type":"input_image","detail":"auto","image_url":`).DataURL(request, block.Attachment).Raw("}")
		case messages.BlockText:
			b.Item(`{"type":"input_text","text":`).Quote(block.Text).Raw("}")
		case messages.BlockReasoning, messages.BlockToolCall, messages.BlockFile:
			// Only a reply holds the first two, and no request holds a file.
		}
	}
}

// replay is what goes back with an item.
type replay struct {
	ID        string `json:"id,omitempty"`
	Encrypted string `json:"encrypted,omitempty"`
	// Phase tells a model's commentary from its final answer.
	Phase string `json:"phase,omitempty"`
}

// assistant writes a reply's items. The service pairs reasoning with what follows
// it by their ids, so an item keeps its id only after reasoning that is sent too.
func assistant(b *wire.Body, content []messages.Block) {
	paired := false
	for i := range content {
		block := &content[i]
		replay := wire.ReplayOf[replay](block)
		switch block.Type {
		case messages.BlockReasoning:
			if paired = replay.Encrypted != ""; !paired {
				continue
			}
			b.Item(`{"type":"reasoning","encrypted_content":`).Quote(replay.Encrypted).Raw(`,"summary":[`)
			if block.Text != "" {
				b.Item(`{"type":"summary_text","text":`).Quote(block.Text).Raw("}")
			}
			b.Raw("]")
		case messages.BlockToolCall:
			b.Item(`{"type":"function_call","call_id":`).Quote(block.CallID).Raw(`,"name":`).Quote(block.Name)
			b.Raw(`,"arguments":`).Quote(block.Arguments)
		case messages.BlockText:
			text(b, block.Text, replay.Phase, paired && replay.ID != "")
		case messages.BlockImage, messages.BlockFile:
			continue // A reply holds no image.
		}
		if paired && replay.ID != "" {
			b.Raw(`,"id":`).Quote(replay.ID)
		}
		b.Raw("}")
	}
}

// text leaves its item open. One with an id must have the form in which it came.
func text(b *wire.Body, text, phase string, hasID bool) {
	b.Item(`{"type":"message","role":"assistant","content":`)
	if hasID {
		b.Raw(`[{"type":"output_text","annotations":[],"text":`).Quote(text).Raw(`}],"status":"completed"`)
	} else {
		b.Quote(text)
	}
	if phase != "" {
		b.Raw(`,"phase":`).Quote(phase)
	}
}
