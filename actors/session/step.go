package session

import (
	"cmp"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/diagnosis"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
	"troupe/registry"
)

// maxReplyBytes bounds a reply as it is logged, where a control character takes six bytes.
const maxReplyBytes = 16 << 20

// step is the model call of the open turn, through all its attempts. This file makes
// the attempts, waiting.go deals with a model that is unwell, and refusals.go with a
// request that a sound model refuses.
type step struct {
	// job is the call or the check that is under way, or 0.
	job      Job
	checking bool
	// own names the session's model, and model is the one that has the step: it or a fallback.
	own   string
	model registry.Model
	// admitted names a model that has kept a place for the next attempt.
	admitted string
	// resumed says that the step has waited in the store, and room was kept for it.
	resumed   bool
	fallbacks fallbacks

	// move is the form of the next attempt, and failures counts how often that has failed in a row.
	move     diagnosis.Move
	failures int
	// failure is the last of them, until a check has shown that the model is not to blame.
	failure   *messages.Failure
	diagnosis diagnosis.Diagnosis
	// refusal is what began the diagnosis.
	refusal *messages.Failure
	// shrunk and overflowed say which of its two compactions the step has had.
	shrunk, overflowed bool
	compactionFailure  *messages.Failure
	// window, unless 0, is the context window that the provider turned out to have.
	window     int
	unreadable []messages.Ref
	// tokens estimates the request that was last sent.
	tokens int
}

// beginStep claims the steers that the step can take, and with first the turn's follow-up too.
func (d *decision) beginStep(first bool) {
	model, failure := d.model(d.Settings.Model)
	// What is claimed together must reach the model together, beside a summary and its own reply.
	// A step that begins anew, as after a wait, has messages already.
	claimed := 0
	for _, entry := range d.Transcript.Unseen() {
		if entry.Seq > d.Last.Start {
			claimed += transcript.Tokens(entry.Content)
		}
	}
	d.session.Inbox.ClaimForStep(first, claimed, transcript.Window(model.ModelInfo)/2, transcript.Tokens)
	if d.Draining {
		return
	}
	d.betweenSteps()
	for _, f := range d.Features.All() {
		failure = cmp.Or(failure, f.CheckStep())
	}
	failure = cmp.Or(failure, d.checkStorage())
	if failure != nil {
		d.failTurn(failure)
		return
	}
	d.step = &step{own: model.Name, model: model}
}

func (d *decision) model(name string) (registry.Model, *messages.Failure) {
	model, refusal := d.Offer.Model(name)
	switch refusal {
	case nil:
		return model, nil
	case registry.ErrRemoved:
		return model, &messages.Failure{Kind: messages.FailureRequest, Message: refusal.Message}
	default:
		return model, &messages.Failure{Kind: messages.FailureRequest, Message: refusal.Message + " (switch with /model)"}
	}
}

// project makes the request for the next step.
func (d *decision) project(model registry.Model, trial transcript.Trial) *transcript.Projection {
	const paragraph = "\n\n"
	system := append(settings.System(&d.Settings), toolInstructions(d)...)
	shared := strings.Join(system, paragraph)
	for _, f := range d.Features.All() {
		if text := f.SystemPrompt(&d.session); text != "" {
			system = append(system, text)
		}
	}
	request := &messages.ModelRequest{
		SessionID: d.ID(), CacheKey: cmp.Or(d.FirstID, d.ID()), Tools: toolSpecs(d),
		System: strings.Join(system, paragraph), SharedSystem: shared,
	}
	for _, f := range d.Features.All() {
		f.OnRequest(&d.session, request)
	}
	return d.Transcript.Project(request, d.instructions(), model.ModelInfo, trial)
}

func (s *step) project(d *decision, without []transcript.Part) *transcript.Projection {
	return d.project(s.model, transcript.Trial{Without: transcript.SetOf(without), Unreadable: s.unreadable})
}

// advance takes the step one move on.
func (s *step) advance(d *decision) {
	// The host's models may have changed since the last attempt.
	model, failure := d.model(s.model.Name)
	if s.window > 0 {
		model.ContextWindow = s.window
	}
	s.model = model
	switch {
	case failure != nil:
		d.failTurn(failure)
	case s.failure != nil:
		s.job, s.checking = d.newJob(), true
		d.effect(CheckModel{Job: s.job, Model: s.model})
	case s.move.Action == diagnosis.Compact:
		s.compact(d)
	case s.move.Action == diagnosis.GiveUp:
		s.giveUp(d)
	default:
		s.attempt(d)
	}
}

