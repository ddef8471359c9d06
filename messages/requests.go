package messages

import "encoding/json"

// Ticket tells one caller's request from all others that a session has open.
type Ticket uint64

// Envelope is what a session actor takes from outside. It gets one [Reply],
// after the events behind that reply are synced.
type Envelope struct {
	Ticket  Ticket
	RPC     *RPC
	Request Request
	// User is the id of the end user who asks in person, or 0. Their own limits then apply.
	User int64
	// Trace is the caller's span, if it has one.
	Trace TraceContext
}

// RPC makes an envelope safe to repeat.
type RPC struct {
	Route string `json:"route"`
	ID    string `json:"id"`
	// Digest is a hash of what the caller sent.
	Digest []byte `json:"digest"`
}

// Reply answers an [Envelope] with a value or a refusal. A value that comes from
// a receipt or from another node is in JSON.
type Reply struct {
	Value   any    `json:"-"`
	JSON    []byte `json:"json,omitzero"`
	Refusal *Error `json:"refusal,omitempty"`
	// Untaken says that no actor saw the request, so it is safe to send elsewhere.
	Untaken bool `json:"untaken,omitzero"`
}

// Request is a pointer to one of the types below. None holds image bytes.
type Request interface{ request() }

func (*Reserve) request()     {}
func (*Withdraw) request()    {}
func (*Prompt) request()      {}
func (*Edit) request()        {}
func (*Remove) request()      {}
func (*Cancel) request()      {}
func (*Retry) request()       {}
func (*Update) request()      {}
func (*RunCommand) request()  {}
func (*Respond) request()     {}
func (*Claim) request()       {}
func (*StartChild) request()  {}
func (*DeleteChild) request() {}
func (*Mail) request()        {}
func (*Inspect) request()     {}

// Purpose says what a reservation is for.
type Purpose string

// The requests that can bring images.
const (
	ForPrompt  Purpose = "prompt"
	ForCommand Purpose = "command"
	ForChild   Purpose = "child"
	ForAnswer  Purpose = "answer"
	ForTimer   Purpose = "timer"
)

// Reserve keeps a place in line while images are admitted, and refuses early
// what could not be delivered. The request that follows has the same ticket.
type Reserve struct {
	For Purpose `json:"for"`
	// Name is the command, the child's model or the question.
	Name string `json:"name,omitempty"`
	// OnlyFiles says that nothing was sent as an image. Admission may yet find that a file is one.
	OnlyFiles bool `json:"onlyFiles,omitzero"`
	// Agent is the child's agent.
	Agent string `json:"agent,omitempty"`
}

// Withdraw says that the caller with this ticket has gone away. It gets no reply.
// The caller's own request is refused if it has not yet taken effect.
type Withdraw struct{}

// Prompt submits a message, and is answered with [Accepted].
type Prompt struct {
	RPCID        string          `json:"rpcId,omitempty"`
	Mode         Mode            `json:"mode"`
	Content      []Block         `json:"content"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	ClientData   json.RawMessage `json:"clientData,omitzero"`
}

// Edit changes a waiting message, and is answered with the [InboxItem].
type Edit struct {
	MessageID string `json:"messageId"`
	EditRequest
}

// Remove takes a waiting message back.
type Remove struct {
	MessageID string `json:"messageId"`
}

// Cancel ends the turn, and is answered with [Cancelled].
type Cancel CancelRequest

// Retry is a caller's [RetryRequest], and is answered with the [Session].
type Retry struct {
	// Admitted is set by the host instead, when the model of that name has a place
	// for a turn that waits for it.
	Admitted string `json:"admitted,omitempty"`
}

// Update changes settings, and is answered with the [Session].
type Update UpdateRequest

// RunCommand is answered with [CommandDone].
type RunCommand struct {
	RPCID string `json:"rpcId,omitempty"`
	Name  string `json:"name"`
	Args  string `json:"args"`
	// Attachments are its images and files.
	Attachments []Block `json:"images,omitempty"`
	// Refusal says why the attachments that came with the command were not admitted.
	Refusal *Error `json:"refusal,omitempty"`
}

// Respond answers a question, and is answered with [QuestionAnswered].
type Respond struct {
	QuestionID string  `json:"questionId"`
	Approve    *bool   `json:"approve,omitempty"`
	Text       string  `json:"text,omitempty"`
	Content    []Block `json:"content,omitzero"`
	IsError    bool    `json:"isError,omitzero"`
}

// Claim takes a call of a client's tool for one client, and is answered with [QuestionClaimed].
type Claim struct {
	QuestionID   string `json:"questionId"`
	LeaseSeconds int    `json:"leaseSeconds,omitzero"`
}

// StartChild is answered with [Posted].
type StartChild struct {
	RPCID        string          `json:"rpcId,omitempty"`
	Label        string          `json:"label,omitempty"`
	Agent        string          `json:"agent,omitempty"`
	Model        string          `json:"model,omitempty"`
	Content      []Block         `json:"content"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
}

// DeleteChild is answered with [Posted]. A child is deleted by its parent's
// mail, so that no crash leaves a parent waiting for a child that is gone.
type DeleteChild struct {
	ChildID string `json:"childId"`
}

// Posted names the mail that passes a request on to a child. The request has been done, or
// refused, when the mail/settled event with this Seq is logged.
type Posted struct {
	Seq uint64 `json:"seq"`
	// Child is a new child, as it starts out.
	Child Session `json:"child,omitzero"`
}

// Inspect wakes a session, and is answered with the [Session].
type Inspect struct{}
