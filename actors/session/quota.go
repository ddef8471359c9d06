package session

import (
	"slices"

	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// Quota is the tenant's limits, which all its sessions share. Its methods don't block.
type Quota interface {
	// TakeTurn counts the session as running, or refuses if too many are.
	TakeTurn() *messages.Error
	// CheckStorage refuses if the tenant holds all the bytes that it may.
	CheckStorage() *messages.Error
}

// admitTurn comes before a caller's request sets an idle session to work. Messages that
// were accepted, and turns that agents start, don't ask.
func (d *decision) admitTurn() *messages.Error {
	if d.Quota == nil || d.Status() != messages.Idle {
		return nil
	}
	return d.Quota.TakeTurn()
}

// checkStorage stops agents whose tenant is out of storage. A person's message that was
// accepted still reaches the model.
func (d *decision) checkStorage() *messages.Failure {
	if d.Quota == nil || slices.ContainsFunc(d.Transcript.Unseen(), func(entry transcript.Entry) bool { return entry.Source.Person() }) {
		return nil
	}
	if refusal := d.Quota.CheckStorage(); refusal != nil {
		return &messages.Failure{Kind: messages.FailureBudget, Message: refusal.Message}
	}
	return nil
}

// admitMessage checks a message before it admits its turn, so that one it refuses uses no quota.
func (d *decision) admitMessage(content []messages.Block) *messages.Error {
	if refusal := d.session.CheckMessage(content); refusal != nil {
		return refusal
	}
	return d.admitTurn()
}
