package session

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"troupe/actors/session/internal/transcript"
	"troupe/messages"
	"troupe/registry"
)

const (
	maxBackoff = 30 * time.Second
	// maxRetryAfter is the longest wait that a provider may ask for. Past it the
	// turn fails aloud, and does not sit in silence.
	maxRetryAfter = 10 * time.Minute
)

var emptyReply = &messages.Failure{Kind: messages.FailureEmpty, Message: "the model's reply was empty"}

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
	d.betweenSteps()
	model, failure := d.model()
	for _, f := range d.Features.All() {
		failure = cmp.Or(failure, f.CheckStep())
	}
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

// project makes the request for the next step.
func (d *decision) project(model registry.Model, trial transcript.Trial) *transcript.Projection {
	var system []string
	if !messages.Blank(d.Settings.System) {
		system = append(system, d.Settings.System)
	}
	system = append(system, toolInstructions(d)...)
	for _, f := range d.Features.All() {
		if text := f.SystemPrompt(&d.session); text != "" {
			system = append(system, text)
		}
	}
	request := &messages.ModelRequest{SessionID: d.ID(), System: strings.Join(system, "\n\n"), Tools: toolSpecs(d)}
	return d.Transcript.Project(request, model.ModelInfo, trial)
}

// attempt calls the model, unless the request must shrink first or never can.
func (s *step) attempt(d *decision) {
	if !s.newMessagesFit(d) {
		return
	}
	p := d.project(s.model, transcript.Trial{WithoutImages: s.refused != nil, Withheld: s.filtered})
	if !s.shrunk && p.Crowded() {
		s.shrunk = true
		if startCompaction(d, s.model, p, messages.CompactionStarted{Trigger: transcript.ByThreshold}) {
			return
		}
	}
	if len(p.OverBudget) > 0 {
		d.Emit(transcript.OmitImages(s.model.Name, messages.OmitBudget, p.OverBudget))
	}
	s.job, s.images, s.tokens = d.newJob(), p.Images, p.Estimate()
	d.effect(CallModel{
		Job: s.job, Model: s.model, Request: p.Request, Images: p.Images, Delay: s.delay,
		Stream: &messages.AssistantDelta{Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1},
	})
}

func (s *step) result(d *decision, result Result) {
	s.job, s.delay = 0, 0
	switch result := result.(type) {
	case ImagesUnreadable:
		d.Emit(transcript.OmitImages(s.model.Name, messages.OmitUnreadable, result.Images))
	case ModelFailed:
		s.failed(d, result.Failure)
	case ModelReplied:
		if !result.Truncated && !transcript.SaysSomething(result.Content) {
			s.failed(d, emptyReply)
		} else {
			s.replied(d, messages.ModelReply(result))
		}
	}
}

func (s *step) replied(d *decision, reply messages.ModelReply) {
	s.omitForGood(d)
	message := s.message(d, d.Transcript.Clean(reply.Content, d.NextSeq()), reply.Usage)
	message.Origin, message.Truncated = s.model.Origin, reply.Truncated
	d.Emit(message)
	d.step = nil
	if reply.Truncated {
		d.endTurn(messages.EndMaxTokens, nil)
	}
}

func (s *step) message(d *decision, content []messages.Block, usage messages.Usage) *messages.AssistantMessage {
	message := &messages.AssistantMessage{Turn: d.Last.Number, Step: d.Turn.Steps + 1, Model: s.model.Name, Content: content}
	message.Usage, message.Estimated = transcript.UsageOr(usage, s.tokens, content)
	return message
}

// interrupt closes the model's stream. What it wrote is kept, without an
// origin: half a piece of reasoning must not go back to the model.
func (s *step) interrupt(d *decision) {
	if s.job == 0 {
		return
	}
	d.effect(Stop{s.job})
	if draft := d.Draft(s.job); len(draft) > 0 {
		message := s.message(d, draft, messages.Usage{})
		message.Interrupted = true
		d.Emit(message)
	}
}

// failed ends the turn, unless another attempt may fare better.
func (s *step) failed(d *decision, failure *messages.Failure) {
	unanswered := d.Transcript.Unanswered(s.model.Name, d.Last.Start)
	switch delay, again := backoff(d.Env, failure, s.failures); {
	case again:
		s.failures, s.delay = s.failures+1, delay
		d.logRetry(failure, delay)
	case failure.Kind != messages.FailureOverflow && len(s.images) > 0 && mayBlameImages(failure):
		s.refused = s.images
		d.logRetry(failure, 0)
	case failure.Kind == messages.FailureRefused && s.filtered == nil && unanswered != nil:
		// A message that a content filter refused stays in the transcript, where it would fail every later turn.
		s.refused, s.filtered = nil, unanswered
		d.logRetry(failure, 0)
	case isTooMuch(failure):
		s.overflow(d, failure)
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
func backoff(env Env, failure *messages.Failure, failures int) (delay time.Duration, again bool) {
	if !failure.Kind.Retryable() || failures >= env.Limits.MaxRetries || failure.RetryAfter > maxRetryAfter {
		return 0, false
	}
	delay = min(env.Limits.RetryDelay<<min(failures, 16), maxBackoff)
	delay -= time.Duration(env.Jitter * float64(delay) / 2)
	return max(delay, failure.RetryAfter), true
}

func (d *decision) logRetry(failure *messages.Failure, delay time.Duration) {
	d.Emit(&messages.StepRetried{
		Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1,
		Error: failure, DelayMS: delay.Milliseconds(),
	})
}
