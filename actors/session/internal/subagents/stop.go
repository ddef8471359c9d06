package subagents

import (
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// delete removes a child. If the model expects the child's answer, it is told at once that none will come.
func (f *Feature) delete(s *feature.Session, id string) messages.Posted {
	child, callID := f.Children[id], f.awaitingCall(s, id)
	posted := messages.Posted{Seq: f.send(s, messages.Mail{Kind: messages.MailDelete, To: id})}
	switch {
	case callID != "":
		s.Finish(callID, messages.ToolFailed, blocks.Textf("The subagent %s was deleted before it answered.", id))
	case child.running():
		s.Inbox.AddOrHold(messages.Steer, messages.InboxItem{
			Source: messages.FromNotice, Sender: id, Content: blocks.Textf("Subagent %s (%q) was deleted before it answered.", id, child.Label),
		})
	}
	return posted
}

// OnCancel stops the whole tree below the session, if the cancel asks for that. The
// model learns of it at its next turn. Every child is sent the stop, because a person
// may have set a finished one to work.
func (f *Feature) OnCancel(s *feature.Session, descendants bool) {
	if !descendants {
		return
	}
	running, _ := f.partition()
	for _, id := range f.ChildIDs() {
		f.send(s, messages.Mail{Kind: messages.MailStop, To: id, Await: true})
	}
	claimAgentsMail(s)
	if len(running) > 0 {
		s.Note("The user stopped these subagents, so don't wait for them. send_message continues one.\n" + f.list(running, "stopped"))
	}
	switch {
	case s.Settings.ParentID() == "":
	case f.NoticeDue && s.Inbox.Len() == 0:
		// The parent is not part of the stopped tree, and may be waiting for this child.
		f.notifyParent(s, true)
	case !f.NoticeDue && len(f.Unheard.Answers) > 0:
		// The parent's own stop is followed by no notice that could bring them.
		f.reportAnswers(s, true)
	}
}

// claimAgentsMail moves what agents had sent to the transcript, where the model
// will find it and where it starts no turn.
func claimAgentsMail(s *feature.Session) {
	for _, item := range s.Inbox.Items() {
		if !item.Source.Person() {
			s.Inbox.Claim(item)
		}
	}
	for _, item := range slices.Clone(s.Inbox.Held) {
		s.Emit((*messages.InboxAdded)(&item))
		if !item.Source.Person() {
			s.Inbox.Claim(item)
		}
	}
}
