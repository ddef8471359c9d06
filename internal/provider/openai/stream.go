package openai

import (
	"cmp"
	"io"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// decoder makes at most one block of text and one of reasoning, as a message has.
type decoder struct {
	reply           *wire.Reply
	chunk           chunk
	text, reasoning *wire.Part
	reasoningKey    string
	details         details
	calls           calls
}

// NewDecoder implements [wire.Format].
func (*Format) NewDecoder(reply *wire.Reply) wire.Decoder { return &decoder{reply: reply} }

func (d *decoder) Event(_, data []byte) error {
	if string(data) == "[DONE]" {
		d.reply.Done()
		return io.EOF
	}
	d.chunk = chunk{Choices: d.chunk.Choices[:0]}
	if err := wire.Unmarshal(data, &d.chunk); err != nil {
		return err
	}
	if u := d.chunk.Usage; u != nil {
		d.reply.Usage = messages.Usage{
			InputTokens: u.PromptTokens,
			// Some services count reasoning in the total alone.
			OutputTokens:     max(u.CompletionTokens, u.TotalTokens-u.PromptTokens),
			CachedTokens:     max(u.Details.CachedTokens, u.CacheHitTokens),
			CacheWriteTokens: max(u.Details.CacheWriteTokens, u.CacheCreationTokens),
		}
	}
	if wire.Present(d.chunk.Error) || wire.Present(d.chunk.Message) && len(d.chunk.Choices) == 0 {
		return wire.Failure(data)
	}
	if len(d.chunk.Choices) == 0 || d.chunk.Choices[0].Index != 0 {
		return nil
	}
	return d.choice(&d.chunk.Choices[0])
}

func (d *decoder) choice(c *choice) error {
	if wire.Present(c.Error) {
		return wire.Failure(c.Error)
	}
	// A server that sends both members sends the same text in each.
	switch delta := &c.Delta; {
	case delta.ReasoningContent != "":
		d.addReasoning(keyReasoningContent, delta.ReasoningContent)
	case delta.Reasoning != "":
		d.addReasoning(keyReasoning, delta.Reasoning)
	case delta.Content.thinking != "":
		d.addReasoning(keyThinking, delta.Content.thinking)
	}
	for _, detail := range c.Delta.ReasoningDetails {
		d.addReasoning(d.reasoningKey, "")
		d.reply.Count(d.details.add(detail))
	}
	if text := cmp.Or(c.Delta.Content.text, c.Delta.Refusal); text != "" {
		if d.text == nil {
			d.text = d.reply.Open(messages.BlockText)
		}
		d.text.Append(text)
	}
	for i := range c.Delta.ToolCalls {
		d.calls.add(d.reply, &c.Delta.ToolCalls[i])
	}
	d.reply.End(c.FinishReason)
	return nil
}

func (d *decoder) addReasoning(key, text string) {
	if d.reasoning == nil {
		d.reasoning = d.reply.Open(messages.BlockReasoning)
	}
	d.reasoningKey = key
	d.reasoning.Append(text)
}

func (d *decoder) Finish() {
	if d.reasoning != nil {
		d.reasoning.SetReplay(reasoningReplay{Key: d.reasoningKey, Details: d.details.encode()})
	}
}
