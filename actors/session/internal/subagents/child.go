package subagents

import (
	"cmp"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

const childPrompt = "You are a subagent: another agent gave you a task. When you stop, it gets the last message of each of your turns and nothing else, so make that message a complete answer."

// SystemPrompt implements [feature.Feature].
func (f *Feature) SystemPrompt(s *feature.Session) string {
	if s.Settings.ParentID() == "" || !f.BeganAsChild {
		return ""
	}
	return childPrompt
}

// Instruction tells a forked child what it is, since it keeps the system prompt of its history.
func (f *Feature) Instruction(settings *messages.SessionCreated) feature.Instruction {
	if settings.ParentID() == "" || f.BeganAsChild {
		return feature.Instruction{}
	}
	return feature.Instruction{Text: childPrompt + " You began with a copy of that agent's conversation.", Ended: "You are no longer a subagent."}
}

// OnIdle passes on the news that one below this child has been set to work.
func (f *Feature) OnIdle(s *feature.Session) { f.announceWork(s) }

// OnRest tells the parent once this child, and all below it, have finished.
func (f *Feature) OnRest(s *feature.Session) {
	switch {
	case f.owesNotice(s.Settings):
		f.notifyParent(s, false)
	case f.Engaged:
		f.sendStatus(s, messages.Mail{Kind: messages.MailStatus})
	}
}

// announceWork tells the parent of work that it did not ask for, so that its run waits for that too.
func (f *Feature) announceWork(s *feature.Session) {
	if !f.Engaged && s.Settings.ParentID() != "" && (s.Turn.Open || s.WorksElsewhere()) {
		f.sendStatus(s, messages.Mail{Kind: messages.MailStatus})
	}
}

// sendStatus sends a notice or a status, with the state of this child's tree.
func (f *Feature) sendStatus(s *feature.Session, mail messages.Mail) {
	mail.To, mail.Working, mail.Usage = s.Settings.ParentID(), s.Turn.Open || s.WorksElsewhere(), f.Unreported
	f.send(s, mail)
}

// BetweenSteps sends the answers ahead if the child works on and has gathered many.
func (f *Feature) BetweenSteps(s *feature.Session) {
	f.announceWork(s)
	if s.Turn.Open && f.Unheard.full() {
		f.reportAnswers(s, false)
	}
}

// notifyParent sends the child's answers. After a stop the notice starts no turn,
// and says that the work was cut short.
func (f *Feature) notifyParent(s *feature.Session, stopped bool) {
	reason := cmp.Or(f.Unheard.Reason, s.Turn.Reason)
	if stopped {
		reason = messages.EndAborted
	}
	f.sendStatus(s, messages.Mail{Kind: messages.MailNotice, Reason: reason, Quiet: stopped, Content: f.Unheard.content(s.Limits.MaxTextBytes)})
}

func (f *Feature) reportAnswers(s *feature.Session, quiet bool) {
	f.send(s, messages.Mail{
		Kind: messages.MailReport, To: s.Settings.ParentID(), Answers: true, Quiet: quiet, Content: f.Unheard.content(s.Limits.MaxTextBytes),
	})
}
