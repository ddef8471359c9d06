package session

import (
	"errors"
	"fmt"

	"troupe/messages"
	"troupe/registry"
)

// errNeedsPerson keeps a model from giving itself more work than it was asked for.
var errNeedsPerson = errors.New("only a turn that holds a person's message may create, edit or resume a goal")

var getGoalTool = newBuiltin(builtin{ToolSpec: messages.ToolSpec{
	Name: "get_goal", Description: "Show the session's goal.", ReadOnly: true,
}}, func(d *decision, _ string, _ struct{}) (string, error) {
	return d.Goal.describe(), nil
})

type createGoalArguments struct {
	Objective string `json:"objective"`
}

var createGoalTool = newBuiltin(builtin{ToolSpec: messages.ToolSpec{
	Name:        "create_goal",
	Description: "Set a long-running objective, which you are then prompted to work on until it is complete. Only if the user asks for one.",
}}, func(d *decision, _ string, arguments createGoalArguments) (string, error) {
	if !d.Turn.Person {
		return "", errNeedsPerson
	}
	err := d.createGoal(arguments.Objective)
	return d.Goal.describe(), err
})

type updateGoalArguments struct {
	Action        string `json:"action" jsonschema:"edit, pause, resume, complete or blocked"`
	Objective     string `json:"objective,omitempty" jsonschema:"For edit"`
	BlockedReason string `json:"blocked_reason,omitempty" jsonschema:"For blocked"`
}

var updateGoalTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{Name: "update_goal", Description: "Change the session's goal, or say that it is complete or blocked.", ReadOnly: true},
	needed:   func(d *decision) bool { return d.Goal.Current != nil },
}, func(d *decision, _ string, arguments updateGoalArguments) (string, error) {
	var err error
	switch action := arguments.Action; {
	case (action == "edit" || action == "resume") && !d.Turn.Person:
		err = errNeedsPerson
	case action == "edit":
		err = d.editGoal(arguments.Objective)
	case action == "pause" || action == "resume":
		err = d.controlGoal(action)
	case action == "complete":
		err = d.moveGoal(messages.GoalComplete, "")
	case action == "blocked":
		err = d.moveGoal(messages.GoalBlocked, arguments.BlockedReason)
	default:
		err = fmt.Errorf("%w: action must be edit, pause, resume, complete or blocked", registry.ErrArguments)
	}
	return d.Goal.describe(), err
})
