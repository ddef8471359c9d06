package actors

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"troupe/actors/session"
	"troupe/messages"
)

// driver does one slow job beside the actor, and then is its own result message.
type driver struct {
	job    session.Job
	cancel context.CancelFunc
	// draft is the reply that a model call streams.
	draft *draft
	// expendable says that a drain need not wait for the job: it carries mail, or
	// is a model call that still waits for its time or its place.
	expendable atomic.Bool
	result     session.Result
}

// perform starts or stops a driver. seq is the last event that is synced.
func (a *sessionActor) perform(effect session.Effect, seq uint64) {
	if a.halted {
		return
	}
	dir, key := a.dir, a.key()
	d := &driver{job: session.JobOf(effect)}
	var run func(context.Context) session.Result
	switch effect := effect.(type) {
	case session.Stop:
		a.stopDriver(d.job)
		return
	case session.CallModel:
		if effect.Stream != nil {
			d.draft = dir.Hub.openDraft(key, seq, *effect.Stream)
		}
		spent := a.log.spent
		d.expendable.Store(true)
		run = func(ctx context.Context) session.Result { return dir.callModel(ctx, key, effect, spent, d) }
	case session.RunTool:
		run = func(ctx context.Context) session.Result { return dir.runTool(ctx, effect) }
	case session.RunHandler:
		run = func(ctx context.Context) session.Result { return dir.runHandler(ctx, effect) }
	case session.Post:
		d.expendable.Store(true)
		run = func(ctx context.Context) session.Result { return dir.carry(ctx, key.Tenant, effect.Mail) }
	}
	ctx, cancel := context.WithCancel(context.Background())
	d.cancel = cancel
	if a.drivers == nil {
		a.drivers = map[session.Job]*driver{}
	}
	a.drivers[d.job] = d
	self := a.self
	dir.drivers.Go(func() {
		// A driver that was stopped has no result worth logging.
		if d.result = run(ctx); ctx.Err() == nil {
			dir.System.Root.Send(self, d)
		}
	})
}

func (a *sessionActor) driverDone(d *driver) {
	if a.drivers[d.job] != d {
		return
	}
	d.draft.close()
	outcome := a.machine.Result(a.env(), d.job, d.result)
	// Its context lasts until the result is synced, and so keeps the images that
	// it admitted from being collected.
	outcome.Effects = append(outcome.Effects, session.Stop{Job: d.job})
	a.record(outcome)
}

func (a *sessionActor) stopDriver(job session.Job) {
	if d := a.drivers[job]; d != nil {
		d.cancel()
		d.draft.close()
		if delete(a.drivers, job); len(a.drivers) == 0 {
			a.drivers = nil
		}
	}
}

func (a *sessionActor) stopDrivers() {
	for job := range a.drivers {
		a.stopDriver(job)
	}
}

// driving reports whether a drain should wait for some driver.
func (a *sessionActor) driving() bool {
	for _, d := range a.drivers {
		if !d.expendable.Load() {
			return true
		}
	}
	return false
}

// draft ends a call's stream, so that subscribers see no text but what is kept.
func (a *sessionActor) draft(job session.Job) []messages.Block {
	if d := a.drivers[job]; d != nil {
		return d.draft.take()
	}
	return nil
}

// panicked is a panic in code that a program or a provider brought.
type panicked struct{ value any }

func (p panicked) Error() string { return fmt.Sprintf("panic: %v", p.value) }

// PanicText describes a panic for the log. Only the runtime's own messages are
// sure to quote no prompt.
func PanicText(value any) string {
	if err, ok := value.(runtime.Error); ok {
		return err.Error()
	}
	return fmt.Sprintf("a value of type %T", value)
}

// catch is deferred, and turns a panic into *err.
func (d *Directory) catch(key messages.Key, what string, err *error) {
	if value := recover(); value != nil {
		d.Log.Error().Str("session", key.ID).Str("in", what).Str("panic", PanicText(value)).
			Bytes("stack", debug.Stack()).Msg("recovered from a panic")
		*err = panicked{value}
	}
}

// guard runs a program's code, and returns by the time-out even if that does not.
func guard[T any](ctx context.Context, d *Directory, key messages.Key, what string, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut{timeout})
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() { done <- o }()
		defer d.catch(key, what, &o.err)
		o.err = panicked{"the goroutine exited"}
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

type timedOut struct{ after time.Duration }

func (t timedOut) Error() string {
	return fmt.Sprintf("it did not finish within %v, and was stopped", t.after)
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
