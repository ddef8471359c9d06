// Package agentversion keeps a session's agent up to date. The definition in force is one
// of the session's settings, so the log has it once for each change.
package agentversion

import (
	"reflect"

	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// Feature has no state of its own.
type Feature struct{ feature.Base }

// BeforeTurn takes up the agent's latest definition. The session keeps the one that it
// has if the agent is gone or can't be read, or if its new model would not see the images that wait.
func (*Feature) BeforeTurn(s *feature.Session) {
	current := s.Settings.Agent
	if current == nil {
		return
	}
	latest, refusal := settings.ResolveAgent(current.Ref(), s.Agents)
	if refusal != nil {
		latest = current
	}
	var update messages.SessionUpdated
	if !reflect.DeepEqual(latest, current) {
		update.Agent = latest
	}
	if latest.Model != "" && !s.Settings.ModelChosen && (latest.Model != s.Settings.Model || s.Settings.FollowsParent) {
		if refusal := s.CheckModel(latest.Model); refusal != nil && refusal.Reason == messages.ModelDoesNotSupportImages {
			return
		}
		update.Agent, update.Model, update.FollowsParent = latest, &latest.Model, new(false)
	}
	if update.Agent != nil {
		s.Update(&update)
	}
}
