package session

import (
	"encoding/json"
	"errors"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/messages"
	"troupe/registry"
)

// maxResultText bounds the text of a tool's or a command's result.
const maxResultText = 256 << 10

// toolRuns takes the open turn's calls from the model's reply to their results.
type toolRuns struct {
	// running holds the outside tools that run, and backlog the calls that wait for a slot.
	running []toolRun
	backlog []openCall
}

type toolRun struct {
	job    Job
	callID string
}

// dispatchAll takes up the calls that are new to this machine. It never runs a
// tool again that an earlier one started: that may have done its work.
func (t *toolRuns) dispatchAll(d *decision) {
	for _, call := range slices.Clone(d.Turn.Calls) {
		switch call.Stage {
		case undispatched, approved:
			t.dispatch(d, call)
		case started:
			d.Finish(call.ID, messages.ToolOutcomeUnknown,
				blocks.Textf("The host restarted while this call ran. It may or may not have had its effect: check before you repeat it."))
		case awaitingApproval, awaitingReply:
		}
	}
}

func (t *toolRuns) hasSlot(d *decision) bool {
	return !d.Draining && len(t.running) < d.Limits.MaxParallelTools
}

func (t *toolRuns) fillSlots(d *decision) {
	for len(t.backlog) > 0 && t.hasSlot(d) {
		call := t.backlog[0]
		t.backlog = t.backlog[1:]
		t.dispatch(d, call)
	}
}

// dispatch takes a call as far as it can go now. Only outside tools take one of
// the slots, so calls that wait for people or other sessions starve nobody.
func (t *toolRuns) dispatch(d *decision, call openCall) {
	tool, found := findTool(d, call.Name)
	arguments, valid := blocks.Arguments(call.Arguments)
	switch {
	case !found:
		d.Finish(call.ID, messages.ToolUnknown, blocks.Textf("There is no tool named %.80q.", call.Name))
	case !valid:
		d.Finish(call.ID, messages.ToolInvalidArguments, blocks.Textf("The arguments are not a valid JSON object: %s", blocks.Shorten(call.Arguments, 500)))
	case call.Stage == undispatched && tool.needsApproval(d):
		d.Ask(messages.Question{Kind: messages.AskApproval, CallID: call.ID, Name: call.Name, Arguments: arguments})
	case tool.builtin != nil:
		call.logStart(d)
		tool.builtin.run(d, call.ID, arguments)
	case tool.outside.Run == nil:
		call.logStart(d)
		d.Ask(messages.Question{Kind: messages.AskTool, CallID: call.ID, Name: call.Name, Arguments: arguments})
	case !t.hasSlot(d):
		t.backlog = append(t.backlog, call)
	default:
		call.logStart(d)
		job := d.newJob()
		t.running = append(t.running, toolRun{job, call.ID})
		d.effect(RunTool{Job: job, Tool: tool.outside, Call: registry.ToolCall{
			Session: d.key(), CallID: call.ID, Arguments: json.RawMessage(arguments),
		}})
	}
}

func (t *sessionTool) needsApproval(d *decision) bool {
	return t.outside.Ask || slices.ContainsFunc(d.Features.All(), func(f feature.Feature) bool { return f.NeedsApproval(&t.spec) })
}

func (c openCall) logStart(d *decision) {
	d.Emit(&messages.ToolCalled{Turn: d.Last.Number, CallID: c.ID, Name: c.Name, Arguments: c.Arguments})
}

func (t *builtinTool) run(d *decision, callID, arguments string) {
	switch text, err := t.Run(t.feature(d), &d.session, callID, []byte(arguments)); {
	case err == nil:
		d.Finish(callID, "", blocks.Textf("%s", text))
	case errors.Is(err, registry.ErrArguments):
		d.Finish(callID, messages.ToolInvalidArguments, blocks.Textf("%s", blocks.Shorten(err.Error(), 1000)))
	case !errors.Is(err, feature.ErrUnderWay):
		d.Finish(callID, messages.ToolFailed, explain(err))
	}
}

// explain words an error for a model, with its code if it has one.
func explain(err error) []messages.Block {
	if reason := messages.ReasonOf(err); reason != "" {
		return blocks.Textf("%s: %v", reason, err)
	}
	return blocks.Textf("%v", err)
}

// Finish logs a call's result. A call that never started gets its tool/call event
// too, so that readers always find the pair.
func (d *decision) Finish(id string, code messages.ToolCode, content []messages.Block) {
	if call := d.Turn.call(id); call.Stage < started {
		call.logStart(d)
	}
	d.Emit(&messages.ToolResult{Turn: d.Last.Number, CallID: id, Content: content, IsError: code != "", Code: code})
}

func (t *toolRuns) finished(d *decision, job Job, result ToolFinished) {
	if i := slices.IndexFunc(t.running, func(run toolRun) bool { return run.job == job }); i >= 0 {
		d.Finish(t.running[i].callID, result.Code, blocks.ShortenAll(result.Content, maxResultText))
		t.running = slices.Delete(t.running, i, i+1)
	}
}

// abort closes whatever the turn leaves open.
func (t *toolRuns) abort(d *decision) {
	for _, run := range t.running {
		d.effect(Stop{run.job})
	}
	*t = toolRuns{}
	for len(d.Questions) > 0 {
		d.Emit(&messages.QuestionAnswered{QuestionID: d.Questions[0].QuestionID, Kind: d.Questions[0].Kind, Cancelled: true})
	}
	for len(d.Turn.Calls) > 0 {
		switch call := d.Turn.Calls[0]; {
		case call.Stage < started:
			d.Finish(call.ID, messages.ToolAbortedBeforeDispatch, blocks.Textf("The turn ended before this call started. It did not run."))
		case call.Mail != 0:
			d.Finish(call.ID, messages.ToolAborted, blocks.Textf("The turn was cancelled while this call waited. It had already been sent to %s.", call.To))
		default:
			d.Finish(call.ID, messages.ToolAborted, blocks.Textf("The turn was cancelled before this call finished. It may have had an effect."))
		}
	}
}
