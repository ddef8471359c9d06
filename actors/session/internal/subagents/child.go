package subagents

import (
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// SystemPrompt implements [feature.Feature].
func (*Feature) SystemPrompt(s *feature.Session) string {
	if s.Settings.ParentID() == "" {
		return ""
	}
	return "You are a subagent: another agent gave you a task. When you stop, it gets the last message of each of your turns and nothing else, so make that message a complete answer."
}

// OnIdle tells the parent once this child, and all below it, have finished.
func (f *Feature) OnIdle(s *feature.Session) {
	if f.owesNotice(s.Settings) && !s.WorksElsewhere() {
		f.notifyParent(s, false)
	}
}

// BetweenSteps sends the answers ahead if the child works on and has gathered many.
func (f *Feature) BetweenSteps(s *feature.Session) {
	if s.Turn.Open && f.Unheard.full() {
		f.reportAnswers(s, false)
	}
}

// notifyParent sends the child's answers. After a stop the notice starts no turn,
// and says that the work was cut short.
func (f *Feature) notifyParent(s *feature.Session, stopped bool) {
	reason := s.Turn.Reason
	if stopped {
		reason = messages.EndAborted
	}
	f.send(s, messages.Mail{
		Kind: messages.MailNotice, To: s.Settings.ParentID(), Reason: reason, Quiet: stopped, Content: f.Unheard.content(s.Limits.MaxTextBytes),
	})
}

func (f *Feature) reportAnswers(s *feature.Session, quiet bool) {
	f.send(s, messages.Mail{
		Kind: messages.MailReport, To: s.Settings.ParentID(), Answers: true, Quiet: quiet, Content: f.Unheard.content(s.Limits.MaxTextBytes),
	})
}
