package session

import (
	"net/http"
	"time"

	"troupe/messages"
	"troupe/registry"
)

const (
	maxBackoff = 30 * time.Second
	// maxRetryAfter is the longest wait that a provider may ask for. Past it the
	// turn fails aloud, and does not sit in silence.
	maxRetryAfter = 10 * time.Minute
)

// step is the model call of the open turn, through all its attempts.
type step struct {
	// job is 0 between attempts.
	job      Job
	model    registry.Model
	failures int
	// delay is the wait before the next attempt.
	delay time.Duration
	// shrunk and overflowed say which of its two compactions the step has had.
	shrunk     bool
	overflowed bool
	// refused holds the images that this attempt leaves out, to see if they were at fault.
	refused []messages.Ref
	// filtered holds the entries that it leaves out, for the same reason.
	filtered []uint64
	// images and tokens describe the request that was last sent.
	images []messages.Ref
	tokens int
}

func (d *decision) beginStep() {
	d.applyPendingPlan()
	model, failure := d.model()
	if failure != nil {
		d.failTurn(failure)
		return
	}
	d.step = &step{model: model}
}

func (d *decision) model() (registry.Model, *messages.Failure) {
	model, refusal := d.Offer.Model(d.Settings.Model)
	if refusal != nil {
		return model, &messages.Failure{Kind: messages.FailureRequest, Message: refusal.Message + " (switch with /model)"}
	}
	return model, nil
}

// callModel makes an attempt, unless the request must shrink first or never can.
func (d *decision) callModel() {
	step := d.step
	if !d.freshMessagesFit() {
		return
	}
	p := d.project(step.model.ModelInfo, step.refused != nil, step.filtered...)
	if !step.shrunk && p.crowded() {
		step.shrunk = true
		if d.compact(step.model, p, messages.CompactionStarted{Trigger: byThreshold}) {
			return
		}
	}
	d.tellOverBudget(p)
	step.job, step.images, step.tokens = d.newJob(), p.images, p.estimate()
	d.effect(CallModel{
		Job: step.job, Model: step.model, Request: p.request, Images: p.images, Delay: step.delay,
		Stream: &messages.AssistantDelta{Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1},
	})
}

func (d *decision) stepResult(result Result) {
	d.step.job, d.step.delay = 0, 0
	switch result := result.(type) {
	case ImagesUnreadable:
		d.omitImages(messages.OmitUnreadable, result.Images)
	case ModelFailed:
		d.stepFailed(result.Failure)
	case ModelReplied:
		if !result.Truncated && !saysSomething(result.Content) {
			d.stepFailed(emptyReply)
		} else {
			d.stepReplied(messages.ModelReply(result))
		}
	}
}

func (d *decision) stepReplied(reply messages.ModelReply) {
	if d.step.refused != nil {
		d.omitImages(messages.OmitRefused, d.step.refused)
	}
	d.omitFiltered()
	message := d.assistantMessage(d.withCallIDs(wellFormed(reply.Content)), reply.Usage)
	message.Origin, message.Truncated = d.step.model.Origin, reply.Truncated
	d.emit(message)
	d.step = nil
	if reply.Truncated {
		d.closeTurn(messages.EndMaxTokens, nil)
	} else {
		d.dispatchCalls()
	}
}

func (d *decision) assistantMessage(content []messages.Block, usage messages.Usage) *messages.AssistantMessage {
	message := &messages.AssistantMessage{
		Turn: d.Last.Number, Step: d.Turn.Steps + 1, Model: d.step.model.Name, Content: content,
	}
	message.Usage, message.Estimated = usageOr(usage, d.step.tokens, content)
	return message
}

// interruptStep closes the model's stream. What it wrote is kept, without an
// origin: half a piece of reasoning must not go back to the model.
func (d *decision) interruptStep() {
	if d.step == nil || d.step.job == 0 {
		return
	}
	d.effect(Stop{d.step.job})
	if draft := d.Draft(d.step.job); len(draft) > 0 {
		message := d.assistantMessage(draft, messages.Usage{})
		message.Interrupted = true
		d.emit(message)
	}
}

// stepFailed ends the turn, unless another attempt may fare better.
func (d *decision) stepFailed(failure *messages.Failure) {
	step := d.step
	switch delay, again := d.backoff(failure, step.failures); {
	case again:
		step.failures, step.delay = step.failures+1, delay
		d.noteRetry(failure, delay)
	case failure.Kind != messages.FailureOverflow && len(step.images) > 0 && mayBlameImages(failure):
		step.refused = step.images
		d.noteRetry(failure, 0)
	case failure.Kind == messages.FailureRefused && step.filtered == nil && d.leftOver() != nil:
		step.refused, step.filtered = nil, d.leftOver()
		d.noteRetry(failure, 0)
	case isTooMuch(failure):
		d.overflow(failure)
	default:
		d.failTurn(failure)
	}
}

// mayBlameImages goes by status alone, since every server words it differently.
func mayBlameImages(failure *messages.Failure) bool {
	switch failure.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return failure.Kind != messages.FailureAuth && failure.Kind != messages.FailureQuota
	default:
		return false
	}
}

// backoff is the retry policy of every model call.
func (d *decision) backoff(failure *messages.Failure, failures int) (delay time.Duration, again bool) {
	if !failure.Kind.Retryable() || failures >= d.Limits.MaxRetries || failure.RetryAfter > maxRetryAfter {
		return 0, false
	}
	delay = min(d.Limits.RetryDelay<<min(failures, 16), maxBackoff)
	delay -= time.Duration(d.Jitter * float64(delay) / 2)
	return max(delay, failure.RetryAfter), true
}

func (d *decision) noteRetry(failure *messages.Failure, delay time.Duration) {
	d.emit(&messages.StepRetried{
		Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1,
		Error: failure, DelayMS: delay.Milliseconds(),
	})
}
