package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"troupe/actors/session"
	"troupe/internal/history"
	"troupe/internal/refusal"
	"troupe/internal/store"
	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/registry"
)

// RunTool runs a registered tool, and admits the attachments of its output.
func (r *Runner) RunTool(ctx context.Context, run session.RunTool) session.Result {
	var output registry.ToolOutput
	err := r.addMetadata(ctx, &run.Call)
	running, removed := r.withTerm(ctx, run.Call.Session.Tenant)
	if err == nil && !removed() {
		output, err = r.toolChain(run)(tracecontext.With(running, run.Trace))
	}
	if removed() && len(output.Content) == 0 {
		return session.ToolFinished{Code: messages.ToolAborted, Content: []messages.Block{messages.Text(registry.ErrRemoved.Message + "; the call may have had an effect")}}
	}
	if err != nil {
		return session.ToolFinished{Code: toolCode(err), Content: r.admitOutput(ctx, registry.TextOutput(err.Error()).Content)}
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

// ReadAttachment answers a query on an attachment that the session cites.
func (r *Runner) ReadAttachment(ctx context.Context, key messages.Key, read session.ReadAttachment) session.Result {
	var content []messages.Block
	ref, err := r.cited(ctx, key, read)
	if err == nil {
		content, err = r.config.Attachments.Query(ctx, ref, read.Query)
	}
	if err == nil {
		return session.ToolFinished{Content: content}
	}
	why, code := refusal.For(err, key.ID, &r.config.Log), messages.ToolFailed
	if why.Code == messages.RequestInvalid {
		code = messages.ToolInvalidArguments
	}
	return session.ToolFinished{Code: code, Content: []messages.Block{messages.Text(why.Message)}}
}

func (r *Runner) cited(ctx context.Context, key messages.Key, read session.ReadAttachment) (messages.Ref, error) {
	if read.Known != nil {
		return *read.Known, nil
	}
	ref, err := r.config.Catalog.Store.Citation(ctx, key, read.Query.ID)
	if errors.Is(err, store.ErrNotFound) {
		return ref, messages.Invalid("This conversation has no attachment %s.", read.Query.ID)
	}
	return ref, err
}

// RunHandler runs the handler of a command that a program registered.
func (r *Runner) RunHandler(ctx context.Context, run session.RunHandler) session.Result {
	output, err := withTimeout(ctx, registry.CommandTimeout, func(ctx context.Context) (_ registry.CommandOutput, err error) {
		defer r.recoverInto(&err, run.Call.Session, "command", run.Command.Name)
		return run.Command.Run(ctx, run.Call)
	})
	return session.HandlerFinished{Output: output, Err: err}
}
