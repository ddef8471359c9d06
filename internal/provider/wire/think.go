package wire

import (
	"slices"
	"strings"
	"unicode"

	"troupe/messages"
)

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	// maxThinkIndent bounds the white space that may come before the opening tag.
	maxThinkIndent = 64
	// inlineReplay marks reasoning that arrived between tags.
	inlineReplay = `{"inline":true}`
)

// thinkState says where a reply's text has got to.
type thinkState int

const (
	beforeThought thinkState = iota
	inThought
	afterThought
	inAnswer
)

// thinkTags makes reasoning of the <think>…</think> with which a reply's text begins
// when a server has no parser for its model. A tag may be split over any chunks.
type thinkTags struct {
	state thinkState
	// held is text that may turn out to be part of a tag.
	held string
	// opening is the first tag, with the white space before it.
	opening       string
	thought, text *Part
}

// write takes the next chunk of a text block.
func (t *thinkTags) write(part *Part, chunk string) {
	t.text = part
	chunk, t.held = t.held+chunk, ""
	if t.state == beforeThought {
		chunk = t.open(chunk)
	}
	if t.state == inThought {
		chunk = t.think(chunk)
	}
	if t.state == afterThought {
		if chunk = strings.TrimLeftFunc(chunk, unicode.IsSpace); chunk != "" {
			t.state = inAnswer
		}
	}
	part.write(chunk)
}

// open looks for the opening tag, and returns the text that it does not use.
func (t *thinkTags) open(chunk string) string {
	start := strings.TrimLeftFunc(chunk, unicode.IsSpace)
	indent := len(chunk) - len(start)
	switch {
	case indent > maxThinkIndent:
	case strings.HasPrefix(start, thinkOpen):
		t.state, t.opening = inThought, chunk[:indent]+thinkOpen
		reply := t.text.reply
		t.thought = &Part{reply: reply, block: messages.Block{Type: messages.BlockReasoning}}
		reply.parts = slices.Insert(reply.parts, slices.Index(reply.parts, t.text), t.thought)
		return start[len(thinkOpen):]
	case strings.HasPrefix(thinkOpen, start):
		t.held = chunk
		return ""
	}
	t.state = inAnswer
	return chunk
}

// think passes reasoning on, and returns what follows the closing tag.
func (t *thinkTags) think(chunk string) string {
	thought, rest, closed := strings.Cut(chunk, thinkClose)
	if closed {
		t.state = afterThought
	} else if i := strings.LastIndexByte(chunk, '<'); i >= 0 && strings.HasPrefix(thinkClose, chunk[i:]) {
		thought, t.held = chunk[:i], chunk[i:]
	}
	t.thought.write(thought)
	return rest
}

// finish gives up what is held. If the text is all that the model meant to say, a
// tag that it never closed was part of its answer.
func (t *thinkTags) finish(textIsAll bool) {
	switch {
	case t.state == inThought && textIsAll:
		t.text.write(t.opening + t.thought.Text() + t.held)
		t.thought.text.Reset()
	case t.state == inThought:
		t.thought.write(t.held)
	case t.held != "":
		t.text.write(t.held)
	}
	if t.thought != nil && t.thought.Text() != "" {
		t.thought.block.Replay = []byte(inlineReplay)
	}
}

func isInlineThought(block messages.Block) bool { return string(block.Replay) == inlineReplay }

// withThinkTags returns a reply with its inline reasoning back between tags if that
// led to a tool call, and otherwise without it, as for any other reasoning.
func withThinkTags(content []messages.Block) []messages.Block {
	i := slices.IndexFunc(content, isInlineThought)
	before, after := content[:i], content[i+1:]
	if !Has(content, messages.BlockToolCall) {
		return slices.Concat(before, after)
	}
	tagged := thinkOpen + content[i].Text + thinkClose
	text := messages.Text(tagged)
	if len(after) > 0 && after[0].Type == messages.BlockText {
		text, after = after[0], after[1:]
		text.Text = tagged + "\n\n" + text.Text
	}
	return slices.Concat(before, []messages.Block{text}, after)
}
