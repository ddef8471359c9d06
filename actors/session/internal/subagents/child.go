package subagents

import (
	"fmt"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// SystemPrompt implements [feature.Feature].
func (*Feature) SystemPrompt(s *feature.Session) string {
	if s.Settings.ParentID() == "" {
		return ""
	}
	return "You are a subagent: another agent gave you a task. When you stop, it gets your last message and nothing else, so make that message a complete answer."
}

// OnIdle tells the parent once this child, and all below it, have finished.
func (f *Feature) OnIdle(s *feature.Session) {
	if f.NoticeDue && s.Settings.ParentID() != "" && !f.Working() {
		f.notifyParent(s, false)
	}
}

// notifyParent sends the child's answer. After a stop the notice starts no turn,
// and says that the work was cut short.
func (f *Feature) notifyParent(s *feature.Session, stopped bool) {
	text, reason := s.Turn.Text, s.Turn.Reason
	if stopped {
		reason = messages.EndAborted
	}
	if s.Turn.Error != "" {
		text = strings.TrimSpace(fmt.Sprintf("Error: %s\n\n%s", s.Turn.Error, text))
	}
	f.send(s, messages.Mail{
		Kind: messages.MailNotice, To: s.Settings.ParentID(), Reason: reason, Quiet: stopped,
		Content: blocks.Textf("%s", blocks.Shorten(text, s.Limits.MaxTextBytes)),
	})
}

// inherit takes over a change to the parent's settings.
func inherit(s *feature.Session, update messages.SessionUpdated) {
	if !s.Settings.FollowsParent {
		update.Model = nil
	}
	if update.Model != nil || update.AllowedTools != nil {
		s.Update(&update)
	}
}
