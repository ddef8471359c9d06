package actors

import (
	"context"
	"sync/atomic"

	"troupe/actors/internal/hub"
	"troupe/actors/internal/runner"
	"troupe/actors/session"
	"troupe/internal/fair"
	"troupe/messages"
)

// driver is one slow job that runs beside the actor. When it is done, it is sent to the actor as a message.
type driver struct {
	job    session.Job
	cancel context.CancelFunc
	// draft is the reply that a model call streams.
	draft *hub.Draft
	// call is nil for any job but a model call.
	call *modelCall
	// expendable says that a drain need not wait for the job: it delivers mail, checks
	// a model, or is a model call that still waits for its time or its place.
	expendable atomic.Bool
	result     session.Result
}

// perform starts or stops a driver. seq is the last event that is synced.
func (a *sessionActor) perform(effect session.Effect, seq uint64) {
	if a.halted {
		return
	}
	n, key := a.node, a.key()
	d := &driver{job: session.JobOf(effect)}
	var run func(context.Context) session.Result
	begin := n.drivers.Go
	switch effect := effect.(type) {
	case session.Stop:
		a.stopDriver(d.job)
		return
	case session.CallModel:
		if effect.Stream != nil && !effect.Silent {
			d.draft = n.hub.OpenDraft(key, seq, *effect.Stream)
		}
		d.call = &modelCall{model: effect.Model.ModelInfo, tokens: effect.Tokens}
		job := runner.ModelJob{
			Key: key, Call: effect, RootID: a.rootID(), Spent: a.journal.spent, Payer: a.payer, Tab: &d.call.tab,
			OnStart: func() { d.expendable.Store(false) }, OnDelta: d.draft.Write,
		}
		d.expendable.Store(true)
		run = func(ctx context.Context) session.Result {
			if !n.awaitDisk(ctx) {
				return nil
			}
			return n.runner.CallModel(ctx, job)
		}
	case session.CheckModel:
		d.expendable.Store(true)
		run = func(ctx context.Context) session.Result { return n.runner.CheckModel(ctx, effect) }
	case session.RunTool:
		run = func(ctx context.Context) session.Result { return n.runner.RunTool(ctx, effect) }
	case session.ReadAttachment:
		run = func(ctx context.Context) session.Result { return n.runner.ReadAttachment(ctx, key, effect) }
	case session.RunHandler:
		run = func(ctx context.Context) session.Result { return n.runner.RunHandler(ctx, effect) }
	case session.Post:
		d.expendable.Store(true)
		var place *fair.Claim
		run = func(ctx context.Context) session.Result {
			return n.runner.DeliverMail(ctx, place, key.Tenant, effect.Mail)
		}
		begin = func(task func()) {
			n.drivers.Add(1)
			n.runner.QueueMail(a.key().Tenant, func(claim *fair.Claim) {
				place = claim
				n.drivers.Go(task)
				n.drivers.Done()
			})
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	d.cancel = cancel
	if a.drivers == nil {
		a.drivers = map[session.Job]*driver{}
	}
	a.drivers[d.job] = d
	self := a.self
	begin(func() {
		d.result = run(ctx)
		// The result of a driver that was stopped is dropped.
		if ctx.Err() == nil {
			n.config.System.Root.Send(self, d)
		}
	})
}

func (a *sessionActor) driverDone(d *driver) {
	if a.drivers[d.job] == d {
		_ = a.paced(context.Background(), func() { a.takeResult(d) })
	}
}

func (a *sessionActor) takeResult(d *driver) {
	d.draft.Close()
	if a.machine.AwaitsCall(d.job) {
		// The machine counts it. Any other call is charged when its driver is stopped.
		d.call = nil
	}
	outcome := a.machine.Result(a.env(), d.job, d.result)
	// Its context lasts until the result is synced, and so keeps the images that
	// it admitted from being collected.
	outcome.Effects = append(outcome.Effects, session.Stop{Job: d.job})
	a.record(outcome)
}

func (a *sessionActor) stopDriver(job session.Job) {
	if d := a.drivers[job]; d != nil {
		if d.call != nil {
			a.chargeCall(d.call)
		}
		d.cancel()
		d.draft.Close()
		delete(a.drivers, job)
		if len(a.drivers) == 0 {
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
		return d.draft.Take()
	}
	return nil
}
