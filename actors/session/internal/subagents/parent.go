package subagents

import (
	"cmp"
	"fmt"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// Handle implements [feature.Feature].
func (f *Feature) Handle(s *feature.Session, request messages.Request) *messages.Reply {
	switch request := request.(type) {
	case *messages.Reserve:
		if request.For == messages.ForChild {
			return &messages.Reply{Refusal: checkChild(s, request.Name, !request.OnlyFiles)}
		}
	case *messages.StartChild:
		return f.startForCaller(s, request)
	case *messages.DeleteChild:
		return &messages.Reply{Value: f.delete(s, request.ChildID)}
	case *messages.Mail:
		return &messages.Reply{Refusal: f.receive(s, request)}
	}
	return nil
}

// checkChild refuses a child that could not start. An empty model is the parent's.
// The tree's size is checked where it is known, when the mail arrives.
func checkChild(s *feature.Session, model string, withImages bool) *messages.Error {
	if len(s.Settings.Ancestors) >= s.Limits.MaxDepth {
		return messages.Errorf(messages.SubagentLimit, "subagents go at most %d levels deep, so this one can start none", s.Limits.MaxDepth)
	}
	if model == "" {
		return nil
	}
	if _, refusal := s.Offer.Model(model); refusal != nil || !withImages {
		return refusal
	}
	return settings.CheckTakesImages(&messages.SessionCreated{Model: model, Ancestors: []string{s.Settings.SessionID}}, s.Offer)
}

// start sends mail, which holds the child's first message, and returns the child's settings.
func (f *Feature) start(s *feature.Session, label, model string, mail messages.Mail) (*messages.SessionCreated, *messages.Error) {
	if refusal := cmp.Or(s.Inbox.CheckContent(mail.Content), checkChild(s, model, blocks.HasImages(mail.Content))); refusal != nil {
		return nil, refusal
	}
	mail.Kind, mail.To = messages.MailStart, messages.ChildID(s.Settings.SessionID, s.NextSeq())
	mail.Child = &messages.SessionCreated{
		SessionID:     mail.To,
		Ancestors:     append(slices.Clone(s.Settings.Ancestors), s.Settings.SessionID),
		Title:         cmp.Or(blocks.Headline(label), blocks.Headline(messages.TextOf(mail.Content))),
		Model:         cmp.Or(model, s.Settings.Model),
		FollowsParent: model == "",
		AllowedTools:  s.Settings.AllowedTools,
	}
	f.send(s, mail)
	return mail.Child, nil
}

// OnPost gives a new child its parent's system prompt and tools. They can be large,
// and one commit can start a thousand children, so the log leaves them out.
func (*Feature) OnPost(s *feature.Session, mail *messages.Mail) {
	if mail.Kind == messages.MailStart {
		mail.Child = new(*mail.Child)
		mail.Child.System, mail.Child.Tools = s.Settings.System, s.Settings.Tools
	}
}

func (f *Feature) startForCaller(s *feature.Session, request *messages.StartChild) *messages.Reply {
	seq := s.NextSeq()
	child, refusal := f.start(s, request.Label, request.Model, messages.Mail{Source: messages.FromUser, RPCID: request.RPCID, Content: request.Content})
	if refusal != nil {
		return &messages.Reply{Refusal: refusal}
	}
	view := settings.View(child)
	view.Status, view.Seq, view.CreatedAt, view.UpdatedAt = messages.Running, 1, s.Inbox.Now, s.Inbox.Now
	return &messages.Reply{Value: messages.Posted{Seq: seq, Child: view}}
}

// awaitingCall returns the id of the call that waits for a child's answer, or "".
func (f *Feature) awaitingCall(s *feature.Session, id string) string {
	if child := f.Children[id]; child.Awaited {
		return s.WaitingCall(child.Started)
	}
	return ""
}

var endings = map[messages.TurnEndReason]string{
	messages.EndCompleted: "finished",
	messages.EndMaxTokens: "stopped at its limit on output",
	messages.EndMaxSteps:  "stopped at its limit on steps",
	messages.EndBudget:    "stopped because the token budget is spent",
	messages.EndAborted:   "was cancelled",
	messages.EndError:     "failed",
}

// receiveFromChild passes a report or notice to the model: as the result of the call
// that waits for it, or else as a message. One that must start no turn goes
// straight to the transcript, unless it would overtake the child's earlier mail.
func (f *Feature) receiveFromChild(s *feature.Session, mail *messages.Mail) {
	child, text := f.Children[mail.From], messages.TextOf(mail.Content)
	item := messages.InboxItem{Source: messages.FromReport, Sender: mail.From}
	verb := "reports"
	if mail.Kind == messages.MailNotice {
		item.Source, verb = messages.FromNotice, fmt.Sprintf("%s (%s)", endings[mail.Reason], mail.Reason)
		if messages.Blank(text) {
			text = "(no message)"
		}
	}
	item.Content = blocks.Textf("Subagent %s (%q) %s:\n\n%s", mail.From, child.Label, verb, text)

	earlier := func(waiting messages.InboxItem) bool { return waiting.Sender == mail.From }
	switch callID := f.awaitingCall(s, mail.From); {
	case callID != "" && mail.Kind == messages.MailNotice && mail.Seen >= child.Started:
		var code messages.ToolCode
		if mail.Reason != messages.EndCompleted {
			code = messages.ToolFailed
		}
		s.Finish(callID, code, item.Content)
	case (mail.Quiet || mail.Seen < child.Stopped) && !s.Inbox.Holds(earlier):
		s.Inbox.Claim(s.Inbox.Add(messages.Steer, item))
	default:
		s.Inbox.AddOrHold(messages.Steer, item)
	}
}
