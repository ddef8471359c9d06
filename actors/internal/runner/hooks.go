package runner

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"troupe/actors/session"
	"troupe/messages"
	"troupe/registry"
)

// errRepeated keeps a hook from running a tool twice, or streaming two replies as one.
var errRepeated = errors.New("a hook called next more than once")

// modelChain wraps a provider in the hooks. A panic becomes an error where it
// happens, so the hooks around it see a failure like any other.
func (r *Runner) modelChain(provider registry.Provider, call registry.ModelCall) registry.NextModel {
	var called atomic.Bool
	chain := func(ctx context.Context, onDelta func(messages.Delta)) (_ messages.ModelReply, err error) {
		if called.Swap(true) {
			return messages.ModelReply{}, errRepeated
		}
		defer r.recoverInto(&err, call.Session, "model", call.Model.Name)
		return provider.Stream(ctx, call.Request, onDelta)
	}
	for _, hook := range slices.Backward(r.config.Hooks) {
		if hook.Model == nil {
			continue
		}
		inner := chain
		chain = func(ctx context.Context, outer func(messages.Delta)) (_ messages.ModelReply, err error) {
			defer r.recoverInto(&err, call.Session, "a hook on the model", call.Model.Name)
			return hook.Model(ctx, call, func(ctx context.Context, own func(messages.Delta)) (messages.ModelReply, error) {
				if own == nil {
					return inner(ctx, outer)
				}
				return inner(ctx, func(delta messages.Delta) {
					own(delta)
					outer(delta)
				})
			})
		}
	}
	return chain
}

// toolChain wraps a tool in the hooks, and treats panics as modelChain does. The
// time-out is inside the host's metrics, which so measure a tool that never
// returns, and outside the program's hooks, which so can't hold a session up.
func (r *Runner) toolChain(run session.RunTool) registry.NextTool {
	var called atomic.Bool
	chain := func(ctx context.Context) (_ registry.ToolOutput, err error) {
		if called.Swap(true) {
			return registry.ToolOutput{}, errRepeated
		}
		defer r.recoverInto(&err, run.Call.Session, "tool", run.Tool.Name)
		return run.Tool.Run(ctx, run.Call)
	}
	timeout := func(ctx context.Context, _ messages.ToolSpec, _ registry.ToolCall, next registry.NextTool) (registry.ToolOutput, error) {
		return withTimeout(ctx, run.Tool.Timeout, next)
	}
	for _, hook := range slices.Backward(slices.Concat([]registry.Hook{{Tool: r.meter.tool}, {Tool: timeout}}, r.config.Hooks)) {
		if hook.Tool == nil {
			continue
		}
		inner := chain
		chain = func(ctx context.Context) (_ registry.ToolOutput, err error) {
			defer r.recoverInto(&err, run.Call.Session, "a hook on the tool", run.Tool.Name)
			return hook.Tool(ctx, run.Tool.ToolSpec, run.Call, inner)
		}
	}
	return chain
}
