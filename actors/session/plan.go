package session

import (
	"errors"
	"strings"

	"troupe/messages"
)

const planPrompt = `You are in plan mode. Explore and think, but change nothing: a tool that is not read-only needs the user's approval. When your plan is ready, present it with exit_plan_mode.`

var planCommand = builtinCommand{
	CommandInfo: messages.CommandInfo{
		Name: "plan", Description: "Have the model plan before it acts; /plan off ends that",
		Input: &messages.CommandInput{Hint: "[MESSAGE | off]", Images: true},
	},
	run: func(d *decision, call commandCall) (string, error) {
		if strings.EqualFold(call.args, "off") {
			if len(call.images) > 0 {
				return "", takesNoImages("/plan off")
			}
			return d.switchPlan(false), nil
		}
		content := call.images
		if call.args != "" {
			content = append(cloneImages(content), messages.Text(call.args))
		}
		if len(content) == 0 {
			return d.switchPlan(true), nil
		}
		if refusal := d.checkMessage(content); refusal != nil {
			return "", refusal
		}
		text := d.switchPlan(true)
		d.sendForCommand(call, messages.Steer, content)
		return text, nil
	},
}

// switchPlan applies at once when no turn is open, and else at the next step.
func (d *decision) switchPlan(on bool) string {
	plan := messages.Plan{Active: on}
	if d.Turn != nil {
		plan = messages.Plan{Active: d.Plan.Active, Pending: on != d.Plan.Active}
	}
	if plan != d.Plan {
		d.emit((*messages.PlanChanged)(&plan))
	}
	text := "Plan mode is off"
	if on {
		text = "Plan mode is on"
	}
	if plan.Pending {
		return text + " from the next step."
	}
	return text + "."
}

func (d *decision) applyPendingPlan() {
	if d.Plan.Pending {
		d.emit(&messages.PlanChanged{Active: !d.Plan.Active})
	}
}

type exitPlanArguments struct {
	Plan string `json:"plan" jsonschema:"The whole plan, in Markdown"`
}

func planning(d *decision) bool { return d.Plan.Active }

var exitPlanTool = newBuiltin(builtin{
	ToolSpec: messages.ToolSpec{
		Name:        "exit_plan_mode",
		Description: "Present your plan and wait for the user. Approval ends plan mode; anything else is feedback.",
		ReadOnly:    true,
	},
	offered: planning, needed: planning,
}, func(d *decision, callID string, arguments exitPlanArguments) (string, error) {
	switch {
	case !d.Plan.Active:
		return "", errors.New("this session is not in plan mode")
	case messages.Blank(arguments.Plan):
		return "", errors.New("the plan is blank")
	}
	d.ask(messages.Question{Kind: messages.AskPlanReview, CallID: callID, Plan: arguments.Plan})
	return "", errUnderWay
})

// reviewPlan acts on the user's verdict and words it for the model.
func (d *decision) reviewPlan(approve bool) string {
	if !approve {
		return "The user did not approve the plan, so plan mode goes on."
	}
	if d.Plan.Active {
		d.emit(&messages.PlanChanged{})
	}
	return "The user approved the plan. Plan mode is off: carry the plan out."
}
