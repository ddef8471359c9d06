package subagents

import (
	"fmt"
	"strings"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// team returns the subagents that the session's agent lists.
func team(s *feature.Session) (members []messages.AgentID) {
	if s.Settings.Agent == nil {
		return nil
	}
	for _, ref := range s.Settings.Agent.Subagents {
		id, _ := messages.ParseAgentRef(ref)
		members = append(members, id)
	}
	return members
}

func hasTeam(s *feature.Session) bool {
	return s.Settings.Agent != nil && len(s.Settings.Agent.Subagents) > 0
}

// findMember finds one of the team by its name.
func findMember(s *feature.Session, name string) (messages.AgentID, *messages.Agent, *messages.Error) {
	var names []string
	for _, member := range team(s) {
		if member.Name == name {
			agent, refusal := s.Agents(member)
			return member, agent, refusal
		}
		names = append(names, member.Name)
	}
	if len(names) == 0 {
		return messages.AgentID{}, nil, messages.Invalid("%.80q can't be started here: the session has no agent that lists subagents", name)
	}
	return messages.AgentID{}, nil, messages.Invalid("%.80q is not one of this agent's subagents; choose from: %s", name, strings.Join(names, ", "))
}

// The subagent tool takes an agent in a session with a team, and else a model.
var (
	teamSchema = feature.SchemaOf[struct {
		Agent string `json:"agent" jsonschema:"The name of one of the agents above"`
		taskArguments
		optionalArguments
	}]().Schema
	copySchema = feature.SchemaOf[struct {
		taskArguments
		Model string `json:"model,omitempty" jsonschema:"Omit to use your own"`
		optionalArguments
	}]().Schema
)

func tailorStartTool(s *feature.Session, spec messages.ToolSpec) messages.ToolSpec {
	if !hasTeam(s) {
		spec.InputSchema = copySchema
		return spec
	}
	var text strings.Builder
	text.WriteString(spec.Description + "\n\nThe agents:")
	for i, member := range team(s) {
		fmt.Fprintf(&text, "\n- %s", member.Name)
		if description := s.Settings.Agent.Descriptions[i]; description != "" {
			text.WriteString(": " + description)
		}
	}
	spec.Description, spec.InputSchema = text.String(), teamSchema
	return spec
}
