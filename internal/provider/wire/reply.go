package wire

import (
	"strings"

	"troupe/messages"
)

const (
	// MaxReplyBytes bounds a reply, and each event of its stream.
	MaxReplyBytes = 8 << 20
	// partBytes is what a block counts for before it holds anything.
	partBytes = 256
)

func tooLarge() error {
	return &messages.Failure{Kind: messages.FailureRequest, Message: "the model's reply is over 8 MiB; set max_tokens to bound it"}
}

// Reply gathers a stream's blocks, and passes text and reasoning on as they come.
type Reply struct {
	Usage     messages.Usage
	Truncated bool

	delta func(messages.Delta)
	parts []*Part
	size  int
}

// Part is a block that is still arriving.
type Part struct {
	reply *Reply
	block messages.Block
	text  strings.Builder
}

// Open adds an empty block.
func (r *Reply) Open(kind messages.BlockType) *Part {
	part := &Part{reply: r, block: messages.Block{Type: kind}}
	r.parts = append(r.parts, part)
	r.size += partBytes
	return part
}

// Count adds what a decoder holds by itself to the reply's size.
func (r *Reply) Count(bytes int) { r.size += bytes }

// Append adds to the block's text, or to a call's arguments.
func (p *Part) Append(text string) {
	if p.reply.size += len(text); text == "" || p.reply.size > MaxReplyBytes {
		return
	}
	p.text.WriteString(text)
	switch p.block.Type {
	case messages.BlockText:
		p.reply.delta(messages.Delta{Text: text})
	case messages.BlockReasoning:
		p.reply.delta(messages.Delta{Reasoning: text})
	case messages.BlockToolCall, messages.BlockImage:
		// Subscribers see these only in the whole reply.
	}
}

// Text returns what has been appended.
func (p *Part) Text() string { return p.text.String() }

// Type returns the type of the block.
func (p *Part) Type() messages.BlockType { return p.block.Type }

// Call returns a call's id and name.
func (p *Part) Call() (id, name string) { return p.block.CallID, p.block.Name }

// SetCall sets a call's id and name.
func (p *Part) SetCall(id, name string) {
	p.reply.size += len(id) + len(name) - len(p.block.CallID) - len(p.block.Name)
	p.block.CallID, p.block.Name = id, name
}

// SetReplay stores what must go back with the block.
func (p *Part) SetReplay(value any) {
	replay := Marshal(value)
	p.reply.size += len(replay) - len(p.block.Replay)
	p.block.Replay = replay
}

// ReplayOf returns what [Part.SetReplay] stored, or the zero value.
func ReplayOf[T any](block *messages.Block) T {
	if len(block.Replay) == 0 {
		return *new(T)
	}
	var replay T
	if Unmarshal(block.Replay, &replay) != nil {
		return *new(T)
	}
	return replay
}

func (r *Reply) result() messages.ModelReply {
	reply := messages.ModelReply{Usage: r.Usage, Truncated: r.Truncated}
	// A count below zero would hand tokens back to a session's budget.
	reply.Usage.InputTokens = max(r.Usage.InputTokens, 0)
	reply.Usage.OutputTokens = max(r.Usage.OutputTokens, 0)
	reply.Usage.CachedTokens = min(max(r.Usage.CachedTokens, 0), reply.Usage.InputTokens)
	for _, part := range r.parts {
		block := part.block
		switch {
		case block.Type == messages.BlockToolCall:
			if block.Arguments = part.Text(); messages.Blank(block.Arguments) && !r.Truncated {
				block.Arguments = "{}"
			}
		case part.Text() != "" || block.Type == messages.BlockReasoning && block.Replay != nil:
			block.Text = part.Text()
		default:
			continue
		}
		reply.Content = append(reply.Content, block)
	}
	return reply
}
