package timers

import (
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// WakeAt implements [feature.Feature].
func (f *Feature) WakeAt() (first time.Time) {
	for i := range f.Timers {
		first = feature.Earliest(first, f.Timers[i].NextAt)
	}
	return first
}

// OnDue fires the timers whose time has come, earliest first.
func (f *Feature) OnDue(s *feature.Session) {
	due := slices.DeleteFunc(slices.Clone(f.Timers), func(timer Timer) bool { return timer.NextAt.After(s.Now) })
	slices.SortStableFunc(due, func(a, b Timer) int { return a.NextAt.Compare(b.NextAt) })
	for i := range due {
		due[i].fire(s)
	}
}

// fire counts the next firing from the present, so all those that were missed become this one.
func (t *Timer) fire(s *feature.Session) {
	fired := &messages.TimerFired{TimerID: t.TimerID, DueAt: t.NextAt}
	if t.Cron != "" {
		// The schedule was checked when it was set. If its zone has since ceased to exist, the timer ends here.
		if times, err := parseSchedule(t.Cron, t.Timezone); err == nil {
			fired.NextAt = times.next(s.Now)
		}
	}
	switch {
	case t.Launching || s.Inbox.Holds(func(item messages.InboxItem) bool { return item.MessageID == t.LastMessageID }):
		fired.Skipped = true
	case t.Cron != "" && s.Offer.Term().Err() != nil:
		// Each firing would leave a removed tenant one more failed turn or session, for ever.
		fired.Skipped = true
	case t.Fresh:
		fired.SessionID = messages.ChildID(s.Settings.SessionID, s.NextSeq())
		s.Send(messages.Mail{Kind: messages.MailLaunch, To: fired.SessionID, Content: t.Content})
	default:
		fired.MessageID = s.Inbox.Log.NextID(messages.MessageItem)
		s.Inbox.AddOrHold(messages.Queue, t.message(s))
	}
	s.Emit(fired)
}

// message gives a caller's content as it is. The model's note comes from the session
// itself, so that it does not count as new work.
func (t *Timer) message(s *feature.Session) messages.InboxItem {
	if !t.ByModel {
		return messages.InboxItem{Source: messages.FromTimer, Content: t.Content}
	}
	return messages.InboxItem{
		Source: messages.FromTimer, Sender: s.Settings.SessionID,
		Content: blocks.Textf("Your timer %s has fired. The time is %s. Your note:\n\n%s", t.TimerID, format(s.Now), messages.TextOf(t.Content)),
	}
}

// OnPost gives the session that a fresh timer starts this session's present settings.
func (*Feature) OnPost(s *feature.Session, mail *messages.Mail) {
	if mail.Kind == messages.MailLaunch {
		mail.Child = settings.CopyFor(mail.To, s.Settings)
	}
}

// receiveLaunch takes the first message of a session that a fresh timer has started. No
// other launch has this session's address, so a second is a repeat.
func (f *Feature) receiveLaunch(s *feature.Session, mail *messages.Mail) {
	if !f.Launched {
		s.Emit(&messages.MailReceived{Kind: mail.Kind, From: mail.From, Seq: mail.Seq})
		s.Inbox.AddOrHold(messages.Queue, messages.InboxItem{Source: messages.FromTimer, Content: mail.Content})
	}
}
