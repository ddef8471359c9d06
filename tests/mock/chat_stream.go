package mock

import (
	"fmt"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

type chatStream struct {
	*output
	request     *Request
	id, dialect string
	head        string
	reasoning   string
	calls       int
}

func (s *chatStream) start() {
	s.head = fmt.Sprintf(`data: {"id":"chatcmpl-%s","object":"chat.completion.chunk","created":1700000000,"model":%s,`, s.id, wire.Marshal(s.request.Model))
	if s.dialect == "openrouter" {
		s.printf(": OPENROUTER PROCESSING\n\n")
	}
	s.delta(object{"role": "assistant", "content": ""})
}

func (s *chatStream) delta(delta object) {
	s.printf(`%s"choices":[{"index":0,"delta":%s,"finish_reason":null}]}`+"\n\n", s.head, wire.Marshal(delta))
}

func (s *chatStream) text(chunk string) { s.delta(object{"content": chunk}) }

func (s *chatStream) reason(chunk string) {
	switch s.dialect {
	case "openrouter":
		s.reasoning += chunk
		s.delta(object{"reasoning": chunk, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": chunk}}})
	case "mistral":
		s.delta(object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": chunk}}}}})
	default:
		s.delta(object{"content": nil, "reasoning_content": chunk})
	}
}

func (s *chatStream) tool(call ToolCall, fragments []string) {
	first := object{"index": s.calls, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
	defer func() { s.calls++ }()
	if s.dialect == "gemini" {
		delete(first, "index")
		first["function"].(object)["arguments"] = call.Arguments
		if s.calls == 0 {
			first["extra_content"] = object{"google": object{"thought_signature": s.request.sign(call.Name)}}
		}
		s.delta(object{"tool_calls": []object{first}})
		return
	}
	s.delta(object{"tool_calls": []object{first}})
	for _, piece := range fragments {
		s.delta(object{"tool_calls": []object{{"index": s.calls, "function": object{"arguments": piece}}}})
	}
}

func (s *chatStream) finish(why ending, usage messages.Usage) {
	if s.reasoning != "" {
		s.delta(object{"reasoning_details": []object{{"type": "reasoning.text", "index": 0, "signature": s.request.sign(s.reasoning)}}})
	}
	if s.dialect == "gemini" && why == endTools {
		why = endStop
	}
	s.printf(`%s"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`+"\n\n", s.head, why)
	if s.request.wantsUsage || s.dialect == "mistral" {
		s.printf(`%s"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
			`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`+"\n\n",
			s.head, usage.InputTokens, usage.OutputTokens, usage.InputTokens+usage.OutputTokens, usage.CachedTokens, usage.CacheWriteTokens)
	}
	s.printf("data: [DONE]\n\n")
}

func (s *chatStream) fail(f refusal) { s.printf("data: %s\n\n", wire.Marshal(f.body(OpenAI))) }
