package subagents

import (
	"cmp"
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// send tells the receiver, with the mail, how much of its own mail has arrived here.
func (f *Feature) send(s *feature.Session, mail messages.Mail) uint64 {
	mail.Seen = f.Received[mail.To].Seq
	return s.Send(mail)
}

// receive applies mail once. A repeat gets the first answer, and a stranger's
// mail leaves no trace.
func (f *Feature) receive(s *feature.Session, mail *messages.Mail) *messages.Error {
	if !f.maySend(s, mail) {
		return messages.Errorf(messages.SubagentNotFound, "%s is not one of your subagents", s.Settings.SessionID)
	}
	if last := f.Received[mail.From]; mail.Seq <= last.Seq {
		return last.Refusal
	}
	refusal := s.CheckImages(mail.Content)
	s.Emit(&messages.MailReceived{
		Kind: mail.Kind, From: mail.From, Seq: mail.Seq, Seen: mail.Seen, Refusal: refusal, Await: mail.Await, Working: mail.Working, Usage: mail.Usage,
	})
	if refusal != nil {
		return refusal
	}
	switch mail.Kind {
	case messages.MailStart, messages.MailMessage:
		s.Inbox.AddOrHold(mail.Mode, messages.InboxItem{
			RPCID: mail.RPCID, Source: cmp.Or(mail.Source, messages.FromParent), Sender: mail.From, Content: mail.Content, OutputSchema: mail.OutputSchema,
		})
	case messages.MailInterrupt, messages.MailStop:
		s.Cancel(mail.Kind == messages.MailStop)
	case messages.MailInherit:
		f.receiveInherit(s, mail)
	case messages.MailReport, messages.MailNotice:
		f.receiveFromChild(s, mail)
	case messages.MailStatus:
		// The event says it all.
	case messages.MailDelete:
		// The runner deletes a session without waking it.
	}
	return nil
}

// maySend reports whether the sender is related to this session as its mail requires.
func (f *Feature) maySend(s *feature.Session, mail *messages.Mail) bool {
	switch mail.Kind {
	case messages.MailReport, messages.MailNotice, messages.MailStatus:
		_, isChild := f.Children[mail.From]
		return isChild
	case messages.MailInterrupt:
		return slices.Contains(s.Settings.Ancestors, mail.From)
	default:
		return mail.From == s.Settings.ParentID()
	}
}
