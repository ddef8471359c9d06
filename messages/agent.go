package messages

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Agent is a named definition of what a session is: its prompt, model and tools.
type Agent struct {
	// Name matches [a-zA-Z0-9_-]{1,64}. The host sets Version, which counts from 1.
	Name    string `json:"name" required:"false"`
	Version int    `json:"version" required:"false"`
	// Configured says that the agent comes from the host's config, and not from the API.
	Configured bool `json:"configured,omitzero"`
	// Title is a name for people, and Metadata a JSON object for the caller. No model sees either.
	Title    string          `json:"title,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
	// Description tells a parent's model when to start this agent as a subagent.
	Description string `json:"description,omitempty"`
	System      string `json:"system,omitempty"`
	// Model is empty for the default or, in a child, for its parent's.
	Model string `json:"model,omitempty"`
	// Tools are run by the client: each call is a question of the kind tool.
	Tools []ToolSpec `json:"tools,omitempty"`
	// AllowedTools names the only tools of the host that the agent has, built-in ones
	// included. A name may end in "*".
	AllowedTools []string `json:"allowedTools,omitempty"`
	// VisibleTools names the tools whose calls and results an end user sees. A name may end in "*".
	VisibleTools []string `json:"visibleTools,omitempty"`
	// Subagents are the agents that it can start, each as "name" or "name@3".
	Subagents []string `json:"subagents,omitempty"`
	// OutputSchema is a JSON Schema that the last text of each run must fit.
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	// MaxSteps bounds a turn, within the host's own limit.
	MaxSteps int `json:"maxSteps,omitzero"`
	// QuestionTimeoutSeconds is how long a question stays open, and 0 for no limit.
	QuestionTimeoutSeconds int `json:"questionTimeoutSeconds,omitzero"`
}

// DatedAgent is an agent's latest version, with the times of its first version and of that one.
type DatedAgent struct {
	Agent
	CreatedAt, UpdatedAt time.Time
}

// AgentID names an agent. Where it refers to one, the version 0 stands for the latest.
type AgentID struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
}

// String returns the reference that [ParseAgentRef] reads.
func (id AgentID) String() string {
	if id.Version == 0 {
		return id.Name
	}
	return id.Name + "@" + strconv.Itoa(id.Version)
}

var agentName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// CheckAgentName refuses a name that no agent can have.
func CheckAgentName(name string) *Error {
	if !agentName.MatchString(name) {
		return Invalid("the agent name %.80q must be 1 to 64 ASCII letters, digits, _ or -", name)
	}
	return nil
}

// ParseAgentRef reads "support", which means the latest version, or "support@3".
func ParseAgentRef(ref string) (AgentID, *Error) {
	name, number, pinned := strings.Cut(ref, "@")
	version, err := strconv.ParseUint(number, 10, 31)
	if pinned && (err != nil || version == 0) {
		return AgentID{}, Invalid(`the agent %.80q needs a version from 1 after the @, as in "support@3"`, ref)
	}
	return AgentID{Name: name, Version: int(version)}, CheckAgentName(name)
}

// SessionAgent is the definition that a session goes by. It is replaced, never changed.
type SessionAgent struct {
	Agent
	// Pinned says that the session stays with this version.
	Pinned bool `json:"pinned,omitzero"`
	// Descriptions are those of Subagents, in the same order, as the model is told them.
	Descriptions []string `json:"descriptions,omitempty"`
}

// Inline reports whether the session was given the definition itself, so that no stored version has it.
func (a *SessionAgent) Inline() bool { return a.Pinned && a.Version == 0 }

// Ref returns the reference by which the session finds its next definition.
func (a *SessionAgent) Ref() AgentID {
	if a.Pinned {
		return AgentID{Name: a.Name, Version: a.Version}
	}
	return AgentID{Name: a.Name}
}

// Settings are what is in force in a session that has an agent: the agent's
// definition, with what the session's caller has added.
type Settings struct {
	// Pinned says that the session stays with its version of the agent.
	Pinned bool       `json:"pinned"`
	System string     `json:"system"`
	Tools  []ToolSpec `json:"tools"`
	// AllowedTools names, in full, the tools of the host that the model is offered.
	AllowedTools           []string        `json:"allowedTools"`
	VisibleTools           []string        `json:"visibleTools,omitempty"`
	Subagents              []string        `json:"subagents"`
	OutputSchema           json.RawMessage `json:"outputSchema,omitzero"`
	MaxSteps               int             `json:"maxSteps"`
	QuestionTimeoutSeconds int             `json:"questionTimeoutSeconds,omitzero"`
}
