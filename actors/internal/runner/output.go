package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"troupe/attachment"
	"troupe/messages"
)

// admitOutput stores a tool's attachments, and its text too if that is long. The tool has
// run, so nothing can refuse the result: a bad attachment becomes a note, and the rest stands.
func (r *Runner) admitOutput(ctx context.Context, parts []messages.Part) []messages.Block {
	parts = knownParts(parts)
	spilled := r.config.Attachments.SpillText(parts)
	content, lost := r.admitEach(ctx, spilled)
	if lost && !slices.ContainsFunc(spilled, isText) && slices.ContainsFunc(parts, isText) {
		// The text may be what could not be stored, so the session gets as much as it can keep itself.
		content = append(content, messages.Text(textOf(parts)))
	}
	return content
}

func isText(part messages.Part) bool { return part.Type == messages.BlockText }

func textOf(parts []messages.Part) string {
	var texts []string
	for _, part := range parts {
		if isText(part) {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// knownParts returns parts as text, images and files alone.
func knownParts(parts []messages.Part) (known []messages.Part) {
	say := func(text string) { known = append(known, messages.Part{Type: messages.BlockText, Text: text}) }
	for _, part := range parts {
		switch part.Type {
		case messages.BlockText, messages.BlockReasoning, messages.BlockToolCall, "":
			say(part.Text)
			if part.Data != "" || len(part.Bytes) > 0 {
				say(`[The data of a part is left out, because its type is not "image" or "file"]`)
			}
		case messages.BlockImage, messages.BlockFile:
			known = append(known, part)
		default:
			say(fmt.Sprintf("[A part of the unknown type %.40q is left out]", part.Type))
		}
	}
	return known
}

// admitEach also reports whether the store failed to take a file.
func (r *Runner) admitEach(ctx context.Context, parts []messages.Part) (content []messages.Block, lost bool) {
	counts := map[messages.BlockType]int{}
	for i, part := range parts {
		if i == messages.MaxParts {
			return append(content, messages.Text(fmt.Sprintf("[cut: %d more parts are left out]", len(parts)-i))), lost
		}
		if isText(part) {
			content = append(content, messages.Text(part.Text))
			continue
		}
		counts[part.Type]++
		blocks, err := r.admit(ctx, part, counts[part.Type])
		if err != nil {
			what := "An image"
			if part.Type == messages.BlockFile {
				what, lost = "A file", lost || !attachment.IsAdmissionError(err)
			}
			blocks = []messages.Block{messages.Text(fmt.Sprintf("[%s is left out (%s): %v]", what, messages.ReasonOf(err), err))}
		}
		content = append(content, blocks...)
	}
	return content, lost
}

// admit takes a result's part, which is the number'th of its type.
func (r *Runner) admit(ctx context.Context, part messages.Part, number int) ([]messages.Block, error) {
	switch store := r.config.Attachments; {
	case store == nil:
	case part.Type == messages.BlockImage && number > store.Limits().MaxImages:
		return nil, messages.Errorf(messages.SessionAttachmentInvalid, "the result has too many images").Because(messages.TooManyImages)
	case part.Type == messages.BlockFile && number > store.FileLimits().MaxFiles:
		return nil, messages.Errorf(messages.SessionAttachmentInvalid, "the result has too many files").Because(messages.TooManyFiles)
	}
	return r.config.Attachments.AdmitPromptContent(ctx, []messages.Part{part})
}
