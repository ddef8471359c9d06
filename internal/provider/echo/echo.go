// Package echo is the model of a host that has no other. It needs no network, says
// that it is not a language model, repeats the newest text and describes the
// newest images.
package echo

import (
	"context"
	"fmt"
	"strings"

	"troupe/messages"
)

const (
	// ContextWindow makes long sessions compact, as they would with a real model.
	ContextWindow = 128_000
	// maxRepeatRunes keeps a reply, and so a summary, well inside the window.
	maxRepeatRunes = 16_000
	maxDeltas      = 64
	bytesPerToken  = 4

	preface = "I am echo, not a language model: I only repeat what I am sent."
)

// Provider is the model.
type Provider struct{}

// Stream sends its reply a few words at a time.
func (Provider) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	text := answer(request.Messages)
	words := strings.SplitAfter(text, " ")
	for step := len(words)/maxDeltas + 1; len(words) > 0; words = words[min(step, len(words)):] {
		if err := ctx.Err(); err != nil {
			return messages.ModelReply{}, err
		}
		if piece := strings.Join(words[:min(step, len(words))], ""); piece != "" {
			delta(messages.Delta{Text: piece})
		}
	}
	input := len(request.System)
	for _, message := range request.Messages {
		for _, block := range message.Content {
			input += len(block.Text)
		}
	}
	return messages.ModelReply{
		Content: []messages.Block{messages.Text(text)},
		Usage:   messages.Usage{InputTokens: int64(input/bytesPerToken + 1), OutputTokens: int64(len(text)/bytesPerToken + 1)},
	}, nil
}

// answer covers what has come since the last reply.
func answer(history []messages.ModelMessage) string {
	start := len(history)
	for start > 0 && history[start-1].Role != messages.RoleAssistant {
		start--
	}
	var (
		texts  []string
		images []messages.Ref
	)
	for _, message := range history[start:] {
		if text := messages.TextOf(message.Content); text != "" {
			texts = append(texts, text)
		}
		images = append(images, messages.ImagesOf(message.Content)...)
	}
	paragraphs := []string{preface}
	if len(texts) > 0 {
		paragraphs = append(paragraphs, repeat(strings.Join(texts, "\n\n")))
	}
	for i, image := range images {
		paragraphs = append(paragraphs, describe(i+1, image))
	}
	return strings.Join(paragraphs, "\n\n")
}

func repeat(text string) string {
	start := fmt.Sprintf("%.*s", maxRepeatRunes, text)
	if rest := len(text) - len(start); rest > 0 {
		return fmt.Sprintf("You said: %s… (and %d more bytes)", start, rest)
	}
	return "You said: " + text
}

func describe(number int, image messages.Ref) string {
	name := ""
	if image.Name != "" {
		name = " (" + image.Name + ")"
	}
	return fmt.Sprintf("Image %d%s: %s, %d×%d pixels, %d bytes.", number, name, image.MediaType, image.Width, image.Height, image.Bytes)
}
