package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"troupe/actors/session"
	"troupe/internal/retry"
	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/registry"
)

const maxReadRetries = 10

// ModelJob is one attempt at a model call.
type ModelJob struct {
	Key  messages.Key
	Call session.CallModel
	// RootID is that of a child's tree, and empty for a top-level session.
	RootID string
	// Spent is the tree's count of tokens as of the commit that asked for the call,
	// which is fresher than anything the session's state could hold.
	Spent int64
	Payer Payer
	Tab   *Tab
	// OnStart is called when the waiting is over, and OnDelta with each piece of the reply.
	OnStart func()
	OnDelta func(messages.Delta)
}

// CallModel makes one attempt, once the call's delay, its budgets, the bound on
// calls and the model's pace allow it. It makes none at a model that is down, and
// breaks off when the tenant is removed.
func (r *Runner) CallModel(ctx context.Context, job ModelJob) session.Result {
	ctx, removed := r.withTerm(ctx, job.Key.Tenant)
	var result session.Result
	if !removed() {
		result = r.callModel(ctx, job)
	}
	if _, replied := result.(session.ModelReplied); !replied && removed() {
		failed := session.ModelFailed{Failure: &messages.Failure{Kind: messages.FailureRequest, Message: registry.ErrRemoved.Message, Final: true}}
		failed.Partial, failed.Billed = job.Tab.peek()
		return failed
	}
	return result
}

func (r *Runner) callModel(ctx context.Context, job ModelJob) session.Result {
	call, affordable := job.Call, job.Spent < r.config.TokenBudget
	if affordable && !retry.Sleep(ctx, call.Delay) {
		return nil
	}
	attempt := registry.ModelCall{Session: job.Key, Model: call.Model.ModelInfo, Service: call.Model.Service, Request: call.Request, QueuedAt: time.Now()}
	if place := call.Stream; place != nil {
		attempt.Turn, attempt.Step, attempt.Attempt = place.Turn, place.Step, place.Attempt
	}
	var cost int64
	if affordable && job.RootID != "" {
		settle := r.budgets.reserve(ctx, budgetKey{root: job.Key.Sibling(job.RootID)}, r.config.TokenBudget, job.Spent, int64(call.Tokens)+outputAllowance)
		affordable = settle != nil
		if affordable {
			defer func() { settle(cost) }()
		}
	}
	if !affordable {
		return session.ModelFailed{Failure: &messages.Failure{
			Kind:    messages.FailureBudget,
			Message: fmt.Sprintf("the budget of %d tokens is spent; send a message to go on", r.config.TokenBudget),
		}}
	}
	settle, failure := r.reserveSpending(ctx, job.Payer, call)
	if failure != nil {
		return session.ModelFailed{Failure: failure}
	}
	defer func() {
		var cost int64
		// A call that was stopped is in the store's count already.
		if reply, billed := job.Tab.peek(); billed && ctx.Err() == nil {
			cost = Entry(call.Model.ModelInfo, call.Tokens, reply).Cost
		}
		settle(cost)
	}()
	place := r.Places(call.Model.Name).Enter(ctx, job.Key.Tenant, !call.MayQueue)
	if place == nil {
		return session.ModelCrowded{}
	}
	defer place.Leave()
	if !call.Admitted {
		if verdict := r.Health(call.Model.Name).Admit(ctx, call.MustWait); verdict.Failure != nil || ctx.Err() != nil {
			return session.ModelUnavailable{Failure: verdict.Failure, NextAt: verdict.NextAt}
		}
	}
	job.OnStart()
	result := r.send(tracecontext.With(ctx, call.Trace), job, attempt)
	if replied, ok := result.(session.ModelReplied); ok {
		cost = cmp.Or(max(replied.Usage.Budgeted(), 0), int64(call.Tokens))
	}
	return result
}

// send reads the call's images, calls the provider, and tells the model's watch how that went.
func (r *Runner) send(ctx context.Context, job ModelJob, attempt registry.ModelCall) session.Result {
	call, watch := job.Call, r.Health(job.Call.Model.Name)
	unreadable := r.loadImages(ctx, call)
	switch {
	case ctx.Err() != nil:
		return nil
	case len(unreadable) > 0:
		r.config.Log.Error().Str("session", job.Key.ID).Str("attachment", unreadable[0].AttachmentID).Msg("a stored image is missing or damaged")
		return session.ImagesUnreadable{Images: unreadable}
	}
	began := time.Now()
	watch.Calling(began)
	reply, sent, err := job.Tab.run(ctx, r.modelChain(call.Model.Provider, attempt), job.OnDelta)
	switch {
	case ctx.Err() != nil || !sent:
		return nil
	case err != nil:
		failure := r.logFailure(attempt, failureOf(err))
		if !failure.Final {
			watch.Failed(failure, call.Suspect)
		}
		return session.ModelFailed{Failure: failure, Partial: reply}
	default:
		watch.Answered(began, call.Failures)
		return session.ModelReplied(reply)
	}
}

// loadImages puts the bytes of the call's images in its request, for this
// attempt only. It returns those that can't be read.
func (r *Runner) loadImages(ctx context.Context, call session.CallModel) (unreadable []messages.Ref) {
	if len(call.Images) == 0 || r.config.Attachments == nil {
		return call.Images
	}
	call.Request.Images = make(map[string][]byte, len(call.Images))
	// A store that fails to answer is asked again here: to the session, that would look like a fault of the request.
	delays, tries := retry.Doubling(r.config.RetryDelay, 16*r.config.RetryDelay), 0
	for _, ref := range call.Images {
		if call.Request.Images[ref.AttachmentID] != nil {
			continue
		}
		data, err := r.config.Attachments.ReadImage(ctx, ref)
		for ; messages.ReasonOf(err) == messages.AttachmentReadFailed && tries < maxReadRetries && retry.Sleep(ctx, delays.NextBackOff()); tries++ {
			data, err = r.config.Attachments.ReadImage(ctx, ref)
		}
		if err != nil {
			unreadable = append(unreadable, ref)
			continue
		}
		call.Request.Images[ref.AttachmentID] = data
	}
	return unreadable
}

// failureOf takes an error that is not a failure for a broken stream.
func failureOf(err error) *messages.Failure {
	if failure, ok := errors.AsType[*messages.Failure](err); ok {
		return failure
	}
	return &messages.Failure{Kind: messages.FailureStream, Message: err.Error()}
}

func (r *Runner) logFailure(call registry.ModelCall, failure *messages.Failure) *messages.Failure {
	line := r.config.Log.Warn().Str("tenant", call.Session.Tenant).Str("session", call.Session.ID)
	if call.Turn != 0 {
		line = line.Int("turn", call.Turn).Int("attempt", call.Attempt)
	}
	if failure.Window > 0 {
		// Only the operator can mend this, and the message quotes no prompt.
		line = line.Str("cause", failure.Message)
	}
	line.Str("model", call.Model.Name).Str("kind", string(failure.Kind)).Int("status", failure.Status).Msg("a model call failed")
	return failure
}
