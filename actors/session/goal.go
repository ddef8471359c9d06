package session

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"troupe/messages"
)

const (
	referenceText = "Reference images for the goal objective."
	roundPrompt   = `Work on this goal (round %d of at most %d):

%s

When it is achieved, call update_goal with the action "complete". If you can't go on, call it with "blocked" and the reason.`
	// maxObjective is small because each round, and each view of the session, repeats it.
	maxObjective = 64 << 10
)

// Goal is the session's goal, if it has one. It holds no attachment state: its
// reference images are an ordinary message.
type Goal struct {
	// Current is replaced, never changed.
	Current *messages.Goal `json:",omitzero"`
	// Created and Changed are seqs of goal/changed events.
	Created uint64
	Changed uint64
}

func (g *Goal) active() bool { return g.Current != nil && g.Current.Phase == messages.GoalActive }

func (g *Goal) unfinished() bool { return g.Current != nil && g.Current.Phase != messages.GoalComplete }

func (s *State) applyGoal(goal *messages.Goal) {
	if !s.Goal.unfinished() {
		s.Goal.Created = s.Seq
	}
	s.Goal.Current, s.Goal.Changed = goal, s.Seq
	if goal != nil {
		s.entitle([]messages.Block{messages.Text(goal.Objective)})
	}
}

// isGoalReference reports whether the goal still needs the images of entry: until
// it is complete, and for the rest of the turn that completes it.
func (s *State) isGoalReference(entry *Entry) bool {
	needed := s.Goal.unfinished() || s.Goal.Current != nil && s.Turn != nil && s.Goal.Changed > s.Last.Start
	return needed && entry.Source == messages.FromCommand && entry.Sender == "goal" && entry.Seq > s.Goal.Created
}

func (d *decision) nextRound() {
	goal := *d.Goal.Current
	if goal.Rounds >= d.Limits.MaxGoalRounds {
		d.blockGoal(fmt.Sprintf("it reached the limit of %d rounds", d.Limits.MaxGoalRounds))
		return
	}
	goal.Rounds++
	d.emit(&messages.GoalChanged{Goal: &goal})
	d.accept(messages.Queue, messages.InboxItem{
		Source: messages.FromGoal, Content: say(roundPrompt, goal.Rounds, d.Limits.MaxGoalRounds, goal.Objective),
	})
}

func (d *decision) setPhase(phase messages.Phase, reason string) {
	goal := *d.Goal.Current
	goal.Phase, goal.BlockedReason = phase, shorten(reason, 2000)
	if phase == messages.GoalActive && goal.Rounds >= d.Limits.MaxGoalRounds {
		goal.Rounds = 0
	}
	d.emit(&messages.GoalChanged{Goal: &goal})
}

func (d *decision) blockGoal(reason string) {
	if d.Goal.active() {
		d.setPhase(messages.GoalBlocked, reason)
	}
}

var errNoGoal = errors.New("there is no unfinished goal")

func checkObjective(objective string) error {
	switch {
	case messages.Blank(objective):
		return errors.New("the objective is blank")
	case len(objective) > maxObjective:
		return fmt.Errorf("the objective has %d bytes, and the limit is %d; put the details in a message", len(objective), maxObjective)
	}
	return nil
}

func (d *decision) createGoal(objective string) error {
	if d.Goal.unfinished() {
		return errors.New("there is already an unfinished goal; edit it or clear it first")
	}
	if err := checkObjective(objective); err != nil {
		return err
	}
	d.emit(&messages.GoalChanged{Goal: &messages.Goal{Objective: objective, Phase: messages.GoalActive}})
	return nil
}

func (d *decision) editGoal(objective string) error {
	if !d.Goal.unfinished() {
		return errNoGoal
	}
	if err := checkObjective(objective); err != nil {
		return err
	}
	goal := *d.Goal.Current
	goal.Objective = objective
	d.emit(&messages.GoalChanged{Goal: &goal})
	return nil
}

func (d *decision) moveGoal(phase messages.Phase, reason string) error {
	if !d.Goal.unfinished() {
		return errNoGoal
	}
	d.setPhase(phase, reason)
	return nil
}

func (g *Goal) describe() string {
	goal := g.Current
	if goal == nil {
		return "There is no goal."
	}
	text := fmt.Sprintf("Goal (%s, rounds so far: %d): %s", goal.Phase, goal.Rounds, goal.Objective)
	if goal.BlockedReason != "" {
		text += "\nBlocked because: " + goal.BlockedReason
	}
	return text
}

var goalCommand = builtinCommand{
	CommandInfo: messages.CommandInfo{
		Name: "goal", Description: "Set an objective that the session works on until it is done",
		Input: &messages.CommandInput{Hint: "[OBJECTIVE | edit OBJECTIVE | pause | resume | clear]", Images: true},
	},
	run: func(d *decision, call commandCall) (string, error) {
		var err error
		switch word := strings.ToLower(call.args); word {
		case "", "pause", "resume", "clear":
			if len(call.images) > 0 {
				return "", takesNoImages("/goal " + cmp.Or(word, "without an objective"))
			}
			err = d.controlGoal(word)
		default:
			err = d.setObjective(call)
		}
		return d.Goal.describe(), err
	},
}

func (d *decision) controlGoal(word string) error {
	switch word {
	case "pause":
		return d.moveGoal(messages.GoalPaused, "")
	case "resume":
		return d.moveGoal(messages.GoalActive, "")
	case "clear":
		if d.Goal.Current != nil {
			d.emit(&messages.GoalChanged{})
		}
	}
	return nil
}

func (d *decision) setObjective(call commandCall) error {
	var references []messages.Block
	if len(call.images) > 0 {
		references = append(cloneImages(call.images), messages.Text(referenceText))
		if refusal := d.checkMessage(references); refusal != nil {
			return refusal
		}
	}
	change, objective := d.createGoal, call.args
	if rest := strings.TrimLeftFunc(objective, func(r rune) bool { return !unicode.IsSpace(r) }); strings.EqualFold(strings.TrimSuffix(objective, rest), "edit") {
		change, objective = d.editGoal, strings.TrimSpace(rest)
	}
	if err := change(objective); err != nil {
		return err
	}
	if references != nil {
		d.sendForCommand(call, messages.Queue, references)
	}
	return nil
}
