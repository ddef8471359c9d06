package messages

import (
	"encoding/json"
	"time"
)

// SessionCreated is a session's first event. In a fork it follows the copied
// history, and marks where the fork's own events begin.
type SessionCreated struct {
	SessionID string `json:"sessionId"`
	// Ancestors runs from the root down to the parent.
	Ancestors  []string      `json:"ancestors,omitempty"`
	ForkedFrom string        `json:"forkedFrom,omitempty"`
	User       string        `json:"user,omitempty"`
	Title      string        `json:"title,omitempty"`
	Agent      *SessionAgent `json:"agent,omitempty"`
	Model      string        `json:"model"`
	// ModelChosen says that a caller's choice of Model overrides the agent's.
	ModelChosen bool `json:"modelChosen,omitzero"`
	// FollowsParent says that Model is the parent's, and changes with it.
	FollowsParent bool       `json:"followsParent,omitzero"`
	System        string     `json:"system,omitempty"`
	Tools         []ToolSpec `json:"tools,omitempty"`
	// AllowedTools, unless nil, names the only tools of the host that the session has.
	AllowedTools *[]string       `json:"allowedTools,omitzero"`
	ExternalID   string          `json:"externalId,omitempty"`
	Metadata     json.RawMessage `json:"metadata,omitzero"`
	// QuestionTimeoutSeconds, unless 0, is how long a question stays open.
	QuestionTimeoutSeconds int `json:"questionTimeoutSeconds,omitzero"`
}

// ParentID returns the id of a child's parent, or "" for a top-level session.
func (s *SessionCreated) ParentID() string {
	if len(s.Ancestors) == 0 {
		return ""
	}
	return s.Ancestors[len(s.Ancestors)-1]
}

// SessionUpdated changes the settings that are not nil.
type SessionUpdated struct {
	// Agent is the definition that the turns from here on use.
	Agent         *SessionAgent   `json:"agent,omitempty"`
	Title         *string         `json:"title,omitzero"`
	Model         *string         `json:"model,omitzero"`
	FollowsParent *bool           `json:"followsParent,omitzero"`
	System        *string         `json:"system,omitzero"`
	Tools         *[]ToolSpec     `json:"tools,omitzero"`
	AllowedTools  *[]string       `json:"allowedTools,omitzero"`
	Metadata      json.RawMessage `json:"metadata,omitzero"`
}

type (
	// InboxAdded accepts a message.
	InboxAdded InboxItem
	// InboxEdited replaces a waiting message, and moves it if its placement changed.
	InboxEdited InboxItem
	// InboxRemoved takes a waiting message back.
	InboxRemoved InboxItem
	// InboxHeld keeps an agent's message until a full inbox has room for it.
	InboxHeld InboxItem
)

// TurnStarted opens a turn. Turns count from 1.
type TurnStarted struct {
	Turn int `json:"turn"`
	// Retry says that a caller has the last turn, which failed, run again with no new message.
	Retry bool `json:"retry,omitzero"`
	// Trace is set on the first turn of a run, on a host that traces.
	Trace RunTrace `json:"trace,omitzero"`
}

