package session

import (
	"maps"
	"slices"

	"troupe/messages"
)

// Send logs mail, which is all that it takes for it to arrive.
func (d *decision) Send(mail messages.Mail) uint64 {
	mail.From, mail.Seq, mail.Trace = d.ID(), d.NextSeq(), d.spanOfMail(&mail)
	d.Emit((*messages.MailSent)(&mail))
	if len(d.Outbox[mail.To]) == 1 {
		d.posts.next(d, mail.To)
	}
	return mail.Seq
}

func (d *decision) WaitingCall(mail uint64) string {
	if d.Turn != nil {
		if i := slices.IndexFunc(d.Turn.Calls, func(call openCall) bool { return call.Mail == mail }); i >= 0 {
			return d.Turn.Calls[i].ID
		}
	}
	return ""
}

// posts holds the address of each piece of mail that is under way.
type posts map[Job]string

// next posts the first mail that waits for an address.
func (p *posts) next(d *decision, to string) {
	if len(d.Outbox[to]) == 0 {
		return
	}
	if *p == nil {
		*p = posts{}
	}
	post := Post{Job: d.newJob(), Mail: d.Outbox[to][0]}
	for _, f := range d.Features.All() {
		f.OnPost(&d.session, &post.Mail)
	}
	(*p)[post.Job] = to
	d.effect(post)
}

func (p *posts) resume(d *decision) {
	for _, to := range slices.Sorted(maps.Keys(d.Outbox)) {
		p.next(d, to)
	}
}

// delivered settles mail, and gives the call that sent it the receiver's answer.
func (p *posts) delivered(d *decision, job Job, result MailDelivered) {
	to, posted := (*p)[job]
	if !posted {
		return
	}
	delete(*p, job)
	mail := d.Outbox[to][0]
	d.Emit(&messages.MailSettled{To: to, Seq: mail.Seq, Refusal: result.Refusal, Skipped: result.Skipped})
	p.next(d, to)
	switch callID := d.WaitingCall(mail.Seq); {
	case callID == "":
	case result.Refusal != nil:
		d.Finish(callID, messages.ToolFailed, explain(result.Refusal))
	default:
		if content := findBuiltin(d.Turn.call(callID).Name).Delivered(&mail); content != nil {
			d.Finish(callID, "", content)
		}
	}
}
