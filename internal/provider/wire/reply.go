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
	return &messages.Failure{Kind: messages.FailureReplyTooLarge, Final: true, Message: "the model's reply is over 8 MiB; set max_tokens to bound it"}
}

// Reply gathers a stream's blocks, and passes them on as they come.
type Reply struct {
	Usage messages.Usage

	delta func(messages.Delta)
	parts []*Part
	tags  thinkTags
	// content counts the bytes that the blocks hold.
	content int

	// explained says that the service gave a reason for the reply's end, and done that
	// it closed the stream in good order.
	explained, done       bool
	truncated, windowFull bool
	// failure is set by a bad ending.
	failure *messages.Failure
}

// Part is a block that is still arriving.
type Part struct {
	reply    *Reply
	block    messages.Block
	text     strings.Builder
	restated restatements
	begun    bool
	// index is the block's place in the reply. passed counts the bytes of a call's arguments
	// that were passed on, and revised says that they are no longer the start of them.
	index, passed int
	revised       bool
}

// Open adds an empty block.
func (r *Reply) Open(kind messages.BlockType) *Part {
	part := &Part{reply: r, block: messages.Block{Type: kind}, index: len(r.parts)}
	r.parts = append(r.parts, part)
	return part
}

// Count adds what a decoder holds by itself to the reply's size.
func (r *Reply) Count(bytes int) { r.content += bytes }

// grow counts bytes, and reports whether the reply has room for them.
func (r *Reply) grow(bytes int) bool {
	r.Count(bytes)
	return r.fits()
}

func (r *Reply) fits() bool { return r.content+len(r.parts)*partBytes <= MaxReplyBytes }

// Append adds to the block's text, or to a call's arguments.
func (p *Part) Append(text string) {
	if text == "" {
		return
	}
	p.begun = true
	switch {
	case p.block.Type == messages.BlockToolCall:
		p.addArguments(text)
		p.passArguments()
	case !p.reply.grow(len(text)):
	case p.block.Type == messages.BlockText:
		p.reply.tags.write(p, text)
	default:
		p.write(text)
	}
}

// write adds text or reasoning that has been counted, and passes it on.
func (p *Part) write(text string) {
	if text == "" {
		return
	}
	p.text.WriteString(text)
	if p.block.Type == messages.BlockReasoning {
		p.reply.delta(messages.Delta{Reasoning: text})
	} else {
		p.reply.delta(messages.Delta{Text: text})
	}
}

// Begun reports whether anything has been appended. Text may be empty even so.
func (p *Part) Begun() bool { return p.begun }

// Text returns what the block holds so far.
func (p *Part) Text() string { return p.text.String() }

// Type returns the type of the block.
func (p *Part) Type() messages.BlockType { return p.block.Type }

// Call returns a call's id and name.
func (p *Part) Call() (id, name string) { return p.block.CallID, p.block.Name }

// SetCall sets a call's id and name.
func (p *Part) SetCall(id, name string) {
	p.reply.Count(len(id) + len(name) - len(p.block.CallID) - len(p.block.Name))
	p.block.CallID, p.block.Name = id, name
}

// SetReplay stores what must go back with the block.
func (p *Part) SetReplay(value any) {
	replay := Marshal(value)
	p.reply.Count(len(replay) - len(p.block.Replay))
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
	reply := messages.ModelReply{Usage: r.Usage, Truncated: r.truncated}
	// A count below zero would hand tokens back to a session's budget.
	reply.Usage.InputTokens = max(r.Usage.InputTokens, 0)
	reply.Usage.OutputTokens = max(r.Usage.OutputTokens, 0)
	reply.Usage.CachedTokens = min(max(r.Usage.CachedTokens, 0), reply.Usage.InputTokens)
	reply.Usage.CacheWriteTokens = min(max(r.Usage.CacheWriteTokens, 0), reply.Usage.InputTokens-reply.Usage.CachedTokens)
	for _, part := range r.parts {
		block := part.block
		switch {
		case block.Type == messages.BlockToolCall:
			block.Arguments = part.arguments()
			keepCallID(&block)
		case part.Text() != "" || block.Type == messages.BlockReasoning && block.Replay != nil:
			block.Text = part.Text()
		default:
			continue
		}
		reply.Content = append(reply.Content, block)
	}
	reply.Content = withoutPlaceholders(reply.Content)
	return reply
}