// attempt calls the model, unless the request must shrink first or never can.
func (s *step) attempt(d *decision) {
	if !s.newMessagesFit(d) {
		return
	}
	p := s.project(d, s.move.Without)
	if !s.shrunk && p.Crowded() {
		s.shrunk = true
		if startCompaction(d, s.model, p, messages.CompactionStarted{Trigger: transcript.ByThreshold}) {
			return
		}
	}
	if len(p.OverBudget) > 0 {
		d.Emit(transcript.OmitImages(s.model.Name, messages.OmitBudget, p.OverBudget))
	}
	s.job, s.tokens = d.newJob(), p.Estimate()
	d.effect(CallModel{
		Job: s.job, Model: s.model, Request: p.Request, Images: p.Images, Tokens: s.tokens, Trace: d.currentSpan(""),
		Stream:   &messages.AssistantDelta{Turn: d.Last.Number, Step: d.Turn.Steps + 1, Attempt: d.Turn.Retries + 1},
		Silent:   s.move.Action == diagnosis.Experiment,
		Failures: s.failures, Admitted: s.admitted == s.model.Name, MustWait: s.diagnosis.Begun(),
		Suspect: d.Turn.Failures >= suspectAfter || s.diagnosis.Begun(),
		// What the step has learnt of its request is only in memory.
		MayQueue: !s.resumed && !s.overflowed && !s.diagnosis.Begun(),
	})
	if s.admitted == s.model.Name {
		s.admitted = ""
	}
}

func (s *step) result(d *decision, result Result) {
	checked := s.checking
	s.job, s.checking = 0, false
	switch result := result.(type) {
	case ImagesUnreadable:
		s.unreadable = append(s.unreadable, result.Images...)
		if event := d.Transcript.OmitUnreadable(s.model.Name, result.Images); event != nil {
			d.Emit(event)
		}
	case ModelUnavailable:
		s.unavailable(d, result)
	case ModelCrowded:
		s.queue(d)
	case ModelWell:
		s.modelIsWell(d, result.Chance)
	case ModelFailed:
		if checked {
			// Even a request that is known to be good is refused, as it is with a wrong key.
			s.hopeless(d, s.failure)
			return
		}
		if result.usedTokens() {
			s.logUsage(d, result.Partial)
		}
		s.failed(d, result.Failure)
	case ModelReplied:
		s.replied(d, messages.ModelReply(result))
	}
}

var (
	emptyReply = &messages.Failure{Kind: messages.FailureEmpty, Message: "the model's reply was empty"}
	hugeReply  = &messages.Failure{Kind: messages.FailureReplyTooLarge, Message: "the model's reply is too large to keep; set max_tokens to bound it"}
	noRoom     = &messages.Failure{Kind: messages.FailureOverflow, Message: "the model ran out of room before it wrote anything"}
)

func (s *step) replied(d *decision, reply messages.ModelReply) {
	blank := !transcript.SaysSomething(reply.Content)
	// An experiment may ask nothing, so silence counts against it only if silence is what is diagnosed.
	wantsWords := s.move.Action != diagnosis.Experiment || s.refusal.Kind == messages.FailureEmpty
	switch {
	case blank && !reply.Truncated && wantsWords && !s.mayEndInSilence(d):
		s.logUsage(d, reply)
		s.failed(d, emptyReply)
	case s.move.Action == diagnosis.Experiment:
		s.logUsage(d, reply)
		s.follow(s.diagnosis.Next(true))
	case blank && reply.Truncated && s.mayHaveFilledWindow(d):
		s.logUsage(d, reply)
		s.failed(d, noRoom)
	case !blocks.EncodesWithin(reply.Content, maxReplyBytes):
		s.logUsage(d, reply)
		d.failTurn(hugeReply)
	default:
		s.keep(d, reply)
	}
}

// mayEndInSilence reports whether an empty reply is an answer. After a tool's result a
// model may have nothing to add, which is believed when it has happened twice.
func (s *step) mayEndInSilence(d *decision) bool {
	return d.Turn.Steps > 0 && len(d.Transcript.Unseen()) == 0 && d.Turn.LastFailure == messages.FailureEmpty
}

// mayHaveFilledWindow reports whether compaction could help a reply that met its limit
// while it was still thinking. It can't if the window is known to have had room.
func (s *step) mayHaveFilledWindow(d *decision) bool {
	if s.overflowed || s.model.ContextWindow > 2*s.tokens {
		return false
	}
	return s.project(d, nil).Compact(compactionTerms(d, transcript.ByOverflow)) != nil
}

// keep logs the reply that ends the step.
func (s *step) keep(d *decision, reply messages.ModelReply) {
	s.omit(d)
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
	message.Usage, message.Estimated = Count(s.model.ModelInfo, s.tokens, messages.ModelReply{Content: content, Usage: usage})
	return message
}

// logUsage counts an attempt whose reply is not kept.
func (s *step) logUsage(d *decision, reply messages.ModelReply) {
	usage, estimated := Count(s.model.ModelInfo, s.tokens, reply)
	d.Emit(&messages.UsageAdded{Turn: d.Last.Number, Model: s.model.Name, Usage: usage, Estimated: estimated})
}

// interrupt closes the model's stream. What it wrote is kept, without an
// origin: half a piece of reasoning must not go back to the model.
func (s *step) interrupt(d *decision) {
	if s.job == 0 {
		return
	}
	draft := d.Draft(s.job)
	reply, billed := d.cutOff(s.job)
	switch {
	case len(draft) > 0 && blocks.EncodesWithin(draft, maxReplyBytes):
		message := s.message(d, draft, reply.Usage)
		// The provider had not given its last word on the usage.
		message.Interrupted, message.Estimated = true, true
		d.Emit(message)
	case billed:
		s.logUsage(d, reply)
	}
}
