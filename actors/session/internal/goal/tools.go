package goal

import (
	"errors"
	"fmt"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
	"troupe/registry"
)

const (
	getToolName    = "get_goal"
	updateToolName = "update_goal"
)

// errNeedsPerson keeps a model from giving itself more work than it was asked for.
var errNeedsPerson = errors.New("only a turn that holds a person's message may create, edit or resume a goal")

// Tools implements [feature.Feature].
func (*Feature) Tools() []*feature.Tool {
	return []*feature.Tool{
		feature.NewTool(feature.Tool{ToolSpec: messages.ToolSpec{
			Name: getToolName, Description: "Show the session's goal.", ReadOnly: true,
		}}, (*Feature).getTool),
		feature.NewTool(feature.Tool{ToolSpec: messages.ToolSpec{
			Name:        "create_goal",
			Description: "Set a long-running objective, which you are then prompted to work on until it is complete. Only if the user asks for one.",
		}}, (*Feature).createTool),
		feature.NewTool(feature.Tool{ToolSpec: messages.ToolSpec{
			Name: updateToolName, Description: "Change the session's goal, or say that it is complete or blocked.", ReadOnly: true,
		}}, (*Feature).updateTool),
	}
}

// Access lets a model always end the goal that it works on.
func (f *Feature) Access(_ *feature.Session, tool *feature.Tool) feature.Access {
	if f.Current != nil && tool.Name == updateToolName {
		return feature.Always
	}
	return feature.IfAllowed
}

func (f *Feature) getTool(*feature.Session, string, struct{}) (string, error) { return f.status(), nil }

type createArguments struct {
	Objective string `json:"objective"`
}

func (f *Feature) createTool(s *feature.Session, _ string, arguments createArguments) (string, error) {
	if !f.PersonSpoke {
		return "", errNeedsPerson
	}
	err := f.create(s, byModel, arguments.Objective)
	return f.status(), err
}

type updateArguments struct {
	Action        string `json:"action" jsonschema:"edit, pause, resume, complete or blocked"`
	Objective     string `json:"objective,omitempty" jsonschema:"For edit"`
	BlockedReason string `json:"blocked_reason,omitempty" jsonschema:"For blocked"`
}

func (f *Feature) updateTool(s *feature.Session, _ string, arguments updateArguments) (_ string, err error) {
	switch action := arguments.Action; {
	case (action == "edit" || action == "resume") && !f.PersonSpoke:
		err = errNeedsPerson
	case action == "edit":
		err = f.edit(s, byModel, arguments.Objective)
	case action == "pause":
		err = f.changePhase(s, messages.GoalPaused, "")
	case action == "resume":
		err = f.resume(s, byModel)
	case action == "complete":
		err = f.changePhase(s, messages.GoalComplete, "")
	case action == "blocked":
		err = f.changePhase(s, messages.GoalBlocked, arguments.BlockedReason)
	default:
		err = fmt.Errorf("%w: action must be edit, pause, resume, complete or blocked", registry.ErrArguments)
	}
	return f.status(), err
}
