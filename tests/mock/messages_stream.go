package mock

import (
	"cmp"

	"troupe/messages"
)

type messagesStream struct {
	*output
	request *Request
	id      string
	// open is the type of the block at index, if that is still open.
	open      string
	index     int
	reasoning string
	// input is what the stream reports as it opens.
	input messages.Usage
}

func (s *messagesStream) start() {
	s.event("message_start", object{"message": object{
		"id": "msg_" + s.id, "type": "message", "role": "assistant", "model": s.request.Model, "content": []object{},
		"stop_reason": nil, "stop_sequence": nil, "usage": messagesUsage(s.input),
	}})
	s.event("ping", object{})
}

func (s *messagesStream) begin(block object) {
	s.close()
	s.open = block["type"].(string)
	s.event("content_block_start", object{"index": s.index, "content_block": block})
}

func (s *messagesStream) delta(kind, key, piece string) {
	s.event("content_block_delta", object{"index": s.index, "delta": object{"type": kind, key: piece}})
}

func (s *messagesStream) close() {
	if s.open == "" {
		return
	}
	if s.open == "thinking" {
		s.delta("signature_delta", "signature", s.request.sign(s.reasoning)+"."+s.request.prefix)
	}
	s.event("content_block_stop", object{"index": s.index})
	s.open, s.reasoning = "", ""
	s.index++
}

func (s *messagesStream) text(chunk string) {
	if s.open != "text" {
		s.begin(object{"type": "text", "text": ""})
	}
	s.delta("text_delta", "text", chunk)
}

func (s *messagesStream) reason(chunk string) {
	if s.open != "thinking" {
		s.begin(object{"type": "thinking", "thinking": "", "signature": ""})
	}
	s.reasoning += chunk
	s.delta("thinking_delta", "thinking", chunk)
}

func (s *messagesStream) tool(call ToolCall, fragments []string) {
	s.begin(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
	for _, piece := range fragments {
		s.delta("input_json_delta", "partial_json", piece)
	}
}

func (s *messagesStream) finish(why ending, usage messages.Usage) {
	s.close()
	reasons := map[ending]string{endStop: "end_turn", endTools: "tool_use", endLength: "max_tokens", endFilter: "refusal"}
	s.event("message_delta", object{"delta": object{"stop_reason": cmp.Or(reasons[why], string(why)), "stop_sequence": nil}, "usage": messagesUsage(usage)})
	s.event("message_stop", object{})
}

func messagesUsage(usage messages.Usage) object {
	return object{
		"input_tokens": usage.InputTokens - usage.CachedTokens - usage.CacheWriteTokens, "cache_creation_input_tokens": usage.CacheWriteTokens,
		"cache_read_input_tokens": usage.CachedTokens, "output_tokens": usage.OutputTokens,
	}
}

func (s *messagesStream) fail(f refusal) { s.event("error", f.body(Anthropic)) }
