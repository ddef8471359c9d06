package session

import (
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// progress takes the session one move on, and reports whether there may be another.
func (d *decision) progress() bool {
	d.session.Inbox.ReleaseHeld()
	for _, f := range d.Features.All() {
		if isPast(d, f.WakeAt()) {
			f.OnDue(&d.session)
		}
	}
	switch turn := d.Turn; {
	case turn == nil:
		return d.Compaction == nil && d.leaveIdle()
	case len(turn.Calls) > 0:
		expireQuestions(d)
		d.tools.advance(d)
		return len(turn.Calls) == 0
	case d.step != nil && d.step.job != 0:
		return false
	case turn.Wait != nil:
		return d.endWaitIfDue()
	case turn.Answered && len(d.Inbox.Steers) == 0:
		d.completeTurn()
	case turn.Steps >= settings.MaxSteps(&d.Settings, d.Limits.MaxSteps):
		d.endTurn(messages.EndMaxSteps, nil)
	case d.Compaction != nil || d.Draining:
		return false
	case d.step == nil || d.step.own != d.Settings.Model:
		d.beginStep(false)
	default:
		d.step.advance(d)
	}
	return true
}

// leaveIdle starts a turn if there is work. It runs in the same decision as the end
// of a turn, so no message can arrive between the last look at the inbox and going
// idle. Messages that wait run before any that a feature would add.
func (d *decision) leaveIdle() bool {
	for _, f := range d.Features.All() {
		if d.Inbox.Len() == 0 {
			f.OnIdle(&d.session)
		}
	}
	if d.Inbox.Len() == 0 {
		d.endRun()
	}
	if d.Inbox.Len() == 0 {
		return false
	}
	d.beforeTurn()
	d.startTurn(false)
	d.beginStep(true)
	return true
}

func (d *decision) beforeTurn() {
	for _, f := range d.Features.All() {
		f.BeforeTurn(&d.session)
	}
}

func (d *decision) betweenSteps() {
	for _, f := range d.Features.All() {
		f.BetweenSteps(&d.session)
	}
}

// completeTurn ends a turn whose model has answered, unless a feature gives the model more to do.
func (d *decision) completeTurn() {
	end := &messages.TurnEnded{Turn: d.Last.Number, Run: d.Run.number(), Reason: messages.EndCompleted}
	for _, f := range d.Features.All() {
		f.BeforeTurnEnd(&d.session, d.Run.Text, end)
		if !d.Turn.Answered && end.Error == nil {
			return
		}
	}
	d.closeTurn(end)
}

// endTurn ends the turn, and gives each call that is still open its result.
func (d *decision) endTurn(reason messages.TurnEndReason, failure *messages.Failure) {
	d.closeTurn(&messages.TurnEnded{Turn: d.Last.Number, Run: d.Run.number(), Reason: reason, Error: failure})
}

func (d *decision) closeTurn(end *messages.TurnEnded) {
	d.step = nil
	d.tools.abort(d)
	d.Emit(end)
	d.betweenSteps()
	for _, f := range d.Features.All() {
		f.OnTurnEnd(&d.session, end.Error)
	}
}

func (d *decision) failTurn(failure *messages.Failure) {
	if failure.Kind == messages.FailureBudget {
		d.endTurn(messages.EndBudget, failure)
	} else {
		d.endTurn(messages.EndError, failure)
	}
}

var restarted = &messages.Failure{Kind: messages.FailureRestart, Message: "the session was restarted"}

// resumeTurn deals with a model call that was under way when the last machine stopped. The
// retry event also keeps a session from calling its model while it can't commit.
func (d *decision) resumeTurn() {
	if d.Turn != nil && d.Turn.Wait == nil && len(d.Turn.Calls) == 0 && !d.Turn.Answered {
		d.logRetry(restarted)
	}
}

// closeInterrupted closes the compaction and the commands that no machine is running.
func (d *decision) closeInterrupted() {
	if d.Compaction != nil {
		d.Emit(&messages.CompactionEnded{Error: restarted})
	}
	for len(d.Commands) > 0 {
		d.Emit(interruptedCommand(d.Commands[0]))
	}
}

// Cancel ends the turn at once, and keeps the text streamed so far.
func (d *decision) Cancel(descendants bool) {
	if d.compaction != nil {
		d.compaction.abort(d, "the compaction was cancelled")
	}
	if d.step != nil {
		d.step.interrupt(d)
	}
	if d.Turn != nil {
		d.endTurn(messages.EndAborted, nil)
	}
	for _, f := range d.Features.All() {
		f.OnCancel(&d.session, descendants)
	}
}
