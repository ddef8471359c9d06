package feature

import "troupe/messages"

// Used returns the tokens that an event reports, and the model that used them. The
// model is empty where it is the session's own.
func Used(data messages.Payload) (model string, usage messages.Usage) {
	switch data := data.(type) {
	case *messages.AssistantMessage:
		return data.Model, data.Usage
	case *messages.UsageAdded:
		return data.Model, data.Usage
	case *messages.CompactionEnded:
		return data.Model, data.Usage
	default:
		return "", messages.Usage{}
	}
}

// UsedByTree is like [Used], but also counts what a child reports of itself and of those below it.
func UsedByTree(data messages.Payload) messages.Usage {
	if mail, received := data.(*messages.MailReceived); received {
		return mail.Usage
	}
	_, usage := Used(data)
	return usage
}
