package messages

import "encoding/json"

// MailKind says what one session asks of another.
type MailKind string

// Mail from a parent or, for an interrupt, any ancestor.
const (
	MailStart     MailKind = "start"
	MailMessage   MailKind = "message"
	MailInterrupt MailKind = "interrupt"
	// MailStop cancels a child and all below it.
	MailStop MailKind = "stop"
	// MailInherit passes on the parent's allowedTools. Without them, it has the
	// child look again at what it inherits from its ancestors.
	MailInherit MailKind = "inherit"
	MailDelete  MailKind = "delete"
)

// Mail from a child.
const (
	MailReport MailKind = "report"
	MailNotice MailKind = "notice"
	// MailStatus says only that the child has begun to work unasked, or has come to rest with no notice to send.
	MailStatus MailKind = "status"
)

// MailLaunch starts a top-level session, for a fresh timer of the sender.
const MailLaunch MailKind = "launch"

// Mail is sent at least once and applied once. A sender has at most one piece
// under way to each receiver, so the receiver needs only the last Seq.
type Mail struct {
	Kind MailKind `json:"kind"`
	From string   `json:"from"`
	To   string   `json:"to"`
	// Seq is that of the sender's mail/sent event.
	Seq uint64 `json:"seq"`
	// Seen is the Seq of the last mail that the sender had from the receiver.
	Seen uint64 `json:"seen,omitzero"`
	// CallID is the sender's tool call that waits for this mail to settle.
	// With Await, the call goes on waiting until the child's notice arrives. A stop
	// with Await is answered by a child that was working, once it has come to rest.
	CallID string `json:"callId,omitempty"`
	Await  bool   `json:"await,omitzero"`
	// Trace is the span that the receiver's work belongs below, on a host that traces.
	Trace TraceContext `json:"trace,omitzero"`

	Mode    Mode    `json:"mode,omitempty"`
	Content []Block `json:"content,omitempty"`
	// Source, RPCID and OutputSchema are those of a caller who starts a child.
	Source       Source          `json:"source,omitempty"`
	RPCID        string          `json:"rpcId,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`

	// Child is the session that a start or a launch makes; ForkSeq, if not 0, is how much of
	// the sender's log it begins with.
	Child   *SessionCreated `json:"child,omitempty"`
	ForkSeq uint64          `json:"forkSeq,omitzero"`
	Inherit *SessionUpdated `json:"inherit,omitempty"`
	// Agent is the child's, if its parent named one. Its definition is read when the child is made.
	Agent AgentID `json:"agent,omitzero"`

	// Reason is how a notice's sender ended. Quiet mail starts no turn.
	Reason TurnEndReason `json:"reason,omitempty"`
	Quiet  bool          `json:"quiet,omitzero"`
	// Working and Usage belong to a notice or a status. They say whether the sender or one
	// below it still works, and what they have all used since the last such mail.
	Working bool  `json:"working,omitzero"`
	Usage   Usage `json:"usage,omitzero"`
	// Answers says that a report holds answers that could not wait for the notice.
	Answers bool `json:"answers,omitzero"`
}

// Skippable reports whether the mail would change nothing that matters in a child
// that is at rest with all below it, and so need not wake that child.
func (m *Mail) Skippable() bool {
	return m.Kind == MailStop || m.Kind == MailInherit && (m.Inherit == nil || m.Inherit.AllowedTools == nil)
}
