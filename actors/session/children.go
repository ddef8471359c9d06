package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"troupe/messages"
)

const childPrompt = `You are a subagent: another agent gave you a task. When you stop, it gets your last message and nothing else, so make that message a complete answer.`

// checkChild refuses a child that could not start. An empty model is the parent's.
// The tree's size is checked where it is known: in the store, when the mail arrives.
func (d *decision) checkChild(model string, withImages bool) *messages.Error {
	if len(d.Settings.Ancestors) >= d.Limits.MaxDepth {
		return messages.Errorf(messages.SubagentLimit, "subagents go at most %d levels deep, so this one can start none", d.Limits.MaxDepth)
	}
	if model == "" {
		return nil
	}
	if _, refusal := d.Offer.Model(model); refusal != nil || !withImages {
		return refusal
	}
	return d.modelSeesImages(model, messages.SubagentAttachmentInvalid)
}

// startChild sends start, which holds the child's first message. The child has
// its parent's system prompt and tools, and never more.
func (d *decision) startChild(label, model string, start messages.Mail) (*messages.SessionCreated, *messages.Error) {
	if refusal := cmp.Or(d.checkContent(start.Content), d.checkChild(model, hasImages(start.Content))); refusal != nil {
		return nil, refusal
	}
	start.Kind, start.To = messages.MailStart, messages.ChildID(d.ID(), d.Seq+1)
	start.Child = &messages.SessionCreated{
		SessionID:     start.To,
		Ancestors:     append(slices.Clone(d.Settings.Ancestors), d.ID()),
		Title:         cmp.Or(headline(label), headline(messages.TextOf(start.Content))),
		Model:         cmp.Or(model, d.Settings.Model),
		FollowsParent: model == "",
		AllowedTools:  d.Settings.AllowedTools,
	}
	d.send(start)
	return start.Child, nil
}

// endow completes a start as it is posted. The system prompt and tools can be
// large, and one commit can start a thousand children, so the log leaves them out.
func (d *decision) endow(mail messages.Mail) messages.Mail {
	if mail.Kind == messages.MailStart {
		mail.Child = new(*mail.Child)
		mail.Child.System, mail.Child.Tools = d.Settings.System, d.Settings.Tools
	}
	return mail
}

func (d *decision) startChildForCaller(request *messages.StartChild) (messages.Posted, *messages.Error) {
	settings, refusal := d.startChild(request.Label, request.Model,
		messages.Mail{Source: messages.FromUser, RPCID: request.RPCID, Content: request.Content})
	if refusal != nil {
		return messages.Posted{}, refusal
	}
	var child State
	child.Apply(messages.NewEvent(1, d.Now, settings))
	view := child.View()
	view.Status = messages.Running
	return messages.Posted{Seq: d.Seq, Child: view}, nil
}

func (d *decision) deleteChild(id string) messages.Posted {
	posted := messages.Posted{Seq: d.send(messages.Mail{Kind: messages.MailDelete, To: id})}
	if call := d.awaiting(id); call != nil {
		d.finish(call.ID, messages.ToolFailed, say("The subagent %s was deleted before it answered.", id))
	}
	return posted
}

func (s *State) awaiting(child string) *Call {
	return s.findCall(func(call *Call) bool { return call.Await && call.To == child })
}

// notifyParent says that this child, and all below it, have come to rest.
// After a stop it is quiet, and says that the work was cut short.
func (d *decision) notifyParent(stopped bool) {
	text, reason := d.Last.Text, d.Last.Reason
	if stopped {
		reason = messages.EndAborted
	}
	if d.Last.Error != "" {
		text = strings.TrimSpace(fmt.Sprintf("Error: %s\n\n%s", d.Last.Error, text))
	}
	d.send(messages.Mail{
		Kind: messages.MailNotice, To: d.parent(), Reason: reason, Quiet: stopped,
		Content: say("%s", shorten(text, d.Limits.MaxTextBytes)),
	})
}

var endings = map[messages.TurnEndReason]string{
	messages.EndCompleted: "finished",
	messages.EndMaxTokens: "stopped at its limit on output",
	messages.EndMaxSteps:  "stopped at its limit on steps",
	messages.EndBudget:    "stopped because the token budget is spent",
	messages.EndAborted:   "was cancelled",
	messages.EndError:     "failed",
}

// hearChild passes a report or notice to the model: as the result of the call
// that waits for it, or else as a message. One that must start no turn goes
// straight to the transcript, unless it would overtake the child's earlier mail.
func (d *decision) hearChild(mail *messages.Mail) {
	child, text := d.Family.Children[mail.From], messages.TextOf(mail.Content)
	item := messages.InboxItem{Source: messages.FromReport, Sender: mail.From}
	verb := "reports"
	if mail.Kind == messages.MailNotice {
		item.Source, verb = messages.FromNotice, fmt.Sprintf("%s (%s)", endings[mail.Reason], mail.Reason)
		if messages.Blank(text) {
			text = "(no message)"
		}
	}
	item.Content = say("Subagent %s (%q) %s:\n\n%s", mail.From, child.Label, verb, text)

	earlier := func(waiting messages.InboxItem) bool { return waiting.Sender == mail.From }
	switch call := d.awaiting(mail.From); {
	case call != nil && mail.Kind == messages.MailNotice && mail.Seen >= call.Mail:
		var code messages.ToolCode
		if mail.Reason != messages.EndCompleted {
			code = messages.ToolFailed
		}
		d.finish(call.ID, code, item.Content)
	case (mail.Quiet || mail.Seen < child.Stopped) && !d.Inbox.holds(earlier):
		d.claim(d.accept(messages.Steer, item))
	default:
		d.acceptOrHold(messages.Steer, item)
	}
}

// stopTree cancels this session and all below it. What agents had sent goes to
// the transcript, where the model will find it, and starts no turn.
func (d *decision) stopTree() {
	d.cancel()
	for _, id := range d.Family.childIDs() {
		d.send(messages.Mail{Kind: messages.MailStop, To: id})
	}
	shelve := func(item messages.InboxItem) {
		if !item.Source.Person() {
			d.claim(item)
		}
	}
	for _, item := range d.Inbox.items() {
		shelve(item)
	}
	for _, item := range slices.Clone(d.Inbox.Held) {
		d.emit((*messages.InboxAdded)(&item))
		shelve(item)
	}
}
