package session

import (
	"slices"
	"strings"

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
	tr.checkInheritance()
	atRest := !slices.ContainsFunc(tr.hosts, func(h *host) bool { return len(h.jobs)+len(h.Questions) > 0 || h.env.Draining || !h.WakeAt().IsZero() })
	for _, h := range tr.hosts {
		h.audit()
		if parent := tr.find(h.Settings.ParentID()); parent != nil {
			// A child that its parent has deleted lasts until that mail arrives.
			if parent.Features.Subagents.Children[h.ID()].Started > 0 {
				checkMail(parent, h, atRest)
				checkMail(h, parent, atRest)
			}
			h.check(!atRest || len(h.Features.Subagents.Unheard.Answers) == 0, "a child keeps an answer to itself")
			if atRest {
				checkAnswersHeard(h, parent)
			}
			h.check(!atRest || !h.Features.Subagents.NoticeDue, "a child never sends its notice")
			h.check(!atRest || parent.Features.Subagents.Children[h.ID()].Started > 0, "a child is unknown to its parent")
		}
		h.check(!atRest || h.Status() == messages.Idle && !h.Unfinished(), "a session waits for ever")
		h.check(!atRest || !h.WorksElsewhere(), "a parent takes a child at rest for running")
		h.check(!atRest || !h.Features.Subagents.Engaged, "a child never says that it has come to rest")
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
	case receiver != nil && mail.Skippable() && tr.atRest(receiver):
		return MailDelivered{Skipped: true}
	case receiver != nil:
	case mail.Kind == messages.MailLaunch:
		receiver = tr.add(mail.Child, nil)
	case mail.Kind != messages.MailStart:
		return MailDelivered{Refusal: messages.Errorf(messages.SessionNotFound, "there is no session %s", mail.To)}
	case tr.working() >= tr.env.Limits.MaxChildren:
		return MailDelivered{Refusal: messages.Errorf(messages.SubagentLimit, "this tree is full")}
	default:
		receiver = tr.add(mail.Child, tr.find(mail.From).log[:mail.ForkSeq])
	}
	return MailDelivered{Refusal: receiver.request(&mail).Replies[0].Refusal}
}

// atRest reports whether the heads of a session and of all below it would be at rest.
func (tr *tree) atRest(top *host) bool {
	return !slices.ContainsFunc(tr.hosts, func(h *host) bool {
		return (h == top || slices.Contains(h.Settings.Ancestors, top.ID())) && (h.Status() != messages.Idle || h.Unfinished() || !h.WakeAt().IsZero())
	})
}

// working counts the children that count towards the tree's limit.
func (tr *tree) working() (n int) {
	for _, h := range tr.hosts[1:] {
		if h.Status() != messages.Idle {
			n++
		}
	}
	return n
}

// ancestors returns what the heads above a session would say.
func (tr *tree) ancestors(h *host) (summaries []messages.Session) {
	for _, id := range h.Settings.Ancestors {
		summaries = append(summaries, tr.find(id).Summary())
	}
	return summaries
}

// checkInheritance holds each working child to its ancestors' present model and
// plan mode, unless news of a change, or its delete, is still on its way down to it.
func (tr *tree) checkInheritance() {
	isNews := func(mail messages.Mail) bool {
		return mail.Kind == messages.MailInherit || mail.Kind == messages.MailDelete
	}
	for _, h := range tr.hosts {
		model, held, settled := "", false, true
		line := append(slices.Clone(h.Settings.Ancestors), h.ID())
		for i, id := range line {
			member := tr.find(id)
			if !member.Settings.FollowsParent {
				model = member.Settings.Model
			}
			if member != h {
				held = held || member.Features.Plan.Chosen()
				settled = settled && !slices.ContainsFunc(member.Outbox[line[i+1]], isNews)
			}
		}
		if settled && h.Status() != messages.Idle {
			h.check(h.Settings.Model == model, "a child works with a model that is not its parent's")
			h.check(h.Features.Plan.Inherited == held, "a child works in another mode than its ancestors'")
		}
	}
}

// checkAnswersHeard holds a child at rest to have mailed every final reply. That
// mail reaches the transcript is for checkMail.
func checkAnswersHeard(child, parent *host) {
	var unheard []string
	for _, event := range child.own() {
		switch data := event.Data.(type) {
		case *messages.AssistantMessage:
			if len(callsOf(data.Content)) == 0 && !data.Interrupted {
				unheard = append(unheard, messages.TextOf(data.Content))
			}
		case *messages.MailSent:
			if data.To == parent.ID() {
				unheard = slices.DeleteFunc(unheard, func(answer string) bool { return strings.Contains(messages.TextOf(data.Content), answer) })
			}
		}
	}
	child.check(len(unheard) == 0, "a parent never hears an answer")
}
