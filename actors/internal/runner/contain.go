package runner

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"troupe/internal/panics"
	"troupe/messages"
)

// panicError is a panic in a provider, a tool, a handler or a hook.
type panicError struct{ value any }

func (p panicError) Error() string { return fmt.Sprintf("panic: %v", p.value) }

// recoverInto must be deferred. It logs a panic and turns it into *err.
func (r *Runner) recoverInto(err *error, key messages.Key, kind, name string) {
	if value := recover(); value != nil {
		r.config.Log.Error().Str("session", key.ID).Str("in", kind+" "+name).Str("panic", panics.Text(value)).
			Bytes("stack", debug.Stack()).Msg("recovered from a panic")
		*err = panicError{value}
	}
}

type timeoutError struct{ after time.Duration }

func (t timeoutError) Error() string {
	return fmt.Sprintf("it did not finish within %v, and was told to stop; it may still take effect", t.after)
}

// withTimeout returns by the time-out even if run does not. run must recover its own panics.
func withTimeout[T any](ctx context.Context, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError{timeout})
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: panicError{"the goroutine exited"}}
		defer func() { done <- o }()
		o.value, o.err = run(ctx)
	}()
	var o outcome
	select {
	case o = <-done:
		if o.err == nil || ctx.Err() == nil {
			return o.value, o.err
		}
	case <-ctx.Done():
	}
	return o.value, context.Cause(ctx)
}
