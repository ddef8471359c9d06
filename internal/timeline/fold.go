package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"troupe/actors/session"
	"troupe/messages"
)

// span is a [messages.Span] with the seqs of the events that tell what happened in it.
type span struct {
	messages.Span
	events []uint64
}

func (s *span) note(event messages.Event) {
	if s != nil {
		s.events = append(s.events, event.Seq)
	}
}

// finish ends a span, unless there is none.
func (s *span) finish(event messages.Event, outcome messages.Outcome) {
	if s != nil {
		s.note(event)
		s.End, s.Outcome = event.Time, outcome
	}
}

// fold makes spans of one session's consecutive events.
//
// No event marks the start of a model call. A session calls its model as soon as its turn
// waits for nothing else, so the call is taken to begin with the last event that it waited for.
type fold struct {
	spans []*span
	// reason is how the last turn ended, and is empty during a turn.
	reason messages.TurnEndReason
	inTurn bool
	// hadTurn says that a turn has begun among the events.
	hadTurn bool

	// ready is the event after which the model is called, or nil if the turn waits for something else.
	ready *messages.Event
	// input holds the events that the model has not answered yet, and omissions counts those that left something out.
	input     []uint64
	omissions int
	// attempt is the latest model call, and callsDue counts the tool calls of its reply that have no result.
	attempt  *span
	callsDue int

	// wait is the wait for the model or for subagents that is under way.
	wait       *span
	compaction *span
	tools      map[string]*span
	questions  map[string]*span
}

func newFold() *fold { return &fold{tools: map[string]*span{}, questions: map[string]*span{}} }

func (f *fold) apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.TurnStarted:
		f.endWait(event, messages.OutcomeDone)
		f.inTurn, f.hadTurn, f.reason = true, true, ""
		f.proceed(event)
	case *messages.UserMessage:
		f.input = append(f.input, event.Seq)
		f.proceed(event)
	case *messages.ImagesOmitted, *messages.MessageOmitted, *messages.ToolOmitted:
		f.input = append(f.input, event.Seq)
		f.omissions++
	case *messages.AssistantMessage:
		f.replied(event, data)
	case *messages.UsageAdded:
		f.usageAdded(event, data)
	case *messages.OutputRejected:
		if f.attempt != nil {
			f.attempt.note(event)
			f.attempt.Outcome = messages.OutcomeDiscarded
		}
	case *messages.StepRetried:
		f.retried(event, data)
	case *messages.StepQueued:
		f.beginWait(event, messages.SpanWait, "place")
	case *messages.StepResumed:
		f.endWait(event, messages.OutcomeDone)
		f.proceed(event)
	case *messages.CompactionStarted:
		f.ready, f.compaction = nil, f.begin(event, messages.SpanCompaction, "")
	case *messages.CompactionEnded:
		f.compacted(event, data)
	case *messages.TurnEnded:
		f.turnEnded(event, data)
	case *messages.RunEnded:
		f.endWait(event, messages.OutcomeDone)
	default:
		f.applyToCalls(event)
	}
}

func (f *fold) applyToCalls(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.ToolCalled:
		f.tools[data.CallID] = f.begin(event, messages.SpanTool, data.Name)
	case *messages.ToolRetried:
		if cut := f.tools[data.CallID]; cut != nil {
			cut.finish(event, messages.OutcomeStopped)
			again := f.begin(event, messages.SpanTool, cut.Name)
			// The arguments are in the first attempt's first event.
			again.events = []uint64{cut.events[0], event.Seq}
			f.tools[data.CallID] = again
		}
	case *messages.MailSent:
		if call := f.tools[data.CallID]; call != nil && givesWork(data.Kind) {
			call.ChildID = data.To
		}
	case *messages.ToolResult:
		f.tools[data.CallID].finish(event, toolOutcome(data))
		delete(f.tools, data.CallID)
		f.input = append(f.input, event.Seq)
		f.callsDue--
		f.proceed(event)
	case *messages.QuestionAsked:
		f.questions[data.QuestionID] = f.begin(event, messages.SpanWait, string(data.Kind))
	case *messages.QuestionAnswered:
		f.questions[data.QuestionID].finish(event, answerOutcome(data))
		delete(f.questions, data.QuestionID)
	default:
		// No other event takes time.
	}
}

// result returns the spans, with the model call that is under way. It ends the fold.
func (f *fold) result() []*span {
	if f.ready != nil {
		f.beginAttempt(*f.ready)
	}
	return f.spans
}

// forget drops the spans that have ended, and what the others have used so far.
func (f *fold) forget() {
	f.spans = slices.DeleteFunc(f.spans, func(s *span) bool { return s.Outcome != "" })
	for _, s := range f.spans {
		s.Usage = messages.Usage{}
	}
}

func (f *fold) begin(event messages.Event, kind messages.SpanKind, name string) *span {
	s := &span{messages.Span{ID: fmt.Sprintf("%s-%d", kind, event.Seq), Kind: kind, Name: name, Start: event.Time}, []uint64{event.Seq}}
	f.spans = append(f.spans, s)
	return s
}

