package session

import (
	"time"

	"troupe/actors/session/internal/settings"
	"troupe/messages"
	"troupe/registry"
)

// Configure checks a caller's request and returns the settings of a new session.
func Configure(id string, request messages.CreateRequest, offer *registry.Offer, agents Agents) (*messages.SessionCreated, *messages.Error) {
	return settings.New(id, request, offer, agents)
}

// ForkSettings returns the settings of a fork of the session.
func (s *State) ForkSettings(id string) *messages.SessionCreated {
	fork := settings.CopyFor(id, &s.Settings)
	fork.ForkedFrom = s.ID()
	return fork
}

// Begin returns the first events of a session's own life, and applies them. The
// state is empty or, for a fork, the fold of another log up to the end of a turn.
// A fork has an empty inbox, and starts no work until it gets a message.
func (s *State) Begin(now time.Time, created *messages.SessionCreated) []messages.Event {
	d := New("", *s).newDecision(Env{Now: now})
	d.closeInterrupted()
	for _, item := range d.Inbox.Items() {
		d.Emit((*messages.InboxRemoved)(&item))
	}
	d.Emit(created)
	d.betweenSteps()
	for _, f := range d.Features.All() {
		f.OnFork(&d.session)
	}
	*s = d.State
	return d.out.Events
}
