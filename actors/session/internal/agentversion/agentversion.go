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
	if current == nil || current.Inline() {
		return
	}
	latest, refusal := settings.ResolveAgent(current.Ref(), s.Agents)
	// The config's agents and the tenant's count their versions apart, so one number can mean two definitions.
	if refusal != nil || current.Pinned && latest.Configured != current.Configured {
		latest = current
	}
	var update messages.SessionUpdated
	if !reflect.DeepEqual(latest, current) {
		update.Agent = latest
	}
	model := latest.Model
	if model == "" && current.Model != "" && !s.Settings.ModelChosen {
		// The agent no longer names a model, so the session has what a new one would.
		if s.Settings.ParentID() == "" {
			model = s.Offer.DefaultModel()
		} else {
			update.FollowsParent = new(true)
		}
	}
	if model != "" && !s.Settings.ModelChosen && (model != s.Settings.Model || s.Settings.FollowsParent) {
		if refusal := s.CheckModel(model); refusal != nil && refusal.Reason == messages.ModelDoesNotSupportImages {
			return
		}
		update.Agent, update.Model, update.FollowsParent = latest, &model, new(false)
	}
	if update.Agent != nil {
		s.Update(&update)
	}
}
