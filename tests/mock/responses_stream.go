package mock

import (
	"cmp"
	"fmt"
	"strings"

	"troupe/messages"
)

type responsesStream struct {
	*output
	request  *Request
	id       string
	sequence int
	done     []object
	// item is the open output item, and streamed its text so far.
	item     object
	streamed strings.Builder
}

func (s *responsesStream) emit(name string, data object) {
	data["sequence_number"] = s.sequence
	s.sequence++
	s.event(name, data)
}

// about emits an event about the open item.
func (s *responsesStream) about(name string, data object) {
	data["item_id"], data["output_index"] = s.item["id"], len(s.done)
	s.emit(name, data)
}

// response repeats the request's tools, as the service does.
func (s *responsesStream) response(status string) object {
	tools := make([]object, len(s.request.Tools))
	for i, tool := range s.request.Tools {
		tools[i] = object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Schema, "strict": false}
	}
	return object{
		"id": "resp_" + s.id, "object": "response", "created_at": 1700000000, "model": s.request.Model, "status": status,
		"output": s.done, "tools": tools, "error": nil, "incomplete_details": nil,
	}
}

func (s *responsesStream) start() {
	s.emit("response.created", object{"response": s.response("in_progress")})
	s.emit("response.in_progress", object{"response": s.response("in_progress")})
}

func (s *responsesStream) begin(prefix string, item object) {
	s.close()
	s.item = item
	item["id"] = fmt.Sprintf("%s_%s_%d", prefix, s.id, len(s.done))
	s.emit("response.output_item.added", object{"output_index": len(s.done), "item": item})
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (s *responsesStream) close() {
	switch text := s.streamed.String(); s.item["type"] {
	case nil:
		return
	case "message":
		s.about("response.output_text.done", object{"content_index": 0, "text": text})
		s.about("response.content_part.done", object{"content_index": 0, "part": outputText(text)})
		s.item["content"], s.item["status"] = []object{outputText(text)}, "completed"
	case "function_call":
		s.about("response.function_call_arguments.done", object{"arguments": text})
		s.item["arguments"], s.item["status"] = text, "completed"
	case "reasoning":
		s.about("response.reasoning_summary_text.done", object{"summary_index": 0, "text": text})
		s.item["summary"] = []object{{"type": "summary_text", "text": text}}
		if s.request.wantsEncrypted {
			s.item["encrypted_content"] = s.request.sign(s.item["id"].(string))
		}
	}
	s.emit("response.output_item.done", object{"output_index": len(s.done), "item": s.item})
	s.done, s.item = append(s.done, s.item), nil
	s.streamed.Reset()
}

func (s *responsesStream) text(chunk string) {
	if s.item["type"] != "message" {
		s.begin("msg", object{"type": "message", "role": "assistant", "status": "in_progress", "content": []object{}})
		s.about("response.content_part.added", object{"content_index": 0, "part": outputText("")})
	}
	s.streamed.WriteString(chunk)
	s.about("response.output_text.delta", object{"content_index": 0, "delta": chunk})
}

func (s *responsesStream) reason(chunk string) {
	if s.item["type"] != "reasoning" {
		s.begin("rs", object{"type": "reasoning", "summary": []object{}})
		s.about("response.reasoning_summary_part.added", object{"summary_index": 0, "part": object{"type": "summary_text", "text": ""}})
	}
	s.streamed.WriteString(chunk)
	s.about("response.reasoning_summary_text.delta", object{"summary_index": 0, "delta": chunk})
}

func (s *responsesStream) tool(call ToolCall, fragments []string) {
	s.begin("fc", object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": "", "status": "in_progress"})
	s.streamed.WriteString(call.Arguments)
	for _, piece := range fragments {
		s.about("response.function_call_arguments.delta", object{"delta": piece})
	}
}

func (s *responsesStream) finish(why ending, usage messages.Usage) {
	s.close()
	response := s.response("completed")
	if why == endLength {
		why = "max_output_tokens"
	}
	if why != endStop && why != endTools {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": why}
	}
	response["usage"] = object{
		"input_tokens": usage.InputTokens, "output_tokens": usage.OutputTokens, "total_tokens": usage.InputTokens + usage.OutputTokens,
		"input_tokens_details":  object{"cached_tokens": usage.CachedTokens, "cache_write_tokens": usage.CacheWriteTokens},
		"output_tokens_details": object{"reasoning_tokens": 0},
	}
	s.emit(fmt.Sprint("response.", response["status"]), object{"response": response})
}

func (s *responsesStream) fail(f refusal) {
	response := s.response("failed")
	response["error"] = object{"code": cmp.Or(f.code, f.kind()), "message": f.message}
	s.emit("response.failed", object{"response": response})
}
