package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"troupe/actors/session"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/messages"
	"troupe/registry"
)

// RunTool runs a registered tool, and admits the images of its output.
func (r *Runner) RunTool(ctx context.Context, run session.RunTool) session.Result {
	var output registry.ToolOutput
	err := r.addMetadata(ctx, &run.Call)
	if err == nil {
		output, err = r.toolChain(run)(ctx)
	}
	if err != nil {
		return session.ToolFinished{Code: toolCode(err), Content: []messages.Block{messages.Text(err.Error())}}
	}
	result := session.ToolFinished{Content: r.admitOutput(ctx, output.Content)}
	if output.IsError {
		result.Code = messages.ToolFailed
	}
	return result
}

// addMetadata gives a call its own copy of the root's metadata. A child's is read
// from the store, so that it is never behind an update that was acknowledged.
func (r *Runner) addMetadata(ctx context.Context, call *registry.ToolCall) error {
	if call.RootID != call.Session.ID {
		var root messages.Session
		head, err := r.config.Catalog.Store.Head(ctx, call.Session.Sibling(call.RootID))
		if err == nil {
			root, err = history.Summary(head)
		}
		if err != nil {
			return fmt.Errorf("the tool did not run, because the host could not tell it who calls: %w", refusal.For(err, call.RootID, &r.config.Log))
		}
		call.Metadata = root.Metadata
	}
	call.Metadata = bytes.Clone(call.Metadata)
	if len(call.Metadata) == 0 {
		call.Metadata = []byte("{}")
	}
	return nil
}

func toolCode(err error) messages.ToolCode {
	switch {
	case errors.As(err, &panicError{}):
		return messages.ToolPanicked
	case errors.As(err, &timeoutError{}):
		return messages.ToolTimedOut
	case errors.Is(err, registry.ErrArguments):
		return messages.ToolInvalidArguments
	default:
		return messages.ToolFailed
	}
}

// admitOutput takes a tool's images one by one. The tool has run, so a bad image
// can't refuse the result: it becomes a note, and the rest stands.
func (r *Runner) admitOutput(ctx context.Context, parts []messages.Part) []messages.Block {
	content := make([]messages.Block, 0, min(len(parts), messages.MaxParts))
	images := 0
	for i, part := range parts {
		if i == messages.MaxParts {
			return append(content, messages.Text(fmt.Sprintf("[cut: %d more parts are left out]", len(parts)-i)))
		}
		switch part.Type {
		case messages.BlockText, messages.BlockReasoning, messages.BlockToolCall, "":
			content = append(content, messages.Text(part.Text))
			if part.Data != "" || len(part.Bytes) > 0 {
				content = append(content, messages.Text(`[The data of a part is left out, because its type is not "image"]`))
			}
		case messages.BlockImage:
			images++
			blocks, err := r.admitToolImage(ctx, part, images)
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

func (r *Runner) admitToolImage(ctx context.Context, part messages.Part, number int) ([]messages.Block, error) {
	if r.config.Attachments != nil && number > r.config.Attachments.Limits().MaxImages {
		return nil, messages.Errorf(messages.SessionAttachmentInvalid, "the result has too many images").Because(messages.TooManyImages)
	}
	return r.config.Attachments.AdmitPromptContent(ctx, []messages.Part{part})
}

// RunHandler runs the handler of a command that a program registered.
func (r *Runner) RunHandler(ctx context.Context, run session.RunHandler) session.Result {
	output, err := withTimeout(ctx, registry.CommandTimeout, func(ctx context.Context) (_ registry.CommandOutput, err error) {
		defer r.recoverInto(&err, run.Call.Session, "command", run.Command.Name)
		return run.Command.Run(ctx, run.Call)
	})
	return session.HandlerFinished{Output: output, Err: err}
}
