package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"troupe/actors/session"
	"troupe/internal/retry"
	"troupe/messages"
	"troupe/registry"
)

// ModelJob is one attempt at a model call.
type ModelJob struct {
	Key  messages.Key
	Call session.CallModel
	// Spent is the tree's count of tokens as of the commit that asked for the call,
	// which is fresher than anything the session's state could hold.
	Spent int64
	// OnStart is called when the waiting is over, and OnDelta with each piece of the reply.
	OnStart func()
	OnDelta func(messages.Delta)
}

// CallModel waits for the call's delay and for a place at its model, and makes one attempt.
func (r *Runner) CallModel(ctx context.Context, job ModelJob) session.Result {
	key, call := job.Key, job.Call
	if budget := r.config.TokenBudget; job.Spent >= budget {
		return session.ModelFailed{Failure: &messages.Failure{
			Kind:    messages.FailureBudget,
			Message: fmt.Sprintf("the budget of %d tokens is spent; send a message to go on", budget),
		}}
	}
	if !retry.Sleep(ctx, call.Delay) {
		return nil
	}
	attempt := registry.ModelCall{Session: key, Model: call.Model.ModelInfo, Request: call.Request, QueuedAt: time.Now()}
	if place := call.Stream; place != nil {
		attempt.Turn, attempt.Step, attempt.Attempt = place.Turn, place.Step, place.Attempt
	}
	leave, entered := r.gates.enter(ctx, call.Model.Name, key.Tenant)
	if !entered {
		return nil
	}
	defer leave()
	job.OnStart()

	unreadable, err := r.loadImages(ctx, call)
	if len(unreadable) > 0 {
		r.config.Log.Error().Str("session", key.ID).Str("attachment", unreadable[0].AttachmentID).Msg("a stored image is missing or damaged")
		return session.ImagesUnreadable{Images: unreadable}
	}
	var reply messages.ModelReply
	if err == nil {
		reply, err = r.modelChain(call.Model.Provider, attempt)(ctx, job.OnDelta)
	} else if ctx.Err() == nil {
		// No hook sees an attempt that failed before it had a request.
		r.meter.modelFailed(call.Model.Name, err)
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return session.ModelFailed{Failure: r.logFailure(attempt, failureOf(err))}
	default:
		return session.ModelReplied(reply)
	}
}

// loadImages puts the bytes of the call's images in its request, for this
// attempt only. It returns those that will never be read.
func (r *Runner) loadImages(ctx context.Context, call session.CallModel) (unreadable []messages.Ref, _ error) {
	if len(call.Images) == 0 || r.config.Attachments == nil {
		return call.Images, nil
	}
	call.Request.Images = make(map[string][]byte, len(call.Images))
	for _, ref := range call.Images {
		if call.Request.Images[ref.AttachmentID] != nil {
			continue
		}
		switch data, err := r.config.Attachments.ReadImage(ctx, ref); {
		case err == nil:
			call.Request.Images[ref.AttachmentID] = data
		case ctx.Err() != nil || messages.ReasonOf(err) == messages.AttachmentReadFailed:
			return nil, err
		default:
			unreadable = append(unreadable, ref)
		}
	}
	return unreadable, nil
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
