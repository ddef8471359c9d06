package session

import (
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// Spent says how an event changes the token budget of the session's tree, which only new work refills.
func Spent(data messages.Payload) (refill bool, tokens int64) {
	_, usage := Used(data)
	return messages.IsNewWork(data), usage.Budgeted()
}

// Used returns the tokens that an event reports, and the model that used them. The
// model is empty where it is the session's own.
func Used(data messages.Payload) (model string, usage messages.Usage) { return feature.Used(data) }

// Count returns what a call of a model counts as, with its cost. What the provider did not
// report is estimated: the input as tokens, and the output from the reply's content.
func Count(model messages.ModelInfo, tokens int, reply messages.ModelReply) (usage messages.Usage, estimated bool) {
	usage, estimated = transcript.UsageOr(reply.Usage, tokens, reply.Content)
	usage.CostUSD = model.Price.Cost(usage)
	return usage, estimated
}

// AgentName returns the name under which the ledger counts the session, or "" if it has no agent.
func (s *State) AgentName() string {
	if s.Settings.Agent == nil {
		return ""
	}
	return s.Settings.Agent.Name
}

// AwaitsCall reports whether the machine will take the result of a model call, and so count it.
func (m *Machine) AwaitsCall(job Job) bool {
	return m.step != nil && m.step.job == job || m.compaction != nil && m.compaction.job == job
}

// cutOff stops a model call, and returns what had come of it. It reports false if that costs nothing.
func (d *decision) cutOff(job Job) (_ messages.ModelReply, billed bool) {
	d.effect(Stop{job})
	if d.Bill == nil {
		return messages.ModelReply{}, false
	}
	return d.Bill(job)
}
