package session

import (
	"cmp"
	"slices"
	"time"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// openTurn is how far the open turn has come.
type openTurn struct {
	// Steps counts the model's replies, and Retries the step/retry events since the last.
	Steps   int
	Retries int
	// Failures counts those of the attempts that were made and failed, and LastFailure is the latest.
	Failures    int                  `json:",omitzero"`
	LastFailure messages.FailureKind `json:",omitempty"`
	// FailingSince is when the step first failed or had to wait.
	FailingSince time.Time `json:",omitzero"`
	Wait         *wait     `json:",omitzero"`
	// FollowsFailure says that the turn before this one failed.
	FollowsFailure bool `json:",omitzero"`
	// Answered says that the last reply called no tool, and nothing was claimed since.
	Answered bool
	// Calls are those of the last reply that have no result yet.
	Calls []openCall `json:",omitempty"`
}

// wait is a turn's wait for its next attempt. It is replaced, never changed.
type wait struct {
	messages.RetryWait
	// Models, unless nil, are those of which one must come back. The turn then fails
	// at Until. Any other wait ends at Until.
	Models []string `json:",omitempty"`
	Until  time.Time
	// Queued is a wait for a place at the one model. It has no error and no Until.
	Queued bool `json:",omitzero"`
}

// stage says how far a call has come.
type stage uint8

const (
	undispatched stage = iota
	awaitingApproval
	approved
	// started is an outside tool that may have run.
	started
	// awaitingReply waits for the answer to its question or to its mail.
	awaitingReply
)

// openCall is a tool call without a result.
type openCall struct {
	ID        string
	Name      string
	Arguments string
	Stage     stage
	// Reruns counts how often the tool was started again after a restart.
	Reruns int `json:",omitzero"`
	// Mail is the seq of the mail that the call sent to the address To.
	Mail uint64 `json:",omitzero"`
	To   string `json:",omitempty"`
}

func callsOf(content []messages.Block) []openCall {
	var calls []openCall
	for _, block := range content {
		if blocks.IsCall(block) {
			calls = append(calls, openCall{ID: block.CallID, Name: block.Name, Arguments: block.Arguments})
		}
	}
	return calls
}

func (t *openTurn) apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.UserMessage:
		t.Answered = false
	case *messages.StepRetried:
		t.applyRetry(event.Time, data)
	case *messages.StepQueued:
		t.Wait = &wait{Models: []string{data.Model}, Queued: true}
	case *messages.StepResumed:
		t.Wait = nil
	case *messages.SessionUpdated:
		if data.Model != nil {
			t.Wait, t.Failures, t.FailingSince = nil, 0, time.Time{}
		}
	case *messages.AssistantMessage:
		calls := callsOf(data.Content)
		*t = openTurn{Steps: data.Step, Calls: calls, Answered: len(calls) == 0}
	case *messages.ToolCalled:
		t.call(data.CallID).Stage = started
	case *messages.ToolRetried:
		t.call(data.CallID).Reruns++
	case *messages.ToolResult:
		i := t.index(data.CallID)
		t.Calls = slices.Delete(t.Calls, i, i+1)
	case *messages.QuestionAsked:
		t.call(data.CallID).Stage = awaitingReply
		if data.Kind == messages.AskApproval {
			t.call(data.CallID).Stage = awaitingApproval
		}
	case *messages.MailSent:
		if data.CallID != "" {
			call := t.call(data.CallID)
			call.Stage, call.Mail, call.To = awaitingReply, data.Seq, data.To
		}
	default:
	}
}

func (t *openTurn) applyRetry(at time.Time, retry *messages.StepRetried) {
	t.Retries, t.Wait = retry.Attempt, nil
	if retry.Error.Kind == messages.FailureRestart {
		return
	}
	t.FailingSince = cmp.Or(t.FailingSince, at)
	if retry.WaitsFor == nil {
		t.Failures, t.LastFailure = t.Failures+1, retry.Error.Kind
	}
	if retry.WaitsFor != nil || retry.DelayMS > 0 {
		next := at.Add(time.Duration(retry.DelayMS) * time.Millisecond)
		t.Wait = &wait{RetryWait: messages.RetryWait{Error: retry.Error, NextAt: next}, Models: retry.WaitsFor, Until: cmp.Or(retry.GiveUpAt, next)}
	}
}

func (t *openTurn) index(callID string) int {
	return slices.IndexFunc(t.Calls, func(call openCall) bool { return call.ID == callID })
}

// call returns an open call. The pointer is good until the next event.
func (t *openTurn) call(id string) *openCall { return &t.Calls[t.index(id)] }

// onlyWaits reports whether the turn waits for its model, or can't go on without a person or
// another session: a call waits for one, and no tool runs. Calls that have not started are behind that one.
func (t *openTurn) onlyWaits() bool {
	return t.Wait != nil || t.hasCallAt(awaitingApproval, awaitingReply) && !t.hasCallAt(started)
}

func (t *openTurn) hasCallAt(stages ...stage) bool {
	return slices.ContainsFunc(t.Calls, func(call openCall) bool { return slices.Contains(stages, call.Stage) })
}
