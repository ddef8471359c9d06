package messages

import "time"

// Timeline is what a session and its descendants did during one run.
type Timeline struct {
	Run int `json:"run"`
	// Earlier and Later say whether the session has a run before this one, and after it.
	Earlier bool      `json:"earlier"`
	Later   bool      `json:"later"`
	Start   time.Time `json:"start"`
	// End is the present time while the run goes on. Reason is empty until it has ended.
	End    time.Time     `json:"end"`
	Reason TurnEndReason `json:"reason,omitempty"`
	// Usage is the sum of the lanes'. Once the run has ended, it equals that of its run/end event.
	Usage Usage `json:"usage"`
	// Lanes begins with the session itself. A parent comes before its children, and they
	// come in the order in which they joined the run.
	Lanes []Lane `json:"lanes"`
}

// Lane is one session's part in a run.
type Lane struct {
	SessionID string `json:"sessionId"`
	ParentID  string `json:"parentId,omitempty"`
	Title     string `json:"title"`
	// Agent is the name of the session's agent, if it has one.
	Agent string `json:"agent,omitempty"`
	// Reason is how its last turn ended. It is empty during a turn, and before the first.
	Reason TurnEndReason `json:"reason,omitempty"`
	// Deleted says that the session is gone. It then has no spans, and Usage is what it
	// had reported for itself and all below it.
	Deleted bool `json:"deleted,omitzero"`
	// Usage is the session's own, without that of its children.
	Usage Usage `json:"usage"`
	// Spans are in the order in which they began.
	Spans []Span `json:"spans"`
	// Unlisted counts the later spans for which the timeline had no room. Usage includes them.
	Unlisted int `json:"unlisted,omitzero"`
}

// SpanKind says what a session spent a span on.
type SpanKind string

// The kinds of span, each with what its name is.
const (
	// SpanModel is one attempt at a model call. Its name is the model's, if the log tells it.
	SpanModel SpanKind = "model"
	// SpanTool is a call of the named tool.
	SpanTool SpanKind = "tool"
	// SpanCompaction is the writing of a summary by the named model.
	SpanCompaction SpanKind = "compaction"
	// SpanRetry is the wait after a failed attempt. Its name is the failure's kind.
	SpanRetry SpanKind = "retry"
	// SpanWait is a wait for the answer to a question, named by the question's kind, for
	// a "place" at a model, or for "subagents" between two turns.
	SpanWait SpanKind = "wait"
)

// Outcome says how a span ended.
type Outcome string

// The ways in which a span ends.
const (
	OutcomeDone   Outcome = "done"
	OutcomeFailed Outcome = "failed"
	// OutcomeStopped is for a span that a cancel, a time-out or a restart cut short.
	OutcomeStopped Outcome = "stopped"
	// OutcomeDenied is for a call or a plan that a person refused.
	OutcomeDenied Outcome = "denied"
	// OutcomeTruncated is for a reply that met the output limit.
	OutcomeTruncated Outcome = "truncated"
	// OutcomeDiscarded is for a reply that was paid for and not used, such as one that did not fit the output schema.
	OutcomeDiscarded Outcome = "discarded"
)

// Span is a stretch of time in which a session did one thing, or waited for one.
type Span struct {
	// ID is unique within the session.
	ID    string    `json:"id"`
	Kind  SpanKind  `json:"kind" enum:"model,tool,compaction,retry,wait"`
	Name  string    `json:"name,omitempty"`
	Start time.Time `json:"start"`
	// End and Outcome are absent while it goes on.
	End     time.Time `json:"end,omitzero"`
	Outcome Outcome   `json:"outcome,omitempty" enum:"done,failed,stopped,denied,truncated,discarded"`
	Usage   Usage     `json:"usage,omitzero"`
	// ChildID is the subagent that a tool call started or wrote to.
	ChildID string `json:"childId,omitempty"`
	// Omissions counts the events that tell of something left out of a model call's request.
	Omissions int `json:"omissions,omitzero"`
}
