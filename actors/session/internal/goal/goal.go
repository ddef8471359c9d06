// Package goal keeps a session working on an objective, round after round.
package goal

import (
	"errors"
	"fmt"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

const (
	roundPrompt = `Work on this goal (round %d of at most %d):

%s

When it is achieved, call update_goal with the action "complete". If you can't go on, call it with "blocked" and the reason.`
	// maxObjective is small because each round, and each view of the session, repeats it.
	maxObjective = 64 << 10
	// maxEmptyRounds is how many rounds in a row may call no tool.
	maxEmptyRounds = 3
)

// Feature is the session's goal, if it has one. Its reference images are an ordinary message.
type Feature struct {
	feature.Base
	// Current is replaced, never changed.
	Current *messages.Goal `json:",omitzero"`
	// Created and Changed are seqs of goal/changed events.
	Created uint64 `json:",omitzero"`
	Changed uint64 `json:",omitzero"`
	// PersonSpoke says that the latest turn holds a person's message.
	PersonSpoke bool
	// RoundDue says that the model has not been given the objective since a caller set, edited or resumed it.
	RoundDue bool `json:",omitzero"`
	// EmptyRounds counts the rounds that have begun since the model last used a tool,
	// or a person last gave it something new.
	EmptyRounds int `json:",omitzero"`
}

//revive:disable:exported The methods are described on feature.Feature.

func (f *Feature) Apply(event messages.Event, session *messages.SessionCreated) {
	switch data := event.Data.(type) {
	case *messages.TurnStarted:
		f.PersonSpoke = false
	case *messages.UserMessage:
		if data.Source.Person() {
			f.PersonSpoke, f.EmptyRounds = true, 0
		}
		if data.Source == messages.FromGoal {
			f.EmptyRounds++
		}
		if data.Source == messages.FromGoal || data.Sender == commandName {
			f.RoundDue = false
		}
	case *messages.ToolCalled:
		if data.Name != getToolName {
			f.EmptyRounds = 0
		}
	case *messages.GoalChanged:
		if data.ByCaller || !f.active() {
			f.RoundDue, f.EmptyRounds = data.ByCaller, 0
		}
		if !f.unfinished() {
			f.Created = event.Seq
		}
		f.Current, f.Changed = data.Goal, event.Seq
		if data.Goal != nil {
			settings.SetDefaultTitle(session, messages.FromGoal, []messages.Block{messages.Text(data.Goal.Objective)})
		}
	default:
	}
}

func (f *Feature) Describe(view *messages.Session) { view.Goal = f.Current }

// Pins keeps the reference images until the goal is complete, and for the rest of
// the turn that completes it.
func (f *Feature) Pins(s *feature.Session, entry *transcript.Entry) bool {
	needed := f.unfinished() || f.Current != nil && s.Turn.Open && f.Changed > s.Turn.Start
	return needed && entry.Source == messages.FromCommand && entry.Sender == commandName && entry.Seq > f.Created
}

// OnIdle starts the next round. While work is under way elsewhere, or is put off until
// later, the round waits for it, unless a caller has just asked for one.
func (f *Feature) OnIdle(s *feature.Session) {
	if !f.active() || !f.RoundDue && (s.WorksElsewhere() || s.Sleeps()) {
		return
	}
	goal, limit := *f.Current, s.Limits.MaxGoalRounds
	switch {
	case goal.Rounds >= limit:
		f.setPhase(s, messages.GoalBlocked, fmt.Sprintf("it reached the limit of %d rounds", limit))
		return
	case f.EmptyRounds >= maxEmptyRounds:
		f.setPhase(s, messages.GoalBlocked, fmt.Sprintf("the model used no tool in %d rounds in a row", maxEmptyRounds))
		return
	}
	goal.Rounds++
	s.Emit(&messages.GoalChanged{Goal: &goal})
	s.Inbox.Add(messages.Queue, messages.InboxItem{Source: messages.FromGoal, Content: blocks.Textf(roundPrompt, goal.Rounds, limit, goal.Objective)})
}

func (f *Feature) OnTurnEnd(s *feature.Session, failure *messages.Failure) {
	if failure != nil && f.active() {
		f.setPhase(s, messages.GoalBlocked, failure.Message)
	}
}

func (f *Feature) OnCancel(s *feature.Session, _ bool) {
	if f.active() {
		f.setPhase(s, messages.GoalPaused, "")
	}
}

// OnFork pauses a fork's goal. A forked child has none.
func (f *Feature) OnFork(s *feature.Session) {
	switch {
	case f.Current != nil && s.Settings.ParentID() != "":
		s.Emit(&messages.GoalChanged{})
	case f.active():
		f.setPhase(s, messages.GoalPaused, "")
	}
}

func (f *Feature) active() bool { return f.Current != nil && f.Current.Phase == messages.GoalActive }

func (f *Feature) unfinished() bool {
	return f.Current != nil && f.Current.Phase != messages.GoalComplete
}

func (f *Feature) setPhase(s *feature.Session, phase messages.Phase, reason string) {
	goal := *f.Current
	goal.Phase, goal.BlockedReason = phase, blocks.Shorten(reason, 2000)
	s.Emit(&messages.GoalChanged{Goal: &goal})
}

// author says who asks for a change. What a caller sets, edits or resumes is new
// work, which refills the token budget.
type author bool

const (
	byModel  author = false
	byCaller author = true
)

var errNoGoal = errors.New("there is no unfinished goal")

// changePhase is setPhase for a person or a model, who may ask when there is no goal.
func (f *Feature) changePhase(s *feature.Session, phase messages.Phase, reason string) error {
	if !f.unfinished() {
		return errNoGoal
	}
	f.setPhase(s, phase, reason)
	return nil
}

// resume changes nothing in an active goal, so that asking again and again is no new work.
func (f *Feature) resume(s *feature.Session, by author) error {
	switch {
	case !f.unfinished():
		return errNoGoal
	case f.active():
		return nil
	}
	goal := *f.Current
	goal.Phase, goal.BlockedReason = messages.GoalActive, ""
	if goal.Rounds >= s.Limits.MaxGoalRounds {
		goal.Rounds = 0
	}
	s.Emit(&messages.GoalChanged{Goal: &goal, ByCaller: by == byCaller})
	return nil
}

func (f *Feature) create(s *feature.Session, by author, objective string) error {
	if f.unfinished() {
		return errors.New("there is already an unfinished goal; edit it or clear it first")
	}
	return setObjective(s, by, messages.Goal{Phase: messages.GoalActive}, objective)
}

func (f *Feature) edit(s *feature.Session, by author, objective string) error {
	if !f.unfinished() {
		return errNoGoal
	}
	return setObjective(s, by, *f.Current, objective)
}

func setObjective(s *feature.Session, by author, goal messages.Goal, objective string) error {
	switch {
	case messages.Blank(objective):
		return errors.New("the objective is blank")
	case len(objective) > maxObjective:
		return fmt.Errorf("the objective has %d bytes, and the limit is %d; put the details in a message", len(objective), maxObjective)
	}
	goal.Objective = objective
	s.Emit(&messages.GoalChanged{Goal: &goal, ByCaller: by == byCaller})
	return nil
}

// status words the goal for a person or a model.
func (f *Feature) status() string {
	goal := f.Current
	if goal == nil {
		return "There is no goal."
	}
	text := fmt.Sprintf("Goal (%s, rounds so far: %d): %s", goal.Phase, goal.Rounds, goal.Objective)
	if goal.BlockedReason != "" {
		text += "\nBlocked because: " + goal.BlockedReason
	}
	return text
}
