package messages

import (
	"encoding/json"
	"time"
)

// Status says what a session is doing.
type Status string

// A session is waiting while a question of its own is open.
const (
	Idle    Status = "idle"
	Running Status = "running"
	Waiting Status = "waiting"
)

// Session is a session as callers see it, as of the event Seq.
type Session struct {
	ID       string `json:"id"`
	ParentID string `json:"parentId,omitempty"`
	// RootID is the top of a child's tree.
	RootID string `json:"rootId,omitempty"`
	// User is the end user whose session it is, if it has one.
	User  string `json:"user,omitempty"`
	Title string `json:"title"`
	Model string `json:"model"`
	// Agent is the version that the session goes by, if it has an agent. Settings
	// are then present too, in the answer to a request for this one session.
	Agent    *AgentID  `json:"agent,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
	// SettingsSeqs are the events that hold its agent, system prompt and tools: its own
	// session/created, and then those of its session/updated events that are still in force.
	SettingsSeqs []uint64 `json:"settingsSeqs,omitempty"`
	// RewindSeq is that of its latest session/rewound event, if it has one.
	RewindSeq uint64 `json:"rewindSeq,omitzero"`
	// FollowsParent is set for a child, and says whether it takes its parent's model.
	FollowsParent *bool       `json:"followsParent,omitzero"`
	Status        Status      `json:"status" enum:"idle,running,waiting"`
	Seq           uint64      `json:"seq"`
	Inbox         []InboxItem `json:"inbox"`
	// InboxSize is the length of Inbox, which tenant-wide streams leave out.
	InboxSize int   `json:"inboxSize"`
	Goal      *Goal `json:"goal,omitempty"`
	Plan      Plan  `json:"plan"`
	// Retry is present while the turn waits for its model.
	Retry *RetryWait `json:"retry,omitempty"`
	// Timers are those that have yet to fire, first set first.
	Timers []Timer `json:"timers,omitempty"`
	// Run is present while a run is under way, even if only descendants work.
	Run *RunStart `json:"run,omitempty"`
	// LastRun is the latest run that has ended.
	LastRun *LastRun `json:"lastRun,omitempty"`
	// Questions are the open ones, those of descendants included.
	Questions []Question `json:"questions"`
	Usage     Usage      `json:"usage"`
	// TreeUsage adds the usage of all descendants, if there are any.
	TreeUsage *Usage `json:"treeUsage,omitempty"`
	// Children counts the session's direct children.
	Children   int             `json:"children"`
	ExternalID string          `json:"externalId,omitempty"`
	Metadata   json.RawMessage `json:"metadata"`
	// Error is set while the session is not being run because it crashed repeatedly, or
	// if its last run could not be read.
	Error     string    `json:"error,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// RunStart is the seq and the time of a run's first turn/start event.
type RunStart struct {
	Seq       uint64    `json:"seq"`
	StartedAt time.Time `json:"startedAt"`
}

// Run is one of a session's runs. The rest is zero until it has an End.
type Run struct {
	RunStart
	End     *RunEnded
	EndSeq  uint64
	EndedAt time.Time
	// RewoundFrom, unless 0, is the seq from which on a rewind has taken its messages out of the conversation.
	RewoundFrom uint64
}

// LastRun is the data of a session's latest run/end event, and that event's seq.
type LastRun struct {
	RunEnded
	Seq uint64 `json:"seq"`
}

// RetryWait says why a turn waits. NextAt is the earliest time of its next attempt: a
// turn whose model is down goes on when the model is back, however long after that.
type RetryWait struct {
	Error  *Failure  `json:"error"`
	NextAt time.Time `json:"nextAt"`
}

// Mode says which list of the inbox a message is for.
type Mode string

// A follow-up waits for the next turn, a steer for the next step.
const (
	Queue Mode = "queue"
	Steer Mode = "steer"
)

// Placement says where a message went when it entered the inbox.
type Placement string

// A message starts a turn, or waits for the next turn or the next step.
const (
	PlacedTranscript Placement = "transcript"
	PlacedQueued     Placement = "queued"
	PlacedSteering   Placement = "steering"
)

// Source says who wrote a message.
type Source string

// The sources of messages.
const (
	FromUser Source = "user"
	// FromCommand is a message that a person's command sent.
	FromCommand Source = "command"
	// FromGoal is the prompt of a goal's round.
	FromGoal   Source = "goal"
	FromParent Source = "parent"
	FromReport Source = "report"
	// FromNotice tells how a child's work ended. Without a sender, it is a note from the host.
	FromNotice Source = "notice"
	// FromTimer is the content of a timer. If the model set the timer, the sender is the session itself.
	FromTimer Source = "timer"
)

// Person reports whether a caller wrote the message, and not an agent or the host.
func (s Source) Person() bool { return s == FromUser || s == FromCommand }

// InboxItem is a message that waits.
type InboxItem struct {
	MessageID string    `json:"messageId"`
	RPCID     string    `json:"rpcId,omitempty"`
	Placement Placement `json:"placement" enum:"transcript,queued,steering"`
	Source    Source    `json:"source" enum:"user,command,goal,parent,report,notice,timer"`
	// Sender is the session or the name of the command that sent it.
	Sender       string          `json:"sender,omitempty"`
	Content      []Block         `json:"content"`
	AcceptedAt   time.Time       `json:"acceptedAt"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	ClientData   json.RawMessage `json:"clientData,omitzero"`
	// Trace is the span of its sender, on a host that traces.
	Trace TraceContext `json:"trace,omitzero"`
}

// Phase is the stage that a goal has reached.
type Phase string

// Only an active goal starts rounds.
const (
	GoalActive   Phase = "active"
	GoalPaused   Phase = "paused"
	GoalBlocked  Phase = "blocked"
	GoalComplete Phase = "complete"
)

// Goal is an objective that a session works on, round after round.
type Goal struct {
	Objective     string `json:"objective"`
	Phase         Phase  `json:"phase" enum:"active,paused,blocked,complete"`
	Rounds        int    `json:"rounds"`
	BlockedReason string `json:"blockedReason,omitempty"`
}

// Plan is the state of plan mode. Pending says that Active flips at the next step.
type Plan struct {
	Active  bool `json:"active"`
	Pending bool `json:"pending"`
	// Inherited says that the plan mode of an ancestor holds this session too.
	Inherited bool `json:"inherited,omitzero"`
}

// Chosen reports whether the session's own plan mode is on, once any pending switch is made.
func (p Plan) Chosen() bool { return p.Active != p.Pending }

// QuestionKind says what answer a question takes.
type QuestionKind string

// The kinds of question.
const (
	// AskApproval takes approve, and with a refusal perhaps text.
	AskApproval QuestionKind = "approval"
	// AskPlanReview takes approve or text.
	AskPlanReview QuestionKind = "plan-review"
	// AskInput takes text.
	AskInput QuestionKind = "input"
	// AskTool takes content: the result of a tool that the client declared.
	AskTool QuestionKind = "tool"
)

// Question is a tool call that waits for a person or a client.
type Question struct {
	QuestionID string       `json:"questionId"`
	Kind       QuestionKind `json:"kind" enum:"approval,plan-review,input,tool"`
	SessionID  string       `json:"sessionId"`
	CallID     string       `json:"callId"`
	// Name and Arguments are those of the call, for the kinds approval and tool.
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	// UserMayAnswer says that an approval, or a call of a client's tool, may be put to the session's end user.
	UserMayAnswer bool `json:"userMayAnswer,omitzero"`
	// ClaimedUntil is when the lease of the client that runs the call ends, if one has claimed it.
	ClaimedUntil time.Time `json:"claimedUntil,omitzero"`
	// ExpiresAt is when the question times out, if it does. A claim puts its lease in place of that.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Question and Options belong to the kind input, Plan to plan-review.
	Question string   `json:"question,omitempty"`
	Options  []string `json:"options,omitempty"`
	Plan     string   `json:"plan,omitempty"`
}

// CommandInfo is the frozen descriptor of a command.
type CommandInfo struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Input       *CommandInput `json:"input,omitempty"`
}

// CommandInput describes what may follow a command's name.
type CommandInput struct {
	Hint   string `json:"hint"`
	Images bool   `json:"images"`
	Files  bool   `json:"files"`
}

// TakesImages reports whether images may come along.
func (c CommandInfo) TakesImages() bool { return c.Input != nil && c.Input.Images }

// TakesFiles reports whether files that are no images may come along.
func (c CommandInfo) TakesFiles() bool { return c.Input != nil && c.Input.Files }
