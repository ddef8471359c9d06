package session

import (
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// Cited says how an event changes what the log cites: each attachment in content is
// cited delta more times. Every message passes through the inbox, so it is
// counted there and not again when it is claimed.
func Cited(data messages.Payload) (content []messages.Block, delta int) {
	switch data := data.(type) {
	case *messages.InboxAdded:
		return data.Content, 1
	case *messages.InboxRemoved:
		return data.Content, -1
	case *messages.ToolResult:
		return data.Content, 1
	case *messages.TimerSet:
		return data.Content, 1
	case *messages.MailSent:
		return data.Content, 1
	default:
		return nil, 0
	}
}

// Spent says how an event changes the token budget of the session's tree, which only new work refills.
func Spent(data messages.Payload) (refill bool, tokens int64) {
	_, usage := Used(data)
	return messages.IsNewWork(data), usage.Budgeted()
}

// Used returns the tokens that an event reports, and the model that used them. The
// model is empty where it is the session's own.
func Used(data messages.Payload) (model string, usage messages.Usage) { return feature.Used(data) }
