package session

import (
	"cmp"
	"slices"

	"troupe/actors/session/internal/inbox"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// line makes prompts and commands take effect in the order in which they reached
// the session, however long their images take.
type line []place

type place struct {
	ticket messages.Ticket
	// request is nil while the submission's images are being admitted.
	request messages.Request
	cause   messages.TraceContext
}

func (l *line) index(ticket messages.Ticket) int {
	return slices.IndexFunc(*l, func(p place) bool { return p.ticket == ticket })
}

// reserve refuses attachments that could not be delivered now, before any is decoded.
// The deciding checks are made again at delivery.
func (l *line) reserve(d *decision, ticket messages.Ticket, request *messages.Reserve) *messages.Error {
	if request.For == messages.ForPrompt && d.Status() == messages.Idle {
		// The attachments are for the model of the turn that they will begin.
		d.beforeTurn()
	}
	var refusal, noImages *messages.Error
	if !request.OnlyFiles {
		noImages = settings.CheckTakesImages(&d.Settings, d.Offer)
	}
	switch request.For {
	case messages.ForPrompt:
		refusal = cmp.Or(noImages, d.session.Inbox.CheckRoom(nil))
	case messages.ForCommand:
		refusal = checkCommandTakes(d, request.Name, !request.OnlyFiles, request.OnlyFiles)
	case messages.ForAnswer:
		_, refusal = openQuestion(d, request.Name)
		return cmp.Or(refusal, noImages)
	default:
		_, refusal = d.askFeatures(request)
		return refusal
	}
	if refusal != nil {
		return refusal
	}
	return l.add(d, place{ticket: ticket})
}

func (l *line) add(d *decision, p place) *messages.Error {
	if len(*l) >= d.Limits.MaxInbox {
		return inbox.Full(len(*l))
	}
	*l = append(*l, p)
	return nil
}

// join fills the place that the ticket reserved, or else takes the last.
func (l *line) join(d *decision, ticket messages.Ticket, request messages.Request) {
	if i := l.index(ticket); i >= 0 {
		(*l)[i].request, (*l)[i].cause = request, d.cause()
	} else if refusal := l.add(d, place{ticket, request, d.cause()}); refusal != nil {
		d.reply(ticket, nil, refusal)
	}
}

// serve performs the first submission, and reports false if none is ready.
func (l *line) serve(d *decision) bool {
	if len(*l) == 0 || (*l)[0].request == nil {
		return false
	}
	first := (*l)[0]
	*l = slices.Delete(*l, 0, 1)
	d.setCause(first.cause)
	d.perform(first.ticket, first.request)
	return true
}

func (l *line) withdraw(d *decision, ticket messages.Ticket) {
	i := l.index(ticket)
	if i < 0 {
		d.commands.abandon(d, ticket)
		return
	}
	if (*l)[i].request != nil {
		d.reply(ticket, nil, messages.Errorf(messages.HostUnavailable, "the request was withdrawn before it took effect"))
	}
	*l = slices.Delete(*l, i, i+1)
}
