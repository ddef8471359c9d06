// Package openai speaks Chat Completions, as OpenAI and the many servers that
// imitate it do. Requests differ by [wire.Profile]; one decoder reads them all.
package openai

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"net/http"

	"troupe/internal/provider/wire"
	"troupe/internal/toolschema"
	"troupe/messages"
)

// Format is Chat Completions for one model.
type Format struct {
	wire.Options
	members map[string]any
	head    string
}

// New returns the format.
func New(options wire.Options) *Format {
	profile, members := options.Profile, map[string]any{}
	if !profile.NoStreamOptions {
		members["stream_options"] = map[string]bool{"include_usage": true}
	}
	switch limit := options.MaxTokens; {
	case limit > 0 && profile.OldMaxTokens:
		members["max_tokens"] = limit
	case limit > 0:
		members["max_completion_tokens"] = limit
	}
	switch effort := options.ReasoningEffort; {
	case effort != "" && profile.Gateway:
		members["reasoning"] = map[string]string{"effort": effort}
	case effort != "":
		members["reasoning_effort"] = effort
	}
	if options.CachesThroughGateway() {
		members["cache_control"] = options.CacheControl()
	} else {
		options.AddCacheRetention(members)
	}
	if profile.AutoCaching {
		members["providerOptions"] = map[string]any{"gateway": map[string]string{"caching": "auto"}}
	}
	return &Format{Options: options, members: members, head: wire.Head(members, options)}
}

// Endpoint implements [wire.Format].
func (f *Format) Endpoint() (string, http.Header) { return "chat/completions", wire.Bearer(f.APIKey) }

// Encode implements [wire.Format].
func (f *Format) Encode(b *wire.Body, request *messages.ModelRequest) {
	head, tools := f.begin(request)
	b.Raw(head)
	if key := f.CacheKey(request); key != "" {
		b.Raw(`,"prompt_cache_key":`).Quote(key)
	}
	if len(tools) > 0 {
		b.Raw(`,"tools":[`)
		for _, tool := range tools {
			b.Item(`{"type":"function","function":{`).Tool(tool, "parameters").Raw("}}")
		}
		b.Raw("]")
	}
	b.Raw(`,"messages":[`)
	if !messages.Blank(request.System) {
		b.Item(`{"role":"system","content":`).Quote(request.System).Raw("}")
	}
	for rest := request.Messages; len(rest) > 0; {
		if rest[0].Role == messages.RoleAssistant {
			f.assistant(b, rest[0].Content)
			rest = rest[1:]
			continue
		}
		var results, users []messages.ModelMessage
		results, rest = wire.Leading(rest, messages.RoleTool)
		users, rest = wire.Leading(rest, messages.RoleUser)
		f.input(b, request, results, users)
	}
	b.Raw("]}")
}

// begin returns the start of a request, and the tools that can go with it.
func (f *Format) begin(request *messages.ModelRequest) (head string, tools []messages.ToolSpec) {
	output := toolschema.AdaptOutput(request.OutputSchema, f.Profile.Schemas)
	needsTools := len(request.Tools) > 0 && !request.OutputDue
	if output.Schema == nil || f.Profile.NoOutputMode || needsTools && !f.Profile.OutputWithTools {
		return f.head, request.Tools
	}
	if f.Profile.OutputWithTools {
		tools = request.Tools
	}
	return wire.HeadWith(f.members, f.Options, "response_format", map[string]any{
		"type": "json_schema", "json_schema": map[string]any{"name": "output", "schema": output.Schema, "strict": output.Strict},
	}), tools
}

