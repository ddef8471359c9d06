package session

import (
	"time"

	"troupe/messages"
	"troupe/registry"
)

// Outcome is what one decision asks of its caller.
type Outcome struct {
	Events  []messages.Event
	Replies []Reply
	Effects []Effect
	Spans   []Span
}

// Reply answers the request with a ticket.
type Reply struct {
	Ticket  messages.Ticket
	Value   any
	Refusal *messages.Error
	// Provisional is not for the caller, who waits on. It is what a repeat of the
	// request must be told if the session stops before the real reply.
	Provisional bool
}

// Job names an effect, so that a result that comes late is dropped.
type Job uint64

// Effect is slow work for a driver. Each but [Stop] ends in one [Result].
type Effect interface{ job() Job }

func (j Job) job() Job { return j }

// JobOf returns the job that an effect starts or stops.
func JobOf(effect Effect) Job { return effect.job() }

// CallModel waits for Delay, reads the request's images and calls the model.
type CallModel struct {
	Job
	Model   registry.Model
	Request *messages.ModelRequest
	Images  []messages.Ref
	// Tokens estimates the size of the request.
	Tokens int
	Delay  time.Duration
	// Stream is the call's place in its turn, and nil for a summary. Subscribers
	// get the deltas of a call that has one, unless it is Silent.
	Stream *messages.AssistantDelta
	Silent bool
	// Failures counts how often this same request has just failed.
	Failures int
	// Suspect says that a failure is likely to be the fault of the request, and so no reason to hold other calls back.
	Suspect bool
	// Admitted calls the model even if it is held to be down or has no room. MustWait
	// waits for room under a rate limit, where another call would be turned away.
	Admitted, MustWait bool
	// MayQueue lets the call end in [ModelCrowded] rather than wait in memory for a place.
	MayQueue bool
	// Trace is the span that the call belongs below, if there is one.
	Trace messages.TraceContext
}

// CheckModel finds out whether a model answers any request. It ends in [ModelWell],
// in [ModelUnavailable], or in [ModelFailed] if waiting would not help.
type CheckModel struct {
	Job
	Model registry.Model
}

// RunTool runs an outside tool and admits the attachments of its output. In a child, the
// call lacks its Metadata, which only the root has.
type RunTool struct {
	Job
	Tool registry.Tool
	Call registry.ToolCall
	// Trace is the call's own span, if it has one.
	Trace messages.TraceContext
}

// ReadAttachment answers a model's query, and ends in [ToolFinished].
type ReadAttachment struct {
	Job
	Query messages.ReadQuery
	// Known is the attachment, if the transcript still has it. Otherwise the store's citations do.
	Known *messages.Ref
}

// RunHandler runs the handler of a command that a program registered.
type RunHandler struct {
	Job
	Command registry.Command
	Call    registry.CommandCall
}

// Post delivers mail, again and again until it is applied or refused.
type Post struct {
	Job
	Mail messages.Mail
}

// Stop cancels a job. Its result is no longer wanted.
type Stop struct{ Job }

// Result is what a driver brings back.
type Result interface{ result() }

func (ModelReplied) result()     {}
func (ModelFailed) result()      {}
func (ModelUnavailable) result() {}
func (ModelCrowded) result()     {}
func (ModelWell) result()        {}
func (ImagesUnreadable) result() {}
func (ToolFinished) result()     {}
func (HandlerFinished) result()  {}
func (MailDelivered) result()    {}

// ModelReplied ends a [CallModel].
type ModelReplied messages.ModelReply

// ModelFailed ends a [CallModel].
type ModelFailed struct {
	*messages.Failure
	// Partial is what had arrived of the reply, and of its usage.
	Partial messages.ModelReply
	// Billed counts the call even if nothing had arrived, because it was the host that broke it off.
	Billed bool
}

// usedTokens reports whether the call got far enough to count towards usage.
func (f ModelFailed) usedTokens() bool { return f.Billed || f.Partial.Begun() }

// ModelUnavailable ends a [CallModel] that was not made, or a [CheckModel], because
// the model is down or rate limited. NextAt is when that may have changed.
type ModelUnavailable struct {
	*messages.Failure
	NextAt time.Time
}

// ModelCrowded ends a [CallModel] that was not made, because too many wait for a place already.
type ModelCrowded struct{}

// ModelWell ends a [CheckModel]. Chance is the share of good requests that have
// recently failed all the same.
type ModelWell struct{ Chance float64 }

// ImagesUnreadable ends a [CallModel] that was not made, because these images
// are lost or damaged.
type ImagesUnreadable struct{ Images []messages.Ref }

// ToolFinished ends a [RunTool] or a [ReadAttachment]. A Code makes it an error.
type ToolFinished struct {
	Content []messages.Block
	Code    messages.ToolCode
}

// HandlerFinished ends a [RunHandler].
type HandlerFinished struct {
	Output registry.CommandOutput
	Err    error
}

// MailDelivered ends a [Post]. Mail is Skipped if it is [messages.Mail.Skippable]
// and its receiver is at rest with all below it.
type MailDelivered struct {
	Refusal *messages.Error
	Skipped bool
}
