package session

import (
	"troupe/actors/session/internal/feature"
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