// input writes what lies between two assistant messages. Tool messages take only
// text, and chat templates may refuse two user messages in a row. So one user
// message follows the results, with their images and all that users said.
func (f *Format) input(b *wire.Body, request *messages.ModelRequest, results, users []messages.ModelMessage) {
	var images []messages.Block
	for i := range results {
		result := &results[i]
		id, text := f.callID(result.CallID), wire.ResultText(result)
		attached := wire.Attached(result.Content)
		if len(attached) > 0 {
			images = append(images, messages.Text("Images from the result of the tool call "+id+":"))
			images = append(images, attached...)
			if text == "" {
				text = "The result's images are in the next user message."
			}
		}
		b.Item(`{"role":"tool","tool_call_id":`).Quote(id).Raw(`,"content":`).Quote(text).Raw("}")
	}
	if len(images)+len(users) == 0 {
		return
	}
	if f.Profile.BridgeResults && len(results) > 0 {
		b.Item(`{"role":"assistant","content":"I have the results."}`)
	}
	b.Item(`{"role":"user","content":`)
	if len(images) == 0 && len(users) == 1 && wire.OnlyText(users[0].Content) {
		b.Quote(users[0].Content[0].Text).Raw("}")
		return
	}
	parts(b.Raw("["), request, images)
	for i := range users {
		parts(b, request, users[i].Content)
	}
	b.Raw("]}")
}

func parts(b *wire.Body, request *messages.ModelRequest, content []messages.Block) {
	for i := range content {
		switch block := &content[i]; block.Type {
		case messages.BlockImage:
			b.Item(`{"type":"text","text":`).Quote(wire.ImageLabel(block.Attachment)).Raw("}")
			b.Item(`{"type":"image_url","image_url":{"url":`).DataURL(request, block.Attachment).Raw("}}")
		case messages.BlockText:
			b.Item(`{"type":"text","text":`).Quote(block.Text).Raw("}")
		case messages.BlockReasoning, messages.BlockToolCall, messages.BlockFile:
			// Only a reply holds the first two, and no request holds a file.
		}
	}
}

func (f *Format) assistant(b *wire.Body, content []messages.Block) {
	calls, text := wire.Has(content, messages.BlockToolCall), messages.TextOf(content)
	reasoning, replay := f.reasoning(content, calls)
	b.Item(`{"role":"assistant","content":`)
	switch {
	case replay.Key == keyThinking:
		b.Raw(`[{"type":"thinking","thinking":[{"type":"text","text":`).Quote(reasoning).Raw("}]}")
		if text != "" {
			b.Item(`{"type":"text","text":`).Quote(text).Raw("}")
		}
		b.Raw("]")
	case text == "":
		b.Raw("null")
	default:
		b.Quote(text)
	}
	if replay.Key == keyReasoning || replay.Key == keyReasoningContent {
		b.Raw(",").Quote(replay.Key).Raw(":").Quote(reasoning)
	}
	if len(replay.Details) > 0 {
		b.Raw(`,"reasoning_details":`).Value(replay.Details)
	}
	if calls {
		f.calls(b, content)
	}
	b.Raw("}")
}

// reasoning returns what goes back with a message. Services need the reasoning
// that led to a tool call, and have no use for any other.
func (f *Format) reasoning(content []messages.Block, calls bool) (text string, replay reasoningReplay) {
	for i := range content {
		if block := &content[i]; block.Type == messages.BlockReasoning && (calls || f.Profile.AlwaysReasoning) {
			text, replay = block.Text, wire.ReplayOf[reasoningReplay](block)
			break
		}
	}
	needsText := calls && f.Profile.ReasonedCalls
	if needsText || f.Profile.AlwaysReasoning {
		replay.Key = cmp.Or(replay.Key, keyReasoningContent)
	}
	if needsText {
		// Kimi takes an empty string for a missing one.
		text = cmp.Or(text, " ")
	}
	return text, replay
}

func (f *Format) calls(b *wire.Body, content []messages.Block) {
	b.Raw(`,"tool_calls":[`)
	first := true
	for i := range content {
		block := &content[i]
		if block.Type != messages.BlockToolCall {
			continue
		}
		b.Item(`{"type":"function","id":`).Quote(f.callID(block.CallID))
		b.Raw(`,"function":{"name":`).Quote(block.Name).Raw(`,"arguments":`).Quote(block.Arguments).Raw("}")
		if extra := wire.ReplayOf[callReplay](block).ExtraContent; len(extra) > 0 {
			b.Raw(`,"extra_content":`).Value(extra)
		} else if first && f.Profile.SignCalls {
			b.Raw(`,"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
		}
		b.Raw("}")
		first = false
	}
	b.Raw("]")
}

func (f *Format) callID(id string) string {
	if !f.Profile.ShortCallIDs {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:10])[:9]
}
