package wire

import (
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

// ending sorts the reasons that services give for the end of a reply.
type ending int

const (
	// endUnknown is any reason that is not listed. The reply may lack its end.
	endUnknown ending = iota
	endWhole
	endOutputLimit
	endWindowFull
	endDeclined
)

// endings serves all APIs, since a gateway may pass on the word of the service behind it.
var endings = map[string]ending{
	// Chat Completions.
	"stop": endWhole, "tool_calls": endWhole, "function_call": endWhole, "length": endOutputLimit, "content_filter": endDeclined,
	// Servers that imitate it.
	"eos": endWhole, "eos_token": endWhole, "end": endWhole, "model_length": endWindowFull, "sensitive": endDeclined,
	"safety": endDeclined, "recitation": endDeclined, "prohibited_content": endDeclined, "blocklist": endDeclined, "spii": endDeclined,
	// Messages.
	"end_turn": endWhole, "tool_use": endWhole, "stop_sequence": endWhole, "max_tokens": endOutputLimit,
	"model_context_window_exceeded": endWindowFull, "refusal": endDeclined,
	// Responses.
	"completed": endWhole, "max_output_tokens": endOutputLimit,
}

// End takes the service's reason for ending the reply, and ignores an empty one. A
// decoder reads on even after a bad reason, because the usage may follow it.
func (r *Reply) End(reason string) {
	if reason == "" || r.failure != nil {
		return
	}
	r.explained = true
	// Gemini adds a detail, as in "content_filter: PROHIBITED_CONTENT".
	word, _, _ := strings.Cut(strings.ToLower(reason), ":")
	switch endings[word] {
	case endWhole:
	case endOutputLimit:
		r.truncated = true
	case endWindowFull:
		r.truncated, r.windowFull = true, true
	case endDeclined:
		r.failure = &messages.Failure{Kind: messages.FailureRefused, Message: fmt.Sprintf("the model or its content filter declined to answer (%.80s)", reason)}
	case endUnknown:
		r.failure = &messages.Failure{Kind: messages.FailureServer, Message: fmt.Sprintf("the reply ended with the reason %.80q, so it may not be whole", reason)}
	}
}

// Done marks the event with which an API closes a stream.
func (r *Reply) Done() { r.done = true }

// Truncated reports whether the model ran out of room.
func (r *Reply) Truncated() bool { return r.truncated }

// ended reports whether the model is known to have stopped.
func (r *Reply) ended() bool { return r.explained || r.done }

// answers reports whether the reply has text or a tool call.
func (r *Reply) answers() bool {
	return r.hasCall() || slices.ContainsFunc(r.parts, func(p *Part) bool { return p.Type() == messages.BlockText && !messages.Blank(p.Text()) })
}

func (r *Reply) hasCall() bool {
	return slices.ContainsFunc(r.parts, func(p *Part) bool { return p.Type() == messages.BlockToolCall })
}
