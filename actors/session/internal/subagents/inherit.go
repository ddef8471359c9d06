package subagents

import (
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// OnUpdate tells the children of a change that they inherit. allowedTools travel in
// the mail, which always arrives. For a model or a mode the mail only has a working
// child look at its ancestors, so late mail can't bring an old value back.
func (f *Feature) OnUpdate(s *feature.Session, change messages.Payload) {
	update, isSettings := change.(*messages.SessionUpdated)
	switch {
	case isSettings && update.AllowedTools != nil:
		f.tellChildren(s, &messages.SessionUpdated{AllowedTools: update.AllowedTools})
		if update.Model != nil {
			f.tellChildren(s, nil)
		}
	case !isSettings, update.Model != nil && !s.Settings.FollowsParent:
		f.tellChildren(s, nil)
	}
}

func (f *Feature) tellChildren(s *feature.Session, update *messages.SessionUpdated) {
	for _, id := range f.ChildIDs() {
		f.send(s, messages.Mail{Kind: messages.MailInherit, To: id, Inherit: update})
	}
}

// receiveInherit passes the news on even if nothing changed here, because a
// descendant may have looked at the ancestors at another time than this session.
func (f *Feature) receiveInherit(s *feature.Session, mail *messages.Mail) {
	if mail.Skippable() {
		f.tellChildren(s, nil)
	} else {
		s.Update(&messages.SessionUpdated{AllowedTools: mail.Inherit.AllowedTools})
	}
}

// OnAncestors gives a child that follows its parent the model of the nearest
// ancestor that chose its own. Those in between may be at rest, and out of date.
func (*Feature) OnAncestors(s *feature.Session, ancestors []messages.Session) {
	if !s.Settings.FollowsParent {
		return
	}
	for _, ancestor := range slices.Backward(ancestors) {
		if ancestor.FollowsParent != nil && *ancestor.FollowsParent {
			continue
		}
		if ancestor.Model != s.Settings.Model {
			s.Update(&messages.SessionUpdated{Model: &ancestor.Model})
		}
		return
	}
}
