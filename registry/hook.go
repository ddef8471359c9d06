package registry

import (
	"context"
	"time"

	"troupe/messages"
)

// Hook wraps a host's calls to models and tools, as middleware wraps an HTTP
// handler. Either function may be nil. Each runs on the call's own goroutine,
// for many sessions at once.
//
// A hook makes the call by calling next, once, with ctx or a context derived from
// it. What the hook returns counts as the provider's or the tool's own result, and
// so does its panic. It must not change or keep the request.
type Hook struct {
	// Model wraps each attempt at a step or a summary, and each probe.
	Model func(ctx context.Context, call ModelCall, next NextModel) (messages.ModelReply, error)
	// Tool wraps each call of a registered tool, within that tool's time-out. Built-in
	// tools and those that a client runs are not called by the host, and have no hook.
	Tool func(ctx context.Context, tool messages.ToolSpec, call ToolCall, next NextTool) (ToolOutput, error)
}

// NextModel makes a model call. Unless onDelta is nil, it sees each piece of the reply.
type NextModel func(ctx context.Context, onDelta func(messages.Delta)) (messages.ModelReply, error)

// NextTool makes a tool call.
type NextTool func(ctx context.Context) (ToolOutput, error)

// ModelCall is one attempt to call a model.
type ModelCall struct {
	Session messages.Key
	Model   messages.ModelInfo
	Service Service
	Request *messages.ModelRequest
	// Turn, Step and Attempt are those of the session's events, and 0 for a summary.
	Turn, Step, Attempt int
	// Probe marks the host's own check of a model after failures. It has no Session.
	Probe bool
	// QueuedAt is when the call began to wait for a place at its model.
	QueuedAt time.Time
}
