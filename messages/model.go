package messages

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

// ModelInfo is the frozen descriptor of a model.
type ModelInfo struct {
	// Name is what sessions call the model.
	Name string `json:"name"`
	// Origin names the service and its model. Reasoning goes back only to the
	// origin that made it, whatever Name has pointed to since. A host shows and logs
	// only its [OpaqueOrigin].
	Origin string `json:"origin"`
	// Images is nil where support is unknown; images are then delivered.
	Images *bool `json:"images,omitempty"`
	// ContextWindow is in tokens, and 0 where it is unknown.
	ContextWindow int `json:"contextWindow,omitzero"`
	// MaxImages and MaxImageBytes bound the images of one request. The bytes
	// are counted as they are sent, in base64.
	MaxImages     int `json:"maxImages"`
	MaxImageBytes int `json:"maxImageBytes"`
	// Price is nil where it is unknown. The model's calls then count as tokens, at no cost.
	Price *Price `json:"price,omitempty"`
}

// TextOnly reports whether the model is known to take no images.
func (m ModelInfo) TextOnly() bool { return m.Images != nil && !*m.Images }

// Role says who wrote a [ModelMessage].
type Role string

// The roles of a request.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// ModelMessage is one message of a [ModelRequest].
type ModelMessage struct {
	Role    Role
	Content []Block
	// CallID and IsError belong to a tool's result.
	CallID  string
	IsError bool
}

// ModelRequest is a projection of a session's log. A provider may rely on this:
//
//   - The first message is a user's, and the last is a user's or a tool's.
//     Several user messages may follow each other; two assistant messages never do.
//   - Every message has content, and no text block is blank.
//   - An assistant message has text or a tool call. Each call is followed by its
//     result, in the order of the calls and before anything else.
//   - Call ids are unique and match [a-zA-Z0-9_-]{1,40}. A call's name is a valid
//     tool name, though it need not be in Tools. Its arguments are a JSON object.
//   - Reasoning blocks and Replay are present only if this model's origin made them.
//   - There are no file blocks: a file has become text, and images of its pages.
//   - Images occur in user and tool messages, are PNG or JPEG, and are within the
//     model's limits.
type ModelRequest struct {
	SessionID string
	// CacheKey, unless empty, is the same for all requests that may begin alike, such as those
	// of a session and of its forks. A service can route them to one cache by it.
	CacheKey string
	System   string
	// SharedSystem is the start of System that other sessions may have too. It is ignored if System begins otherwise.
	SharedSystem string
	Tools        []ToolSpec
	Messages     []ModelMessage
	// Images holds the bytes of every image block, by attachment id.
	Images map[string][]byte
	// OutputSchema, unless nil, is what a reply that calls no tool should fit. The model is told so too,
	// and the session checks the reply, so a provider that has no mode for it can ignore it.
	OutputSchema json.RawMessage
	// OutputDue says that the model has only its answer left to mend. A provider whose
	// schema mode rules out tool calls may then use that mode, and leave the tools out.
	OutputDue bool
}

// ProbeText is the only message of a probe: the request by which a host finds out, after
// failures, whether a model answers at all. Any reply will do.
const ProbeText = "This is a health check. Reply with the word OK."

// NewProbe returns a probe. It belongs to no session.
func NewProbe() *ModelRequest {
	return &ModelRequest{Messages: []ModelMessage{{Role: RoleUser, Content: []Block{Text(ProbeText)}}}}
}

// Delta is a piece of a reply as it streams. One of its fields is set.
type Delta struct {
	Text      string
	Reasoning string
	Call      CallDelta
}

// CallDelta is a piece of a tool call's arguments. It is only a preview: the call in
// the reply is what counts, and a provider need not send any.
type CallDelta struct {
	// Index tells the calls of one reply apart. ID may be empty, but Name may not.
	Index               int
	ID, Name, Arguments string
}

// ModelReply is a model's whole answer.
type ModelReply struct {
	// Content holds reasoning, text and tool calls in the order in which they came.
	// A call's id may be empty or repeated, and its arguments need not be JSON.
	Content []Block
	Usage   Usage
	// Truncated says that the model ran into its limit on output.
	Truncated bool
}

// Begun reports whether anything of a reply arrived. A failed call counts towards usage only then.
func (r ModelReply) Begun() bool { return r.Usage != (Usage{}) || len(r.Content) > 0 }

// FailureKind sorts the ways in which a step can fail, alike for all providers.
type FailureKind string

// Failures that may be temporary, and so are retried.
const (
	FailureRateLimit  FailureKind = "rate-limit"
	FailureOverloaded FailureKind = "overloaded"
	FailureServer     FailureKind = "server"
	// FailureStream is a connection that could not be made, broke or stalled.
	FailureStream FailureKind = "stream"
	FailureEmpty  FailureKind = "empty"
	// FailureRestart is a call that was under way when its session stopped.
	FailureRestart FailureKind = "restart"
)

// Failures that would recur if the same request were sent again.
const (
	FailureOverflow FailureKind = "context-overflow"
	FailureAuth     FailureKind = "auth"
	FailureQuota    FailureKind = "quota"
	// FailureRefused is a content filter, or a model that declines.
	FailureRefused FailureKind = "refused"
	FailureRequest FailureKind = "invalid-request"
	// FailureReplyTooLarge is a reply that the host can't keep.
	FailureReplyTooLarge FailureKind = "reply-too-large"
	FailureBudget        FailureKind = "budget"
	// FailureRepetition is a model that keeps making one call and getting one result.
	FailureRepetition FailureKind = "repetition"
	// FailureInvalidOutput is an answer that still does not fit the output schema after it went back twice.
	FailureInvalidOutput FailureKind = "invalid-output"
)

// Retryable reports whether the same request may work later.
func (k FailureKind) Retryable() bool {
	switch k {
	case FailureRateLimit, FailureOverloaded, FailureServer, FailureStream, FailureEmpty, FailureRestart:
		return true
	default:
		return false
	}
}

// Failure is a failed model call. Its message is shown to the session's user,
// so it holds no key; it may quote a prompt, so it is written to a log only if
// Window is set.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Message string      `json:"message"`
	// Status is the HTTP status, if there was one.
	Status     int           `json:"status,omitzero"`
	RetryAfter time.Duration `json:"-"`
	// Window is the context window, in tokens, of a server that silently cut a request
	// to fit it. The kind is then [FailureOverflow], and the message quotes no prompt.
	Window int `json:"-"`
	// Final says that nothing can help, so the turn fails at once, with no retry and no diagnosis.
	Final bool `json:"-"`
}

func (f *Failure) Error() string { return f.Message }

// OpaqueOrigin returns an origin as tenants may see it. One that could hold an address
// becomes a hash, and any other, such as that hash, stays as it is.
func OpaqueOrigin(origin string) string {
	if !strings.ContainsAny(origin, ":/") {
		return origin
	}
	sum := sha256.Sum256([]byte(origin))
	return hex.EncodeToString(sum[:12])
}
