package session

import (
	"encoding/json"
	"slices"

	"troupe/actors/session/internal/settings"
	"troupe/messages"
	"troupe/registry"
)

// Agents finds one of a tenant's agents.
type Agents = settings.Agents

// CheckAgent checks all of a definition but that its subagents exist, and returns it as it is stored.
// The names in known may be among its allowedTools and visibleTools even if they match no tool.
func CheckAgent(agent messages.Agent, known []string, offer *registry.Offer) (messages.Agent, *messages.Error) {
	return settings.CheckAgent(agent, known, offer)
}

// CheckOutputSchema refuses a schema that values could not be held to, and returns any other in its compact form.
func CheckOutputSchema(schema json.RawMessage) (json.RawMessage, *messages.Error) {
	return settings.CheckOutputSchema(schema)
}

// ResolveAgent returns the definition that a session with a reference goes by.
func ResolveAgent(ref messages.AgentID, agents Agents) (*messages.SessionAgent, *messages.Error) {
	return settings.ResolveAgent(ref, agents)
}

// SettingsInForce describes a session that has an agent, and returns nil for any other.
func (s *State) SettingsInForce(offer *registry.Offer, limits *Limits) *messages.Settings {
	if s.Settings.Agent == nil {
		return nil
	}
	var allowed []string
	for _, tool := range toolSpecs(New("", *s).newDecision(Env{Offer: offer, Limits: limits})) {
		allowed = append(allowed, tool.Name)
	}
	// The client's tools come first.
	allowed = slices.Delete(allowed, 0, len(settings.ClientTools(&s.Settings)))
	return settings.InForce(&s.Settings, allowed, limits.MaxSteps)
}

// Definition returns all that defines the session as one agent: its own system prompt and tools are added to its agent's.
func (s *State) Definition() messages.Agent { return settings.Definition(&s.Settings) }

// ApplySettings folds only what an event does to the settings. The events of a
// session's SettingsSeqs are enough for [State.Definition].
func (s *State) ApplySettings(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		s.Settings = *data
	case *messages.SessionUpdated:
		settings.Apply(&s.Settings, data)
	default:
	}
}
