package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

func (d *Directory) runTool(ctx context.Context, run session.RunTool) session.Result {
	start := time.Now()
	output, err := guard(ctx, d, run.Call.Session, "tool "+run.Tool.Name, run.Tool.Timeout,
		func(ctx context.Context) (registry.ToolOutput, error) { return run.Tool.Run(ctx, run.Call) })
	d.Metrics.ToolSeconds.Observe(time.Since(start).Seconds())
	if err != nil {
		return session.ToolFinished{Code: toolCode(err), Content: []messages.Block{messages.Text(err.Error())}}
	}
	result := session.ToolFinished{Content: d.admitOutput(ctx, output.Content)}
	if output.IsError {
		result.Code = messages.ToolFailed
	}
	return result
}

func toolCode(err error) messages.ToolCode {
	switch {
	case errors.As(err, &panicked{}):
		return messages.ToolPanicked
	case errors.As(err, &timedOut{}):
		return messages.ToolTimedOut
	case errors.Is(err, registry.ErrArguments):
		return messages.ToolInvalidArguments
	default:
		return messages.ToolFailed
	}
}

// admitOutput takes a tool's images one by one. The tool has run, so a bad image
// can't refuse the result: it becomes a note, and the rest stands.
func (d *Directory) admitOutput(ctx context.Context, parts []messages.Part) []messages.Block {
	content := make([]messages.Block, 0, min(len(parts), MaxParts))
	images := 0
	for i, part := range parts {
		if i == MaxParts {
			return append(content, messages.Text(fmt.Sprintf("[cut: %d more parts are left out]", len(parts)-i)))
		}
		switch part.Type {
		case messages.BlockText, messages.BlockReasoning, messages.BlockToolCall, "":
			content = append(content, messages.Text(part.Text))
		case messages.BlockImage:
			images++
			blocks, err := d.admitToolImage(ctx, part, images)
			if err != nil {
				blocks = []messages.Block{messages.Text(fmt.Sprintf("[An image is left out (%s): %v]", messages.ReasonOf(err), err))}
			}
			content = append(content, blocks...)
		default:
			content = append(content, messages.Text(fmt.Sprintf("[A part of the unknown type %.40q is left out]", part.Type)))
		}
	}
	return content
}

func (d *Directory) admitToolImage(ctx context.Context, part messages.Part, number int) ([]messages.Block, error) {
	if d.Attachments != nil && number > d.Attachments.Limits().MaxImages {
		return nil, messages.Errorf(messages.SessionAttachmentInvalid, "the result has too many images").Because(messages.TooManyImages)
	}
	return d.Admit(ctx, []messages.Part{part})
}

// MaxParts bounds the parts of one message.
const MaxParts = 4096

// Admit is the one path from parts with images to blocks. The images are safe
// from collection until ctx ends.
func (d *Directory) Admit(ctx context.Context, parts []messages.Part) ([]messages.Block, error) {
	return d.Attachments.AdmitPromptContent(ctx, parts)
}

func (d *Directory) runHandler(ctx context.Context, run session.RunHandler) session.Result {
	output, err := guard(ctx, d, run.Call.Session, "command "+run.Command.Name, registry.CommandTimeout,
		func(ctx context.Context) (registry.CommandOutput, error) { return run.Command.Run(ctx, run.Call) })
	return session.HandlerFinished{Output: output, Err: err}
}
