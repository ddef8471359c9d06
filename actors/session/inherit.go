package session

import "troupe/messages"

// NeedsAncestors reports whether [Machine.Inherit] must come before a request. A child
// at rest is not told when its ancestors change, so it looks before it gets work.
// A working child is told by mail to look again.
func (m *Machine) NeedsAncestors(request messages.Request) bool {
	if m.Settings.ParentID() == "" {
		return false
	}
	switch request := request.(type) {
	case *messages.Inspect, *messages.Withdraw, *messages.NextDelivery:
		return false
	case *messages.Mail:
		if request.Kind == messages.MailInherit {
			return true
		}
	}
	return m.Status() == messages.Idle
}

// Inherit shows a child the summaries of its ancestors, from the root down.
func (m *Machine) Inherit(env Env, ancestors []messages.Session) Outcome {
	d := m.newDecision(env)
	for _, f := range d.Features.All() {
		f.OnAncestors(&d.session, ancestors)
	}
	return d.conclude()
}
