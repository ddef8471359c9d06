package settings

import (
	"cmp"
	"slices"
	"strings"

	"troupe/messages"
	"troupe/registry"
)

const (
	maxDescription = 4 << 10
	maxSubagents   = 64
	maxQuestionAge = 366 * 24 * 60 * 60
)

// Agents finds one of a tenant's agents. The result is shared, and must not be changed.
type Agents func(messages.AgentID) (*messages.Agent, *messages.Error)

// ResolveAgent returns the definition that a session with a reference goes by.
// A subagent that has been deleted has no description, and is refused when it is started.
func ResolveAgent(ref messages.AgentID, find Agents) (*messages.SessionAgent, *messages.Error) {
	agent, refusal := find(ref)
	if refusal != nil {
		return nil, refusal
	}
	return describeSubagents(&messages.SessionAgent{Agent: *agent, Pinned: ref.Version != 0}, find)
}

// chooseAgent returns the agent that a new session's caller names or defines.
func chooseAgent(request *messages.CreateRequest, offer *registry.Offer, find Agents) (*messages.SessionAgent, *messages.Error) {
	if request.Definition != nil {
		if request.Agent != "" {
			return nil, messages.Invalid("give agent or definition, not both")
		}
		return InlineAgent(*request.Definition, nil, offer, find)
	}
	ref, refusal := messages.ParseAgentRef(request.Agent)
	if refusal != nil {
		return nil, refusal
	}
	return ResolveAgent(ref, find)
}

// InlineAgent checks a definition that is for one session alone. It may keep the tools of the one that it replaces, if any.
func InlineAgent(agent messages.Agent, replaced *messages.SessionAgent, offer *registry.Offer, find Agents) (*messages.SessionAgent, *messages.Error) {
	var known []string
	if replaced != nil {
		known = replaced.AllowedTools
	}
	agent.Name, agent.Version, agent.Configured = cmp.Or(agent.Name, "inline"), 0, false
	agent, refusal := CheckAgent(agent, known, offer)
	if refusal != nil {
		return nil, refusal
	}
	return describeSubagents(&messages.SessionAgent{Agent: agent, Pinned: true}, find)
}

// Definition returns all that defines a session as one agent, which has no name if the session has no agent.
func Definition(settings *messages.SessionCreated) messages.Agent {
	agent := messages.Agent{AllowedTools: []string{"*"}}
	switch {
	case settings.Agent != nil:
		agent = settings.Agent.Agent
	case settings.AllowedTools != nil:
		agent.AllowedTools = *settings.AllowedTools
	}
	agent.System, agent.Tools = strings.Join(System(settings), "\n\n"), ClientTools(settings)
	return agent
}

func describeSubagents(resolved *messages.SessionAgent, find Agents) (*messages.SessionAgent, *messages.Error) {
	for _, member := range resolved.Subagents {
		id, _ := messages.ParseAgentRef(member)
		switch subagent, refusal := find(id); {
		case refusal == nil:
			resolved.Descriptions = append(resolved.Descriptions, subagent.Description)
		case refusal.Code == messages.AgentNotFound:
			resolved.Descriptions = append(resolved.Descriptions, "")
		default:
			return nil, refusal
		}
	}
	return resolved, nil
}

// CheckAgent checks all of a definition but that its subagents exist, and returns it as it is stored.
// The names in known may be among its allowedTools and visibleTools even if they match no tool.
func CheckAgent(agent messages.Agent, known []string, offer *registry.Offer) (messages.Agent, *messages.Error) {
	if refusal := cmp.Or(messages.CheckAgentName(agent.Name), checkBounds(&agent), checkSubagents(agent.Subagents)); refusal != nil {
		return agent, refusal
	}
	if agent.Model != "" {
		if _, refusal := offer.Model(agent.Model); refusal != nil {
			return agent, refusal
		}
	}
	tools, refusal := checkTools(agent.Tools, offer)
	if refusal != nil {
		return agent, refusal
	}
	agent.Tools = *tools
	agent.Metadata, refusal = CheckMetadata(agent.Metadata)
	if refusal != nil {
		return agent, refusal
	}
	agent.OutputSchema, refusal = CheckOutputSchema(agent.OutputSchema)
	return agent, cmp.Or(refusal, checkToolNames("allowedTools", agent.AllowedTools, &known, agent.Tools, offer),
		checkToolNames("visibleTools", agent.VisibleTools, &known, agent.Tools, offer))
}

