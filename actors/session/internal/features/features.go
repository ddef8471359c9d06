// Package features lists the features. It is the only package that imports them.
package features

import (
	"troupe/actors/session/internal/agentversion"
	"troupe/actors/session/internal/askuser"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/goal"
	"troupe/actors/session/internal/plan"
	"troupe/actors/session/internal/readfile"
	"troupe/actors/session/internal/repetition"
	"troupe/actors/session/internal/structured"
	"troupe/actors/session/internal/subagents"
	"troupe/actors/session/internal/switchmodel"
	"troupe/actors/session/internal/timers"
)

// Set is the state of one session's features.
type Set struct {
	AgentVersion agentversion.Feature `json:",omitzero"`
	AskUser      askuser.Feature      `json:",omitzero"`
	Goal         goal.Feature         `json:",omitzero"`
	Timers       timers.Feature       `json:",omitzero"`
	Subagents    subagents.Feature    `json:",omitzero"`
	Plan         plan.Feature         `json:",omitzero"`
	SwitchModel  switchmodel.Feature  `json:",omitzero"`
	Repetition   repetition.Feature   `json:",omitzero"`
	ReadFile     readfile.Feature     `json:",omitzero"`
	Structured   structured.Feature   `json:",omitzero"`
}

// All lists the features in the order in which the kernel calls them, and in which
// a request lists their tools.
func (s *Set) All() []feature.Feature {
	return []feature.Feature{&s.AgentVersion, &s.AskUser, &s.Goal, &s.Timers, &s.Subagents, &s.Plan, &s.SwitchModel, &s.Repetition, &s.ReadFile, &s.Structured}
}
