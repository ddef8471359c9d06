package troupe_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/rig"
)

type trailKey struct{}

// trail returns the names of the hooks that a context has passed through.
func trail(ctx context.Context) string {
	names, _ := ctx.Value(trailKey{}).(string)
	return names
}

// hookedRig has a model that calls the tool "probe" once, and then answers with
// its own trail and the tool's result. The tool returns its trail.
func hookedRig(t *testing.T, hooks ...registry.Hook) (_ *rig.Rig, toolRuns *atomic.Int64) {
	model := rig.InstantModel(0)
	model.Provider = rig.ProviderFunc(func(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
		if len(request.Messages) == 1 {
			return messages.ModelReply{Content: []messages.Block{{Type: messages.BlockToolCall, Name: "probe", Arguments: `{"n":1}`}}}, nil
		}
		text := trail(ctx) + "|" + messages.TextOf(request.Messages[len(request.Messages)-1].Content)
		delta(messages.Delta{Text: text})
		return messages.ModelReply{Content: []messages.Block{messages.Text(text)}, Usage: messages.Usage{OutputTokens: 7}}, nil
	})
	toolRuns = new(atomic.Int64)
	probe := registry.Tool{
		ToolSpec: messages.ToolSpec{Name: "probe"},
		Run: func(ctx context.Context, _ registry.ToolCall) (registry.ToolOutput, error) {
			toolRuns.Add(1)
			return registry.TextOutput(trail(ctx)), nil
		},
	}
	return rig.New(t, nil, troupe.Options{Models: []registry.Model{model}, Tools: []registry.Tool{probe}, Hooks: hooks}), toolRuns
}

func TestHooksPassOnTheirContextsInOrder(t *testing.T) {
	named := func(name string) registry.Hook {
		return registry.Hook{
			Model: func(ctx context.Context, _ registry.ModelCall, next registry.NextModel) (messages.ModelReply, error) {
				return next(context.WithValue(ctx, trailKey{}, trail(ctx)+name), nil)
			},
			Tool: func(ctx context.Context, _ messages.ToolSpec, _ registry.ToolCall, next registry.NextTool) (registry.ToolOutput, error) {
				return next(context.WithValue(ctx, trailKey{}, trail(ctx)+strings.ToUpper(name)))
			},
		}
	}
	r, _ := hookedRig(t, named("a"), registry.Hook{}, named("b"))
	require.Equal(t, "ab|AB", r.Wait(r.Send(rig.TextPart("go"))).Text)
}

func TestHooksSeeTheCallerTheRequestAndTheResult(t *testing.T) {
	var (
		modelCall registry.ModelCall
		asked     int
		streamed  string
		reply     messages.ModelReply
		toolName  string
		toolCall  registry.ToolCall
		output    registry.ToolOutput
	)
	r, _ := hookedRig(t, registry.Hook{
		Model: func(ctx context.Context, call registry.ModelCall, next registry.NextModel) (_ messages.ModelReply, err error) {
			modelCall, asked = call, len(call.Request.Messages)
			reply, err = next(ctx, func(delta messages.Delta) { streamed += delta.Text })
			return reply, err
		},
		Tool: func(ctx context.Context, tool messages.ToolSpec, call registry.ToolCall, next registry.NextTool) (_ registry.ToolOutput, err error) {
			toolName, toolCall = tool.Name, call
			output, err = next(context.WithValue(ctx, trailKey{}, "result"))
			return output, err
		},
	})
	answer := r.Wait(r.Send(rig.TextPart("go")))

	key := messages.Key{Tenant: messages.Operator, ID: r.ID}
	require.Equal(t, []any{key, "instant", 1, 2, 3}, []any{modelCall.Session, modelCall.Model.Name, modelCall.Turn, modelCall.Step, asked})
	require.Equal(t, []string{"|result", "|result"}, []string{streamed, messages.TextOf(reply.Content)})
	require.Equal(t, streamed, answer.Text)
	require.Equal(t, []any{key, "probe", `{"n":1}`}, []any{toolCall.Session, toolName, string(toolCall.Arguments)})
	require.Equal(t, registry.TextOutput("result"), output)
	require.Equal(t, 2.0, testutil.ToFloat64(r.Metrics().ModelCalls))
	require.Equal(t, 7.0, testutil.ToFloat64(r.Metrics().ModelTokens.WithLabelValues("instant", "output")))
	require.Equal(t, 1, testutil.CollectAndCount(r.Metrics().FirstTokenSeconds))
}

func TestAModelHookThatPanicsCostsOneRetry(t *testing.T) {
	var (
		calls atomic.Int64
		seen  error
	)
	outer := func(ctx context.Context, _ registry.ModelCall, next registry.NextModel) (messages.ModelReply, error) {
		reply, err := next(ctx, nil)
		seen = errors.Join(seen, err)
		return reply, err
	}
	inner := func(ctx context.Context, _ registry.ModelCall, next registry.NextModel) (messages.ModelReply, error) {
		if calls.Add(1) == 1 {
			panic("a bug")
		}
		return next(ctx, nil)
	}
	r, _ := hookedRig(t, registry.Hook{Model: outer}, registry.Hook{Model: inner})
	require.Equal(t, messages.EndCompleted, r.Wait(r.Send(rig.TextPart("go"))).Reason)
	require.EqualError(t, seen, "panic: a bug")
	require.Len(t, rig.Logged[*messages.StepRetried](r, r.ID), 1)
	require.Equal(t, 1.0, testutil.ToFloat64(r.Metrics().ModelErrors))
	require.Zero(t, testutil.ToFloat64(r.Metrics().Restarts.WithLabelValues("panic")))
}

func TestNoToolHookCanFailASessionOrRunAToolTwice(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for name, test := range map[string]struct {
		before func(context.Context, registry.NextTool) error
		code   messages.ToolCode
		runs   int64
	}{
		"panics":  {func(context.Context, registry.NextTool) error { panic("a bug") }, messages.ToolPanicked, 0},
		"refuses": {func(context.Context, registry.NextTool) error { return errors.New("not allowed") }, messages.ToolFailed, 0},
		"repeats": {func(ctx context.Context, next registry.NextTool) error { _, err := next(ctx); return err }, messages.ToolFailed, 1},
		"hangs":   {func(context.Context, registry.NextTool) error { <-release; return errors.New("too late") }, messages.ToolTimedOut, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, runs := hookedRig(t, registry.Hook{
				Tool: func(ctx context.Context, _ messages.ToolSpec, _ registry.ToolCall, next registry.NextTool) (registry.ToolOutput, error) {
					if err := test.before(ctx, next); err != nil {
						return registry.ToolOutput{}, err
					}
					return next(ctx)
				},
			})
			if test.code == messages.ToolTimedOut {
				r.Options.Tools[0].Timeout = time.Millisecond
				r.Restart()
			}
			require.Equal(t, messages.EndCompleted, r.Wait(r.Send(rig.TextPart("go"))).Reason)
			require.Equal(t, test.code, rig.First[*messages.ToolResult](r).Code)
			require.Equal(t, test.runs, runs.Load())
		})
	}
}
