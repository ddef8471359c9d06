package messages

import (
	"encoding/json"
	"time"
)

// This file holds what callers send and get back, over HTTP and in Go alike.
// RPCID makes a request safe to repeat: once it has been committed, a repeat
// gets the same answer and does nothing more.

// CreateRequest makes a session.
type CreateRequest struct {
	RPCID string `json:"rpcId,omitempty"`
	// User is the end user whose session it is: any text of up to 256 bytes. It never changes.
	User string `json:"user,omitempty"`
	// Agent is "support", which takes up the latest version at each turn's start, or
	// "support@3", which stays. Model then overrides the agent's, System and Tools are
	// added to its own, and AllowedTools can only take tools away.
	Agent string `json:"agent,omitempty"`
	// Definition, in place of Agent, is an agent for this session alone. Its version is 0,
	// and its name is "inline" unless it has one.
	Definition *Agent `json:"definition,omitempty"`
	Model      string `json:"model,omitempty"`
	Title      string `json:"title,omitempty"`
	System     string `json:"system,omitempty"`
	// Tools are run by the client: each call is a question of the kind tool.
	Tools []ToolSpec `json:"tools,omitempty"`
	// AllowedTools, unless nil, names the only tools of the host that the session
	// and its children have. A name may end in "*".
	AllowedTools *[]string       `json:"allowedTools,omitzero"`
	ExternalID   string          `json:"externalId,omitempty"`
	Metadata     json.RawMessage `json:"metadata,omitzero"`
	// QuestionTimeoutSeconds, unless 0, is how long a question of the session or its children stays open.
	QuestionTimeoutSeconds int `json:"questionTimeoutSeconds,omitzero"`
}

// UpdateRequest changes the settings that are not nil.
type UpdateRequest struct {
	// Definition takes the place of the session's agent, as in [CreateRequest].
	Definition *Agent `json:"definition,omitzero"`
	// Model applies to the next attempt at a model call, and ends a wait.
	Model        *string         `json:"model,omitzero"`
	Title        *string         `json:"title,omitzero"`
	System       *string         `json:"system,omitzero"`
	Tools        *[]ToolSpec     `json:"tools,omitzero"`
	AllowedTools *[]string       `json:"allowedTools,omitzero"`
	Metadata     json.RawMessage `json:"metadata,omitzero"`
	// IfSettingsSeq, unless 0, makes the update a conflict if it is not the greatest of the session's SettingsSeqs.
	IfSettingsSeq uint64 `json:"ifSettingsSeq,omitzero"`
}

// ListRequest asks for a page of top-level sessions, latest first.
type ListRequest struct {
	Limit      int
	Cursor     string
	ExternalID string
	// Search keeps only the sessions whose title has this text, in any case.
	Search string
	// Order is by creation unless it is [OrderUpdated].
	Order ListOrder
	// User, Agent and Status, unless empty, keep only the sessions that have them. Agent is a name.
	User   string
	Agent  string
	Status Status
	// LastRun, unless empty, keeps only the sessions whose last run ended for this reason.
	LastRun TurnEndReason
}

// ListOrder names the time by which a list is sorted.
type ListOrder string

// A session that is updated between two pages of [OrderUpdated] moves to the front, so the later page lacks it.
const (
	OrderCreated ListOrder = "created"
	OrderUpdated ListOrder = "updated"
)

// SessionPage is a page of sessions.
type SessionPage struct {
	Sessions   []Session `json:"sessions"`
	NextCursor string    `json:"nextCursor,omitempty"`
}

// PromptRequest sends a message. Mode defaults to queue.
type PromptRequest struct {
	RPCID   string `json:"rpcId,omitempty"`
	Mode    Mode   `json:"mode,omitempty" enum:"queue,steer"`
	Content []Part `json:"content"`
	// OutputSchema is a JSON Schema that the run's last text must fit, in place of the agent's.
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	// ClientData is a JSON object that is kept with the message. Whoever sees the message sees it, and the model does not.
	ClientData json.RawMessage `json:"clientData,omitzero"`
}

// Accepted says that a message is durable. Seq is that of its inbox/added event.
type Accepted struct {
	MessageID string    `json:"messageId"`
	Seq       uint64    `json:"seq"`
	Placement Placement `json:"placement" enum:"transcript,queued,steering"`
}

// Answer is what became of a message: its turn or its run ended, a question is open,
// or it was removed from the inbox.
type Answer struct {
	Accepted
	Turn int `json:"turn,omitzero"`
	// Text and Content are those of the turn's last reply.
	Text    string  `json:"text"`
	Content []Block `json:"content"`
	Usage   Usage   `json:"usage"`
	// Output is the value of a turn or a run that had an output schema.
	Output json.RawMessage `json:"output,omitzero"`
	// Reason is empty unless the turn, or the run, has ended.
	Reason    TurnEndReason `json:"reason,omitempty"`
	Error     *Failure      `json:"error,omitempty"`
	Questions []Question    `json:"questions,omitempty"`
	Removed   bool          `json:"removed,omitzero"`
}

