// Package plan is plan mode, in which the model changes nothing until a person has approved
// its plan. The mode holds the session's descendants too.
package plan

import (
	"errors"
	"slices"
	"strings"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

const (
	prompt          = `You are in plan mode. Explore and think, but change nothing: a tool that is not read-only needs the user's approval. When your plan is ready, present it with exit_plan_mode.`
	inheritedPrompt = `An agent above you is in plan mode. Explore and think, but change nothing: a tool that is not read-only needs the user's approval.`
	ended           = "Plan mode is off."
	stillHeld       = "This session's own plan mode is off, but that of a session above it still holds."
)

// Feature is the state of plan mode.
type Feature struct {
	feature.Base
	messages.Plan
}

//revive:disable:exported The methods are described on feature.Feature.

func (f *Feature) Apply(event messages.Event, _ *messages.SessionCreated) {
	if changed, ok := event.Data.(*messages.PlanChanged); ok {
		f.Plan = messages.Plan(*changed)
	}
}

func (f *Feature) Describe(view *messages.Session) { view.Plan = f.Plan }

func (f *Feature) NeedsApproval(tool *messages.ToolSpec) bool {
	return (f.Active || f.Inherited) && !tool.ReadOnly
}

func (f *Feature) Instruction(*messages.SessionCreated) feature.Instruction {
	switch {
	case f.Active:
		return feature.Instruction{Text: prompt, Ended: ended}
	case f.Inherited:
		return feature.Instruction{Text: inheritedPrompt, Ended: ended}
	default:
		return feature.Instruction{}
	}
}

func (f *Feature) Access(*feature.Session, *feature.Tool) feature.Access {
	if f.Active {
		return feature.Always
	}
	return feature.IfAllowed
}

func (f *Feature) BetweenSteps(s *feature.Session) {
	f.change(s, messages.Plan{Active: f.Chosen(), Inherited: f.Inherited})
}

// OnFork leaves a top-level fork its source's own mode. A forked child has only what it inherits.
func (f *Feature) OnFork(s *feature.Session) {
	f.change(s, messages.Plan{Active: f.Active && s.Settings.ParentID() == ""})
}

// OnAncestors does not wait for an ancestor's pending switch, because that
// ancestor's next step may itself be waiting for this child.
func (f *Feature) OnAncestors(s *feature.Session, ancestors []messages.Session) {
	plan := f.Plan
	plan.Inherited = slices.ContainsFunc(ancestors, func(ancestor messages.Session) bool { return ancestor.Plan.Chosen() })
	f.change(s, plan)
}

// change logs a new state, as an update if descendants must hear of it.
func (f *Feature) change(s *feature.Session, plan messages.Plan) {
	switch {
	case plan.Chosen() != f.Chosen():
		s.Update(new(messages.PlanChanged(plan)))
	case plan != f.Plan:
		s.Emit(new(messages.PlanChanged(plan)))
	}
}

func (*Feature) Commands() []feature.Command {
	return []feature.Command{{Run: runCommand, StartsWork: startsWork, CommandInfo: messages.CommandInfo{
		Name: "plan", Description: "Have the model plan before it acts; /plan off ends that",
		Input: &messages.CommandInput{Hint: "[MESSAGE | off]", Images: true, Files: true},
	}}}
}

func startsWork(call feature.CommandCall) bool {
	return len(call.Attachments) > 0 || call.Args != "" && !strings.EqualFold(call.Args, "off")
}

func runCommand(own feature.Feature, s *feature.Session, call feature.CommandCall) (string, error) {
	f := own.(*Feature)
	if strings.EqualFold(call.Args, "off") {
		if len(call.Attachments) > 0 {
			return "", call.RefuseAttachments("/plan off")
		}
		return f.set(s, false), nil
	}
	content := call.Attachments
	if call.Args != "" {
		content = append(slices.Clip(content), messages.Text(call.Args))
	}
	if len(content) == 0 {
		return f.set(s, true), nil
	}
	if refusal := s.CheckMessage(content); refusal != nil {
		return "", refusal
	}
	text := f.set(s, true)
	s.Inbox.Add(messages.Steer, call.Message(content))
	return text, nil
}

// set switches the mode at once when no turn is open, and else at the next step.
func (f *Feature) set(s *feature.Session, on bool) string {
	plan := messages.Plan{Active: on, Inherited: f.Inherited}
	if s.Turn.Open {
		plan.Active, plan.Pending = f.Active, on != f.Active
	}
	f.change(s, plan)
	text := "Plan mode is off"
	if on {
		text = "Plan mode is on"
	}
	switch {
	case plan.Inherited && !on:
		return stillHeld
	case plan.Pending:
		return text + " from the next step."
	default:
		return text + "."
	}
}

func (*Feature) Tools() []*feature.Tool {
	return []*feature.Tool{feature.NewTool(feature.Tool{CheckAnswer: checkReview, Answer: review, ToolSpec: messages.ToolSpec{
		Name:        "exit_plan_mode",
		Description: "Only in plan mode: present your plan and wait for the user. Approval ends plan mode; anything else is feedback.",
		ReadOnly:    true,
	}}, (*Feature).present)}
}

type arguments struct {
	Plan string `json:"plan" jsonschema:"The whole plan, in Markdown"`
}

func (f *Feature) present(s *feature.Session, callID string, arguments arguments) (string, error) {
	switch {
	case !f.Active:
		return "", errors.New("this session is not in plan mode")
	case messages.Blank(arguments.Plan):
		return "", errors.New("the plan is blank")
	}
	s.Ask(messages.Question{Kind: messages.AskPlanReview, CallID: callID, Plan: arguments.Plan})
	return "", feature.ErrUnderWay
}

func checkReview(answer *messages.Respond) *messages.Error {
	if answer.Approve == nil && messages.Blank(answer.Text) || len(answer.Content) > 0 {
		return messages.Invalid(`this question takes "approve", or "text" as feedback`)
	}
	return nil
}

// review acts on the user's verdict, and words it for the model.
func review(own feature.Feature, s *feature.Session, answer *messages.Respond) []messages.Block {
	if answer.Approve == nil || !*answer.Approve {
		return blocks.Verdict("The user did not approve the plan, so plan mode goes on.", answer.Text)
	}
	f := own.(*Feature)
	if f.Active {
		f.change(s, messages.Plan{Inherited: f.Inherited})
	}
	if f.Inherited {
		return blocks.Verdict("The user approved the plan. "+stillHeld, answer.Text)
	}
	return blocks.Verdict("The user approved the plan. Plan mode is off: carry the plan out.", answer.Text)
}
