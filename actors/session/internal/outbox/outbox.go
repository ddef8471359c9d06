// Package outbox holds what a session has logged for others and has not yet settled: mail, and events for webhooks.
package outbox

import "troupe/messages"

// Outbox has a queue for each address. Only the first piece of a queue is under
// way, so mail arrives in order, and a slow address holds up no other.
type Outbox map[string][]messages.Mail

// Apply folds the next event.
func (o *Outbox) Apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		// A fork does not deliver its source's mail.
		*o = nil
	case *messages.MailSent:
		if *o == nil {
			*o = Outbox{}
		}
		(*o)[data.To] = append((*o)[data.To], messages.Mail(*data))
	case *messages.MailSettled:
		(*o)[data.To] = (*o)[data.To][1:]
		if len((*o)[data.To]) == 0 {
			delete(*o, data.To)
		}
	default:
	}
}
