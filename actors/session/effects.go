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
	Delay   time.Duration
	// Stream is the place of the reply's deltas. It is nil for a summary, which
	// nobody watches.
	Stream *messages.AssistantDelta
}

// RunTool runs an outside tool and admits the images of its output. In a child, the
// call lacks its Metadata, which only the root has.
type RunTool struct {
	Job
	Tool registry.Tool
	Call registry.ToolCall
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
func (ImagesUnreadable) result() {}
func (ToolFinished) result()     {}
func (HandlerFinished) result()  {}
func (MailDelivered) result()    {}

// ModelReplied ends a [CallModel].
type ModelReplied messages.ModelReply

// ModelFailed ends a [CallModel].
type ModelFailed struct{ *messages.Failure }

// ImagesUnreadable ends a [CallModel] that was not made, because these images
// are lost or damaged.
type ImagesUnreadable struct{ Images []messages.Ref }

// ToolFinished ends a [RunTool]. A Code makes it an error.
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
