package subagents

import (
	"fmt"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// Handle implements [feature.Feature].
func (f *Feature) Handle(s *feature.Session, request messages.Request) *messages.Reply {
	switch request := request.(type) {
	case *messages.Reserve:
		if request.For == messages.ForChild {
			_, refusal := choose(s, request.Agent, request.Name, !request.OnlyFiles)
			return &messages.Reply{Refusal: refusal}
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