func checkBounds(agent *messages.Agent) *messages.Error {
	switch {
	case len(agent.Description) > maxDescription:
		return messages.Invalid("description has %d bytes; the limit is %d", len(agent.Description), maxDescription)
	case len(agent.Title) > maxTitle:
		return messages.Invalid("title has %d bytes; the limit is %d", len(agent.Title), maxTitle)
	case agent.MaxSteps < 0:
		return messages.Invalid("maxSteps is %d; leave it out for the host's limit", agent.MaxSteps)
	default:
		return cmp.Or(checkQuestionTimeout(agent.QuestionTimeoutSeconds), checkSystem(agent.System))
	}
}

func checkQuestionTimeout(seconds int) *messages.Error {
	if seconds < 0 || seconds > maxQuestionAge {
		return messages.Invalid("questionTimeoutSeconds must be from 1 to %d; leave it out for no limit", maxQuestionAge)
	}
	return nil
}

func checkSubagents(refs []string) *messages.Error {
	if len(refs) > maxSubagents {
		return messages.Invalid("there are %d subagents; the limit is %d", len(refs), maxSubagents)
	}
	seen := map[string]bool{}
	for _, ref := range refs {
		id, refusal := messages.ParseAgentRef(ref)
		if refusal != nil {
			return refusal
		}
		if seen[id.Name] {
			return messages.Invalid("subagents has %q twice", id.Name)
		}
		seen[id.Name] = true
	}
	return nil
}

// System returns the session's own system prompt, after its agent's.
func System(settings *messages.SessionCreated) []string {
	var prompts []string
	if settings.Agent != nil {
		prompts = append(prompts, settings.Agent.System)
	}
	return slices.DeleteFunc(append(prompts, settings.System), messages.Blank)
}

// ClientTools lists the tools that the client runs. One of the session's hides its agent's of the same name.
func ClientTools(settings *messages.SessionCreated) []messages.ToolSpec {
	if settings.Agent == nil || len(settings.Agent.Tools) == 0 {
		return settings.Tools
	}
	if len(settings.Tools) == 0 {
		return settings.Agent.Tools
	}
	hidden := func(tool messages.ToolSpec) bool { return FindTool(settings.Tools, tool.Name) != nil }
	return append(slices.DeleteFunc(slices.Clone(settings.Agent.Tools), hidden), settings.Tools...)
}

// MaxSteps returns the bound on a turn, given the host's.
func MaxSteps(settings *messages.SessionCreated, limit int) int {
	if settings.Agent == nil || settings.Agent.MaxSteps == 0 {
		return limit
	}
	return min(settings.Agent.MaxSteps, limit)
}

// QuestionTimeoutSeconds returns how long a question stays open, or 0 for no limit. A top-level session's
// own figure overrides its agent's. A child's is its parent's, which its agent can only shorten.
func QuestionTimeoutSeconds(settings *messages.SessionCreated) int {
	own := settings.QuestionTimeoutSeconds
	switch {
	case settings.Agent == nil || settings.Agent.QuestionTimeoutSeconds == 0:
		return own
	case own != 0 && settings.ParentID() != "":
		return min(own, settings.Agent.QuestionTimeoutSeconds)
	default:
		return cmp.Or(own, settings.Agent.QuestionTimeoutSeconds)
	}
}

// InForce describes the settings of a session that has an agent. allowed are the host's tools that it may have.
func InForce(settings *messages.SessionCreated, allowed []string, maxSteps int) *messages.Settings {
	agent := settings.Agent
	return &messages.Settings{
		Pinned: agent.Pinned, System: strings.Join(System(settings), "\n\n"),
		Tools: append([]messages.ToolSpec{}, ClientTools(settings)...), AllowedTools: append([]string{}, allowed...),
		VisibleTools: slices.Clone(agent.VisibleTools), Subagents: append([]string{}, agent.Subagents...),
		OutputSchema: agent.OutputSchema, MaxSteps: MaxSteps(settings, maxSteps), QuestionTimeoutSeconds: QuestionTimeoutSeconds(settings),
	}
}
