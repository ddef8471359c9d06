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

const (
	// maxResultText bounds the text of a command's result, and of a tool's that could not be stored as a file.
	maxResultText = 256 << 10
	// maxReruns keeps a tool that itself crashes the host from doing so for ever.
	maxReruns = 3
)

// toolRuns takes the open turn's calls from the model's reply to their results.
type toolRuns struct {
	// running holds the outside tools that run, and the reads of attachments.
	running []toolRun
}

type toolRun struct {
	job    Job
	callID string
}

// advance dispatches calls in the model's order, up to the first that has to wait.
// A call that writes waits until it is the first that is open, and all later calls
// wait for it. An outside tool also waits for a slot.
func (t *toolRuns) advance(d *decision) {
	// The first overlapping calls are known not to write.
	overlapping := 0
	for i := 0; i < len(d.Turn.Calls); i++ {
		call := d.Turn.Calls[i]
		if !t.isDue(call) {
			continue
		}
		tool, found := findTool(d, call.Name)
		if i > 0 && found && !tool.overlaps() {
			return
		}
		for ; overlapping < i; overlapping++ {
			// A call whose tool has gone since it started may be writing.
			if earlier, found := findTool(d, d.Turn.Calls[overlapping].Name); !found || !earlier.overlaps() {
				return
			}
		}
		if !t.dispatch(d, call, tool, found) {
			return
		}
		if d.Turn.index(call.ID) < 0 {
			i--
		}
	}
}

// isDue reports whether a call waits for nothing but its turn. One that has started
// and does not run was cut off when the last machine stopped.
func (t *toolRuns) isDue(call openCall) bool {
	return call.Stage == undispatched || call.Stage == approved ||
		call.Stage == started && !slices.ContainsFunc(t.running, func(run toolRun) bool { return run.callID == call.ID })
}

// dispatch takes a call as far as it can go now, and reports false if it lacks a slot.
// Only outside tools take one, so calls that wait for people or other sessions starve nobody.
func (t *toolRuns) dispatch(d *decision, call openCall, tool sessionTool, found bool) bool {
	arguments, err := tool.checkArguments(call)
	switch {
	case call.Stage == started && (!found || !tool.repeatable() || call.Reruns >= maxReruns):
		d.Finish(call.ID, messages.ToolOutcomeUnknown,
			blocks.Textf("The host restarted while this call ran. It may or may not have had its effect: check before you repeat it."))
	case !found:
		d.Finish(call.ID, messages.ToolUnknown, blocks.Textf("There is no tool named %.80q.", call.Name))
	case err != nil:
		d.finishInvalid(call.ID, err)
	case call.Stage == undispatched && tool.needsApproval(d):
		d.Ask(messages.Question{
			Kind: messages.AskApproval, CallID: call.ID, Name: call.Name, Arguments: arguments,
			UserMayAnswer: tool.outside.UserMayApprove || tool.isClients() && tool.spec.UserRuns,
		})
	case tool.builtin != nil:
		call.logStart(d)
		tool.builtin.run(d, call.ID, arguments)
	case tool.isClients():
		call.logStart(d)
		d.Ask(messages.Question{Kind: messages.AskTool, CallID: call.ID, Name: call.Name, Arguments: arguments, UserMayAnswer: tool.spec.UserRuns})
	case d.Draining || len(t.running) >= d.Limits.MaxParallelTools:
		return false
	default:
		t.start(d, call, tool.outside, arguments)
	}
	return true
}

func (t *toolRuns) start(d *decision, call openCall, tool registry.Tool, arguments string) {
	call.logStart(d)
	run := RunTool{Job: d.newJob(), Tool: tool, Trace: d.currentSpan(call.ID), Call: registry.ToolCall{
		Session: d.key(), RootID: d.ID(), User: d.Settings.User, Metadata: d.Settings.Metadata, CallID: call.ID, Arguments: json.RawMessage(arguments),
	}}
	if d.Settings.Agent != nil {
		run.Call.Agent = d.Settings.Agent.Name
	}
	if len(d.Settings.Ancestors) > 0 {
		run.Call.RootID, run.Call.Metadata = d.Settings.Ancestors[0], nil
	}
	t.running = append(t.running, toolRun{run.Job, call.ID})
	d.effect(run)
}

func (d *decision) Read(callID string, query messages.ReadQuery) {
	read := ReadAttachment{Job: d.newJob(), Query: query, Known: d.Transcript.Attachment(query.ID).Attachment}
	d.tools.running = append(d.tools.running, toolRun{read.Job, callID})
	d.effect(read)
}

// checkArguments returns a call's arguments as a JSON object. The host checks them
// against the schema only for a client's tool: any other does that itself.
func (t *sessionTool) checkArguments(call openCall) (string, error) {
	arguments, valid := blocks.Arguments(call.Arguments)
	switch {
	case !valid:
		return "", errors.New("The arguments are not a valid JSON object: " + blocks.Shorten(call.Arguments, 500))
	case t.isClients() && call.Stage == undispatched:
		return arguments, registry.CheckArguments(t.spec.InputSchema, []byte(arguments))
	default:
		return arguments, nil
	}
}

func (d *decision) finishInvalid(callID string, why error) {
	d.Finish(callID, messages.ToolInvalidArguments, blocks.Textf("%s", blocks.Shorten(why.Error(), 1000)))
}

func (t *sessionTool) needsApproval(d *decision) bool {
	return t.spec.Ask || slices.ContainsFunc(d.Features.All(), func(f feature.Feature) bool { return f.NeedsApproval(&t.spec) })
}

func (c openCall) logStart(d *decision) {
	if c.Stage == started {
		d.Emit(&messages.ToolRetried{Turn: d.Last.Number, CallID: c.ID})
		return
	}
	d.Emit(&messages.ToolCalled{Turn: d.Last.Number, CallID: c.ID, Name: c.Name, Arguments: c.Arguments})
}

func (t *builtinTool) run(d *decision, callID, arguments string) {
	switch text, err := t.Run(t.feature(d), &d.session, callID, []byte(arguments)); {
	case err == nil:
		d.Finish(callID, "", blocks.Textf("%s", text))
	case errors.Is(err, registry.ErrArguments):
		d.finishInvalid(callID, err)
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
	i := slices.IndexFunc(t.running, func(run toolRun) bool { return run.job == job })
	if i < 0 {
		return
	}
	call := *d.Turn.call(t.running[i].callID)
	d.Finish(call.ID, result.Code, blocks.ShortenAll(result.Content, maxResultText))
	t.running = slices.Delete(t.running, i, i+1)
	if result.Code == messages.ToolTimedOut {
		dropCallsBehind(d, call)
	}
}

// dropCallsBehind closes the calls that wait for one that has timed out. A tool may go on
// after it is told to stop, and they would overtake it.
func dropCallsBehind(d *decision, late openCall) {
	if tool, found := findTool(d, late.Name); found && tool.overlaps() {
		return
	}
	for _, call := range slices.Clone(d.Turn.Calls) {
		if call.Stage == undispatched {
			d.Finish(call.ID, messages.ToolAbortedBeforeDispatch,
				blocks.Textf("This call did not run, because an earlier one timed out and may still be at work."))
		}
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
