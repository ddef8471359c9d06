package session

import (
	"slices"

	"troupe/messages"
)

// Turn is the turn that is open.
type Turn struct {
	// Steps counts the model's replies, Retries the attempts since the last that failed.
	Steps   int
	Retries int
	// Answered says that the last reply called no tool, and nothing was claimed since.
	Answered bool
	// Person says that the turn holds a person's message.
	Person bool
	// Calls are those of the last reply that have no result yet.
	Calls []Call `json:",omitempty"`
}

// LastTurn is the latest turn, open or not.
type LastTurn struct {
	Number int
	// Start is the seq of its turn/start event. End is that of the last turn/end.
	Start  uint64
	End    uint64
	Reason messages.TurnEndReason
	// Text is the last that the model wrote in it, and Error why it failed.
	Text  string
	Error string
}

// parked reports whether the turn only waits for answers and children.
func (t *Turn) parked() bool {
	return len(t.Calls) > 0 && !slices.ContainsFunc(t.Calls, func(call Call) bool {
		return call.Stage != asking && call.Stage != parked
	})
}

func (s *State) applyToTurn(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.TurnStarted:
		s.Turn, s.Last = &Turn{}, LastTurn{Number: data.Turn, Start: event.Seq, End: s.Last.End}
	case *messages.TurnEnded:
		s.Turn, s.Last.End, s.Last.Reason = nil, event.Seq, data.Reason
		if data.Error != nil {
			s.Last.Error = data.Error.Message
		}
	case *messages.UserMessage:
		if s.Turn != nil {
			s.Turn.Answered, s.Turn.Person = false, s.Turn.Person || data.Source.Person()
		}
	case *messages.StepRetried:
		s.Turn.Retries = data.Attempt
	case *messages.AssistantMessage:
		s.Turn.Steps, s.Turn.Retries, s.Turn.Calls = data.Step, 0, callsOf(data.Content)
		s.Turn.Answered = len(s.Turn.Calls) == 0
		if text := messages.TextOf(data.Content); !messages.Blank(text) {
			s.Last.Text = text
		}
	default:
		s.applyToCalls(event)
	}
}

// advance does everything that the session can do without a further input.
func (d *decision) advance() {
	for d.progress() {
	}
}

// progress takes the session one move on, and reports whether there may be another.
func (d *decision) progress() bool {
	d.releaseHeld()
	switch turn := d.Turn; {
	case turn == nil:
		return d.Compaction == nil && d.leaveIdle()
	case len(turn.Calls) > 0:
		d.fillSlots()
		return len(turn.Calls) == 0
	case d.step != nil && d.step.job != 0:
		return false
	case turn.Answered && len(d.Inbox.Steers) == 0:
		d.closeTurn(messages.EndCompleted, nil)
	case turn.Steps >= d.Limits.MaxSteps:
		d.closeTurn(messages.EndMaxSteps, nil)
	case d.Compaction != nil || d.Draining:
		return false
	case d.step == nil:
		d.claimSteers()
		d.beginStep()
	default:
		d.callModel()
	}
	return true
}

// leaveIdle runs in the same decision as the end of a turn, so no message can
// arrive between the last look at the inbox and going idle. People go first.
func (d *decision) leaveIdle() bool {
	if d.Inbox.Len() > 0 {
		d.openTurn()
		return true
	}
	if d.Goal.active() {
		d.nextRound()
		return true
	}
	if d.Family.Owes && d.parent() != "" && !d.Family.anyRunning() {
		d.notifyParent(false)
	}
	return false
}

func (d *decision) openTurn() {
	d.emit(&messages.TurnStarted{Turn: d.Last.Number + 1})
	d.claimSteers()
	if len(d.Inbox.FollowUps) > 0 {
		d.claim(d.Inbox.FollowUps[0])
	}
	if !d.Draining {
		d.beginStep()
	}
}

// closeTurn ends the turn, and gives each call that is still open its result.
func (d *decision) closeTurn(reason messages.TurnEndReason, failure *messages.Failure) {
	d.step = nil
	d.abortCalls()
	d.emit(&messages.TurnEnded{Turn: d.Last.Number, Reason: reason, Error: failure})
	d.applyPendingPlan()
	if failure != nil {
		d.blockGoal(failure.Message)
	}
}

func (d *decision) failTurn(failure *messages.Failure) {
	if failure.Kind == messages.FailureBudget {
		d.closeTurn(messages.EndBudget, failure)
	} else {
		d.closeTurn(messages.EndError, failure)
	}
}

// resumeTurn deals with what was under way when the last machine stopped. The
// retry event also keeps a session from calling its model while it can't commit.
func (d *decision) resumeTurn() {
	switch {
	case d.Turn == nil:
	case len(d.Turn.Calls) > 0:
		d.dispatchCalls()
	case !d.Turn.Answered:
		d.noteRetry(&messages.Failure{Kind: messages.FailureRestart, Message: "the session was restarted"}, 0)
	}
}

func (d *decision) cancelByCaller(request *messages.Cancel) messages.Cancelled {
	cancelled := messages.Cancelled{Removed: []messages.InboxItem{}}
	if request.ClearInbox {
		d.sweep(func(item messages.InboxItem) {
			d.emit((*messages.InboxRemoved)(&item))
			cancelled.Removed = append(cancelled.Removed, item)
		})
	}
	if !request.Descendants {
		d.cancel()
		return cancelled
	}
	d.stopTree()
	if d.Family.Owes && d.parent() != "" && d.Inbox.Len() == 0 {
		// The parent is not part of the stopped tree, and may be waiting for this child.
		d.notifyParent(true)
	}
	return cancelled
}

// cancel ends the turn at once, and keeps the text streamed so far.
func (d *decision) cancel() {
	d.abortCompaction("the compaction was cancelled")
	if d.Turn != nil {
		d.interruptStep()
		d.closeTurn(messages.EndAborted, nil)
	}
	if d.Goal.active() {
		d.setPhase(messages.GoalPaused, "")
	}
}
