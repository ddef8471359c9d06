package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"troupe/actors/session"
	"troupe/messages"
)

// callModel makes one attempt. spent is the tree's count as of the commit that
// asked for it, which is fresher than anything the machine could know.
func (d *Directory) callModel(ctx context.Context, key messages.Key, call session.CallModel, spent int64, driver *driver) session.Result {
	if budget := d.Limits.TokenBudget; spent >= budget {
		return session.ModelFailed{Failure: &messages.Failure{
			Kind:    messages.FailureBudget,
			Message: fmt.Sprintf("the budget of %d tokens is spent; send a message to go on", budget),
		}}
	}
	if !Sleep(ctx, call.Delay) {
		return nil
	}
	name, start := call.Model.Name, time.Now()
	leave, entered := d.gates.enter(ctx, name, key.Tenant)
	if !entered {
		return nil
	}
	defer leave()
	driver.expendable.Store(false)

	unreadable, err := d.loadImages(ctx, call)
	if len(unreadable) > 0 {
		d.Log.Error().Str("session", key.ID).Str("attachment", unreadable[0].AttachmentID).Msg("a stored image is missing or damaged")
		return session.ImagesUnreadable{Images: unreadable}
	}
	var reply messages.ModelReply
	if err == nil {
		d.Metrics.ModelCalls.WithLabelValues(name).Inc()
		first := true
		reply, err = d.stream(ctx, key, call, func(delta messages.Delta) {
			if first {
				first = false
				d.Metrics.FirstTokenSeconds.WithLabelValues(name).Observe(time.Since(start).Seconds())
			}
			driver.draft.write(delta)
		})
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return session.ModelFailed{Failure: d.noteFailure(key, call, err)}
	}
	d.Metrics.ModelTokens.WithLabelValues(name, "input").Add(float64(max(reply.Usage.InputTokens, 0)))
	d.Metrics.ModelTokens.WithLabelValues(name, "output").Add(float64(max(reply.Usage.OutputTokens, 0)))
	d.Metrics.ModelTokens.WithLabelValues(name, "cached").Add(float64(max(reply.Usage.CachedTokens, 0)))
	return session.ModelReplied(reply)
}

func (d *Directory) stream(ctx context.Context, key messages.Key, call session.CallModel, delta func(messages.Delta)) (_ messages.ModelReply, err error) {
	defer d.catch(key, "model "+call.Model.Name, &err)
	return call.Model.Provider.Stream(ctx, call.Request, delta)
}

// loadImages puts the bytes of the call's images in its request, for this
// attempt only. It returns those that will never be read.
func (d *Directory) loadImages(ctx context.Context, call session.CallModel) (unreadable []messages.Ref, _ error) {
	if len(call.Images) == 0 || d.Attachments == nil {
		return call.Images, nil
	}
	call.Request.Images = make(map[string][]byte, len(call.Images))
	for _, ref := range call.Images {
		if call.Request.Images[ref.AttachmentID] != nil {
			continue
		}
		switch data, err := d.Attachments.ReadImage(ctx, ref); {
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

func (d *Directory) noteFailure(key messages.Key, call session.CallModel, err error) *messages.Failure {
	failure, ok := errors.AsType[*messages.Failure](err)
	if !ok {
		failure = &messages.Failure{Kind: messages.FailureStream, Message: err.Error()}
	}
	d.Metrics.ModelErrors.WithLabelValues(call.Model.Name, string(failure.Kind)).Inc()
	line := d.Log.Warn().Str("tenant", key.Tenant).Str("session", key.ID)
	if call.Stream != nil {
		line = line.Int("turn", call.Stream.Turn).Int("attempt", call.Stream.Attempt)
	}
	line.Str("model", call.Model.Name).Str("kind", string(failure.Kind)).Int("status", failure.Status).Msg("a model call failed")
	return failure
}