// UserMessage moves a message from the inbox to the transcript.
type UserMessage struct {
	Turn         int             `json:"turn"`
	MessageID    string          `json:"messageId"`
	RPCID        string          `json:"rpcId,omitempty"`
	Source       Source          `json:"source"`
	Sender       string          `json:"sender,omitempty"`
	Content      []Block         `json:"content"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	ClientData   json.RawMessage `json:"clientData,omitzero"`
}

// AssistantMessage is the model's reply in a step. Steps count from 1 in each turn.
type AssistantMessage struct {
	Turn    int     `json:"turn"`
	Step    int     `json:"step"`
	Model   string  `json:"model"`
	Origin  string  `json:"origin,omitempty"`
	Content []Block `json:"content"`
	Usage   Usage   `json:"usage"`
	// Estimated says that the provider reported no usage, so Usage is a guess.
	Estimated bool `json:"estimated,omitzero"`
	// Truncated marks a reply that met the output limit, Interrupted one that was cancelled.
	Truncated   bool `json:"truncated,omitzero"`
	Interrupted bool `json:"interrupted,omitzero"`
}

// StepRetried drops the text of a failed attempt. Attempts count from 1 in each step.
type StepRetried struct {
	Turn    int      `json:"turn"`
	Step    int      `json:"step"`
	Attempt int      `json:"attempt"`
	Error   *Failure `json:"error"`
	DelayMS int64    `json:"delayMs"`
	// WaitsFor names models that are down or rate limited. The turn waits until one
	// of them can be called, which is after DelayMS at the earliest, or fails at GiveUpAt.
	WaitsFor []string  `json:"waitsFor,omitempty"`
	GiveUpAt time.Time `json:"giveUpAt,omitzero"`
}

// StepQueued says that the step waits for a place, because the host has as many calls
// under way at the model as it may. Nothing has failed, and the wait has no time limit.
type StepQueued struct {
	Turn  int    `json:"turn"`
	Step  int    `json:"step"`
	Model string `json:"model"`
}

// StepResumed ends the wait that a [StepRetried] or a [StepQueued] began.
type StepResumed struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// UsageAdded counts a model call whose reply is not kept, such as one that broke off.
type UsageAdded struct {
	// Turn is 0 for a call that wrote a part of a summary.
	Turn  int    `json:"turn"`
	Model string `json:"model"`
	Usage Usage  `json:"usage"`
	// Estimated says that the provider did not report all of it.
	Estimated bool `json:"estimated,omitzero"`
}

// ToolCalled starts a call. From here on, an outside tool may have run.
type ToolCalled struct {
	Turn      int    `json:"turn"`
	CallID    string `json:"callId"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// ToolRetried says that a call which a restart cut off is run again.
type ToolRetried struct {
	Turn   int    `json:"turn"`
	CallID string `json:"callId"`
}

// ToolCode says why a call has an error for its result.
type ToolCode string

// The closed set of tool codes.
const (
	ToolAbortedBeforeDispatch ToolCode = "ABORTED_BEFORE_DISPATCH"
	ToolAborted               ToolCode = "ABORTED"
	ToolOutcomeUnknown        ToolCode = "TOOL_OUTCOME_UNKNOWN"
	ToolUnknown               ToolCode = "UNKNOWN_TOOL"
	ToolInvalidArguments      ToolCode = "INVALID_ARGUMENTS"
	ToolFailed                ToolCode = "TOOL_FAILED"
	ToolPanicked              ToolCode = "TOOL_PANICKED"
	ToolTimedOut              ToolCode = "TOOL_TIMEOUT"
	ToolDenied                ToolCode = "TOOL_DENIED"
)

// ToolResult closes a call.
type ToolResult struct {
	Turn    int      `json:"turn"`
	CallID  string   `json:"callId"`
	Content []Block  `json:"content"`
	IsError bool     `json:"isError"`
	Code    ToolCode `json:"code,omitempty"`
}

// TurnEndReason says how a turn ended.
type TurnEndReason string

// The ways in which a turn ends.
const (
	EndCompleted TurnEndReason = "completed"
	EndMaxTokens TurnEndReason = "max-tokens"
	EndMaxSteps  TurnEndReason = "max-steps"
	EndBudget    TurnEndReason = "budget"
	EndAborted   TurnEndReason = "aborted"
	EndError     TurnEndReason = "error"
)

// TurnEnded closes a turn.
type TurnEnded struct {
	Turn int `json:"turn"`
	// Run is the number of the turn's run. It is 0 in the logs of versions that had no runs.
	Run    int           `json:"run,omitzero"`
	Reason TurnEndReason `json:"reason"`
	Error  *Failure      `json:"error,omitempty"`
	// Output is the value that the last text holds, if that had to fit a schema.
	Output json.RawMessage `json:"output,omitzero"`
}

// OutputRejected says that the turn's last text does not fit the output schema.
type OutputRejected struct {
	Turn   int    `json:"turn"`
	Reason string `json:"reason"`
}

// RunEnded closes a run: the session is idle again, and no descendant works. Runs count from 1.
type RunEnded struct {
	Run int `json:"run"`
	// Reason, Text and Error are those of the run's last turn.
	Reason TurnEndReason `json:"reason"`
	Text   string        `json:"text"`
	// Output is the run's value, if it had an output schema.
	Output json.RawMessage `json:"output,omitzero"`
	Error  *Failure        `json:"error,omitempty"`
	// Usage is that of the session and all its descendants during the run.
	Usage Usage `json:"usage"`
}

// QuestionAsked opens a question.
type QuestionAsked Question

// QuestionClaimed gives a call of a client's tool to one client, until its lease runs out.
type QuestionClaimed struct {
	QuestionID   string    `json:"questionId"`
	ClaimedUntil time.Time `json:"claimedUntil"`
}

// QuestionAnswered closes a question, with an answer or by a cancel.
type QuestionAnswered struct {
	QuestionID string       `json:"questionId"`
	Kind       QuestionKind `json:"kind"`
	Approve    *bool        `json:"approve,omitempty"`
	Text       string       `json:"text,omitempty"`
	Cancelled  bool         `json:"cancelled,omitzero"`
	// Expired says that the question was cancelled because its time, or its lease, ran out.
	Expired bool `json:"expired,omitzero"`
}

// CommandRun opens a command.
type CommandRun struct {
	CommandID string `json:"commandId"`
	RPCID     string `json:"rpcId,omitempty"`
	Name      string `json:"name"`
	Args      string `json:"args"`
}

// CommandKind says whether a command succeeded. One that failed used neither its text nor its images.
type CommandKind string

// The outcomes of a command.
const (
	CommandSuccess CommandKind = "success"
	CommandError   CommandKind = "error"
)

// CommandDone closes a command, and is its caller's answer.
type CommandDone struct {
	CommandID string      `json:"commandId"`
	Kind      CommandKind `json:"kind" enum:"success,error"`
	Text      string      `json:"text"`
	Reason    Reason      `json:"reason,omitempty"`
}

// GoalChanged replaces the goal; nil clears it.
type GoalChanged struct {
	Goal *Goal `json:"goal"`
	// ByCaller says that a caller's command set, edited or resumed the goal.
	ByCaller bool `json:"byCaller,omitzero"`
}

// PlanChanged replaces the state of plan mode.
type PlanChanged Plan

// CompactionStarted begins a summary. Steps wait until it ends.
type CompactionStarted struct {
	// Trigger is "command", "threshold" or "overflow".
	Trigger   string `json:"trigger"`
	CommandID string `json:"commandId,omitempty"`
}

// CompactionEnded replaces, in requests, the messages up to the event Through
// with Summary, apart from those in Keep. With an Error it replaces nothing.
type CompactionEnded struct {
	Summary string   `json:"summary,omitempty"`
	Through uint64   `json:"through,omitzero"`
	Keep    []uint64 `json:"keep,omitempty"`
	// Covers is the last event that the summary may tell of. Without it, that is Through.
	Covers uint64 `json:"covers,omitzero"`
	// Model wrote the summary. Usage is that of its last call: a [UsageAdded] counts each earlier one.
	Model string   `json:"model,omitempty"`
	Usage Usage    `json:"usage"`
	Error *Failure `json:"error,omitempty"`
}

// Omission says why requests to the model have a short note in place of an image.
type Omission string

// The reasons for leaving an image out.
const (
	// OmitBudget is for images past the model's limits on one request.
	OmitBudget Omission = "budget"
	// OmitRefused is for images that the provider would not take.
	OmitRefused Omission = "refused"
	// OmitUnreadable is for images that the store has lost or damaged.
	OmitUnreadable Omission = "unreadable"
)

// ImagesOmitted tells the user that the model gets notes in place of images.
type ImagesOmitted struct {
	Model         string   `json:"model"`
	Reason        Omission `json:"reason"`
	AttachmentIDs []string `json:"attachmentIds"`
	Text          string   `json:"text"`
}

// MessageOmitted tells the user that the model gets a note in place of a message
// that is too large for it or, if Filtered, that its provider refuses.
type MessageOmitted struct {
	Model string `json:"model"`
	// Seq is that of the user/message event or, for tool results, of the reply that
	// called for them. It is 0 for the summary.
	Seq      uint64 `json:"seq"`
	Filtered bool   `json:"filtered,omitzero"`
	// Reply says that the reply itself is left out, and not only its results.
	Reply bool   `json:"reply,omitzero"`
	Text  string `json:"text"`
}

// ToolOmitted tells the user that a model does without a tool, because its provider
// refuses it. The tool comes back when its description or schema, and so its Digest, changes.
type ToolOmitted struct {
	Model  string `json:"model"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Text   string `json:"text"`
}

// MailSent puts mail in the outbox.
type MailSent Mail

// MailSettled takes mail out of the outbox: its receiver applied or refused it, or is gone.
type MailSettled struct {
	To      string `json:"to"`
	Seq     uint64 `json:"seq"`
	Refusal *Error `json:"refusal,omitempty"`
	// Skipped says that the receiver was at rest and never saw the mail. See [Mail.Skippable].
	Skipped bool `json:"skipped,omitzero"`
}

// MailReceived is committed with whatever the mail did.
type MailReceived struct {
	Kind    MailKind `json:"kind"`
	From    string   `json:"from"`
	Seq     uint64   `json:"seq"`
	Seen    uint64   `json:"seen,omitzero"`
	Refusal *Error   `json:"refusal,omitempty"`
	// Await, Working and Usage are those of the [Mail].
	Await   bool  `json:"await,omitzero"`
	Working bool  `json:"working,omitzero"`
	Usage   Usage `json:"usage,omitzero"`
}

// AssistantDelta is a piece of a reply that is streaming. It is never stored.
type AssistantDelta struct {
	Turn    int `json:"turn"`
	Step    int `json:"step"`
	Attempt int `json:"attempt"`
	// Offset counts the UTF-8 bytes of text, or of reasoning, before this piece.
	Offset    int    `json:"offset"`
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
}

// ToolDelta is a piece of a call's arguments in a reply that is streaming. It is never
// stored, and the call in the assistant/message may differ, even in its id.
type ToolDelta struct {
	Turn    int `json:"turn"`
	Step    int `json:"step"`
	Attempt int `json:"attempt"`
	// Index tells the calls of one attempt apart.
	Index  int    `json:"index"`
	CallID string `json:"callId,omitempty"`
	Name   string `json:"name"`
	// Offset counts the UTF-8 bytes of the call's arguments before this piece.
	Offset    int    `json:"offset"`
	Arguments string `json:"arguments"`
}

// SubagentQuestions tells a session's subscribers that the open questions of a
// descendant have changed. It is never stored: the descendant's log has them.
type SubagentQuestions struct {
	SessionID string     `json:"sessionId"`
	Questions []Question `json:"questions"`
}