// proceed notes that the model is called after an event, if the turn waits for nothing else.
func (f *fold) proceed(event messages.Event) {
	if f.inTurn && f.callsDue <= 0 && f.wait == nil && f.compaction == nil {
		f.ready = &event
	}
}

func (f *fold) beginAttempt(after messages.Event) {
	f.attempt, f.ready = f.begin(after, messages.SpanModel, ""), nil
	f.attempt.events, f.attempt.Omissions = append([]uint64{}, f.input...), f.omissions
}

func (f *fold) endAttempt(event messages.Event, outcome messages.Outcome) {
	f.beginAttempt(*cmp.Or(f.ready, &event))
	f.attempt.Name, f.attempt.Usage = session.Used(event.Data)
	f.attempt.finish(event, outcome)
}

func (f *fold) replied(event messages.Event, reply *messages.AssistantMessage) {
	switch {
	case reply.Interrupted:
		f.endAttempt(event, messages.OutcomeStopped)
	case reply.Truncated:
		f.endAttempt(event, messages.OutcomeTruncated)
	default:
		f.endAttempt(event, messages.OutcomeDone)
	}
	f.input, f.omissions, f.callsDue = nil, 0, 0
	for _, block := range reply.Content {
		if block.Type == messages.BlockToolCall {
			f.callsDue++
		}
	}
}

func (f *fold) usageAdded(event messages.Event, added *messages.UsageAdded) {
	if f.compaction != nil {
		// A long history is summarised in several calls.
		f.compaction.Usage = f.compaction.Usage.Plus(added.Usage)
		return
	}
	f.endAttempt(event, messages.OutcomeDiscarded)
	f.proceed(event)
}

// cutShort ends an attempt that failed or was stopped. If it used tokens, an earlier event of the same commit has ended it.
func (f *fold) cutShort(event messages.Event, outcome messages.Outcome) {
	if last := f.attempt; last != nil && last.Outcome == messages.OutcomeDiscarded && last.End.Equal(event.Time) {
		last.finish(event, outcome)
	} else if f.ready != nil && (outcome == messages.OutcomeFailed || event.Time.After(f.ready.Time)) {
		f.endAttempt(event, outcome)
	}
	f.ready = nil
}

func (f *fold) retried(event messages.Event, retry *messages.StepRetried) {
	f.cutShort(event, messages.OutcomeFailed)
	f.endWait(event, messages.OutcomeDone)
	if retry.DelayMS == 0 && retry.WaitsFor == nil {
		f.proceed(event)
		return
	}
	f.beginWait(event, messages.SpanRetry, string(cmp.Or(retry.Error, &messages.Failure{}).Kind))
}

func (f *fold) beginWait(event messages.Event, kind messages.SpanKind, name string) {
	f.endWait(event, messages.OutcomeDone)
	f.ready, f.wait = nil, f.begin(event, kind, name)
}

func (f *fold) endWait(event messages.Event, outcome messages.Outcome) {
	wait := f.wait
	if wait == nil {
		return
	}
	f.wait = nil
	wait.finish(event, outcome)
	// Most turns are followed at once by the next, or by the end of the run.
	if last := len(f.spans) - 1; !f.inTurn && f.spans[last] == wait && wait.End.Sub(wait.Start) < time.Millisecond {
		f.spans = f.spans[:last]
	}
}

func (f *fold) compacted(event messages.Event, end *messages.CompactionEnded) {
	if f.compaction == nil {
		f.compaction = f.begin(event, messages.SpanCompaction, "")
	}
	f.compaction.Name, f.compaction.Usage = end.Model, f.compaction.Usage.Plus(end.Usage)
	if end.Error != nil {
		f.compaction.finish(event, messages.OutcomeFailed)
	} else {
		f.compaction.finish(event, messages.OutcomeDone)
	}
	f.compaction = nil
	f.proceed(event)
}

func (f *fold) turnEnded(event messages.Event, end *messages.TurnEnded) {
	outcome := messages.OutcomeStopped
	if end.Error != nil {
		outcome = messages.OutcomeFailed
	}
	f.endWait(event, outcome)
	if end.Error != nil || end.Reason == messages.EndAborted {
		f.cutShort(event, outcome)
	}
	f.inTurn, f.reason, f.callsDue = false, end.Reason, 0
	f.beginWait(event, messages.SpanWait, "subagents")
}

func toolOutcome(result *messages.ToolResult) messages.Outcome {
	switch {
	case !result.IsError:
		return messages.OutcomeDone
	case result.Code == messages.ToolDenied:
		return messages.OutcomeDenied
	case result.Code == messages.ToolAborted || result.Code == messages.ToolAbortedBeforeDispatch:
		return messages.OutcomeStopped
	default:
		return messages.OutcomeFailed
	}
}

func answerOutcome(answer *messages.QuestionAnswered) messages.Outcome {
	decides := answer.Kind == messages.AskApproval || answer.Kind == messages.AskPlanReview
	switch {
	case answer.Cancelled:
		return messages.OutcomeStopped
	case decides && (answer.Approve == nil || !*answer.Approve):
		return messages.OutcomeDenied
	default:
		return messages.OutcomeDone
	}
}