// EditRequest changes a waiting message's text or list. Its images stay.
type EditRequest struct {
	Text *string `json:"text,omitzero"`
	Mode Mode    `json:"mode,omitempty" enum:"queue,steer"`
}

// CancelRequest ends the running turn.
type CancelRequest struct {
	RPCID       string `json:"rpcId,omitempty"`
	ClearInbox  bool   `json:"clearInbox,omitzero"`
	Descendants bool   `json:"descendants,omitzero"`
}

// Cancelled hands back what a cancel took out of the inbox.
type Cancelled struct {
	Removed []InboxItem `json:"removed"`
}

// RetryRequest runs a failed last turn again, or ends a turn's wait for its model.
type RetryRequest struct {
	RPCID string `json:"rpcId,omitempty"`
}

// ForkRequest copies a session up to the last turn that ended at or before Seq,
// or at all if Seq is 0.
type ForkRequest struct {
	RPCID string `json:"rpcId,omitempty"`
	Seq   uint64 `json:"seq,omitzero"`
}

// EventsRequest asks for events with After < seq < Before. With Before alone it
// gives the last Limit of them, otherwise the first; always in ascending order.
type EventsRequest struct {
	After  uint64
	Before uint64
	Limit  int
}

// CommandRequest runs a line such as "/goal rebuild the cathedral".
type CommandRequest struct {
	RPCID  string   `json:"rpcId,omitempty"`
	Line   string   `json:"line"`
	Images []Upload `json:"images"`
	Files  []Upload `json:"files,omitempty"`
}

// SubagentRequest starts a child.
type SubagentRequest struct {
	RPCID string `json:"rpcId,omitempty"`
	Label string `json:"label,omitempty"`
	// Agent is the name of one of the subagents that the parent's agent lists.
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	Content []Part `json:"content"`
	// OutputSchema is as in [PromptRequest].
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
}

// AnswerRequest answers a question. IsError marks Content as a tool's failure.
type AnswerRequest struct {
	RPCID   string `json:"rpcId,omitempty"`
	Approve *bool  `json:"approve,omitempty"`
	Text    string `json:"text,omitempty"`
	Content []Part `json:"content,omitempty"`
	IsError bool   `json:"isError,omitzero"`
}

// ClaimRequest takes a call of a client's tool, so that no other client runs it.
type ClaimRequest struct {
	// RPCID must be new for each claim: a repeat gets the first answer, while the lease lasts.
	RPCID string `json:"rpcId,omitempty"`
	// LeaseSeconds is the time to answer in: 300 by default, and a day at most.
	LeaseSeconds int `json:"leaseSeconds,omitzero"`
}

// ToolList is what a tenant can name in allowedTools.
type ToolList struct {
	Tools []ToolSpec `json:"tools"`
	// ServersDown names the MCP servers whose tools may be missing or out of date.
	ServersDown []string `json:"serversDown"`
}

// Limits is what a composer needs to check a draft.
type Limits struct {
	MaxTextBytes     int `json:"maxTextBytes"`
	MaxInboxMessages int `json:"maxInboxMessages"`
	// Images and Files are nil on a host without an attachment store.
	Images *ImageLimits `json:"images,omitempty"`
	Files  *FileLimits  `json:"files,omitempty"`
}

// FileLimits is the admission policy for files that are no images. With a message's
// images, they count towards [ImageLimits.MaxMessageBytes].
type FileLimits struct {
	// MediaTypes lists the documents that the host reads, beside any text. It follows from
	// the decoders that the program links, and can't be set.
	MediaTypes   []string `json:"mediaTypes"`
	MaxFiles     int      `json:"maxFiles"`
	MaxFileBytes int      `json:"maxFileBytes"`
	// MaxDecodeSeconds is how long a decoder may work on one file or image.
	MaxDecodeSeconds int `json:"maxDecodeSeconds"`
}

// ImageLimits is the admission policy. Bytes are counted before base64.
type ImageLimits struct {
	MediaTypes      []string `json:"mediaTypes"`
	MaxImages       int      `json:"maxImages"`
	MaxImageBytes   int      `json:"maxImageBytes"`
	MaxMessageBytes int      `json:"maxMessageBytes"`
	MaxPixels       int      `json:"maxPixels"`
	MaxDimension    int      `json:"maxDimension"`
}

// The types of [Change].
const (
	// ChangeStatus says that a session was made, or that its status, title,
	// model, goal, plan mode, children or questions changed.
	ChangeStatus  = "session/status"
	ChangeDeleted = "session/deleted"
)

// Change is an entry of a tenant's live feed. Data has no inbox, no text or output of the
// last run, and only the session's own questions; after a deletion, only its id. Of two entries for one
// session, the one with the higher seq is the later.
type Change struct {
	Time time.Time `json:"time"`
	Type string    `json:"type" enum:"session/status,session/deleted"`
	Data Session   `json:"data"`
}
