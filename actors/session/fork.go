package session

import (
	"time"

	"troupe/messages"
)

// Begin returns the first events of a session's own life, and applies them. The
// state is empty or, for a fork, the fold of another log up to the end of a turn.
// A fork has an empty inbox and a paused goal; a forked child has no goal, and no plan mode.
func (s *State) Begin(now time.Time, settings *messages.SessionCreated) []messages.Event {
	d := &decision{Machine: &Machine{State: *s}, Env: Env{Now: now}}
	d.closeInterrupted()
	for _, item := range d.Inbox.items() {
		d.emit((*messages.InboxRemoved)(&item))
	}
	d.emit(settings)
	d.applyPendingPlan()

	isChild := d.parent() != ""
	switch {
	case isChild && d.Goal.Current != nil:
		d.emit(&messages.GoalChanged{})
	case d.Goal.active():
		d.setPhase(messages.GoalPaused, "")
	}
	if isChild && d.Plan.Active {
		d.emit(&messages.PlanChanged{})
	}
	*s = d.State
	return d.out.Events
}
