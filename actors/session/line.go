package session

import (
	"slices"

	"troupe/messages"
)

// place is a submission in line. Prompts and commands take effect in the order
// in which they reached the session, however long their images take.
type place struct {
	ticket messages.Ticket
	// request is nil while the submission's images are being admitted.
	request messages.Request
}

func (d *decision) placeOf(ticket messages.Ticket) int {
	return slices.IndexFunc(d.line, func(p place) bool { return p.ticket == ticket })
}

// reserve refuses images that could not be delivered now, before any is decoded.
// The deciding checks are made again at delivery.
func (d *decision) reserve(ticket messages.Ticket, request *messages.Reserve) *messages.Error {
	var refusal *messages.Error
	switch request.For {
	case messages.ForChild:
		return d.checkChild(request.Name, true)
	case messages.ForAnswer:
		if _, refusal = d.openQuestion(request.Name); refusal != nil {
			return refusal
		}
		return d.seesImages()
	case messages.ForCommand:
		refusal = d.commandSeesImages(request.Name)
	case messages.ForPrompt:
		if refusal = d.seesImages(); refusal == nil {
			refusal = d.room(0)
		}
	}
	if refusal != nil {
		return refusal
	}
	return d.queueUp(place{ticket: ticket})
}

func (d *decision) queueUp(p place) *messages.Error {
	if len(d.line) >= d.Limits.MaxInbox {
		return inboxFull(len(d.line))
	}
	d.line = append(d.line, p)
	return nil
}

// join fills the place that the ticket reserved, or else takes the last.
func (d *decision) join(ticket messages.Ticket, request messages.Request) {
	if i := d.placeOf(ticket); i >= 0 {
		d.line[i].request = request
	} else if refusal := d.queueUp(place{ticket, request}); refusal != nil {
		d.reply(ticket, nil, refusal)
	}
}

// serveLine performs the first submission, if it is ready.
func (d *decision) serveLine() bool {
	if len(d.line) == 0 || d.line[0].request == nil {
		return false
	}
	first := d.line[0]
	d.line = slices.Delete(d.line, 0, 1)
	d.perform(first.ticket, first.request)
	return true
}

func (d *decision) withdraw(ticket messages.Ticket) {
	i := d.placeOf(ticket)
	if i < 0 {
		d.abandonCommand(ticket)
		return
	}
	if d.line[i].request != nil {
		d.reply(ticket, nil, messages.Errorf(messages.HostUnavailable, "the request was withdrawn before it took effect"))
	}
	d.line = slices.Delete(d.line, i, i+1)
}
