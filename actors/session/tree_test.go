package session

import (
	"slices"

	"troupe/messages"
)

// tree stands in for the actors and the store around a root and its descendants.
type tree struct {
	t   fataler
	env Env
	// hosts are the sessions that exist, oldest first.
	hosts []*host
	// spent is the count of tokens that they share.
	spent int64
	watch func(*host, Outcome)
	// fault is what befalls the next commit of any of them.
	fault commitFault
}

type commitFault byte

const (
	noFault commitFault = iota
	faultBeforeWrite
	faultAfterWrite
)

// audit holds each session, and the mail between them, to the guarantees.
func (tr *tree) audit() {
	atRest := !slices.ContainsFunc(tr.hosts, func(h *host) bool { return len(h.jobs)+len(h.Questions) > 0 || h.env.Draining })
	for _, h := range tr.hosts {
		h.audit()
		if parent := tr.find(h.Settings.ParentID()); parent != nil {
			checkMail(parent, h, atRest)
			checkMail(h, parent, atRest)
			h.check(!atRest || !h.Features.Subagents.NoticeDue, "a child never sends its notice")
			h.check(!atRest || parent.Features.Subagents.Children[h.ID()].Started > 0, "a child is unknown to its parent")
		}
		h.check(!atRest || h.Status() == messages.Idle && !h.Unfinished(), "a session waits for ever")
		h.check(!atRest || !h.Features.Subagents.Working(), "a parent takes a child at rest for running")
	}
}

func (tr *tree) add(settings *messages.SessionCreated, history []messages.Event) *host {
	h := newHost(tr.t, tr.env, settings, history)
	h.tree = tr
	h.watch = func(h *host, out Outcome) {
		for _, event := range out.Events {
			refill, tokens := Spent(event.Data)
			if refill {
				tr.spent = 0
			}
			tr.spent += tokens
		}
		tr.watch(h, out)
	}
	tr.hosts = append(tr.hosts, h)
	return h
}

func (tr *tree) find(id string) *host {
	if i := slices.IndexFunc(tr.hosts, func(h *host) bool { return h.ID() == id }); i >= 0 {
		return tr.hosts[i]
	}
	return nil
}

func (tr *tree) overBudget() bool { return tr.spent >= tr.env.Limits.TokenBudget }

// deliverOnce is one try at delivering mail, and returns the receiver's answer.
func (tr *tree) deliverOnce(mail messages.Mail) MailDelivered {
	receiver := tr.find(mail.To)
	switch {
	case mail.Kind == messages.MailDelete:
		tr.hosts = slices.DeleteFunc(tr.hosts, func(h *host) bool {
			return h == receiver || slices.Contains(h.Settings.Ancestors, mail.To)
		})
		return MailDelivered{}
	case receiver != nil:
	case mail.Kind != messages.MailStart:
		return MailDelivered{messages.Errorf(messages.SessionNotFound, "there is no session %s", mail.To)}
	case len(tr.hosts) > tr.env.Limits.MaxChildren:
		return MailDelivered{messages.Errorf(messages.SubagentLimit, "this tree is full")}
	default:
		receiver = tr.add(mail.Child, tr.find(mail.From).log[:mail.ForkSeq])
	}
	return MailDelivered{receiver.request(&mail).Replies[0].Refusal}
}
