package session

import (
	"encoding/json"
	"maps"
	"slices"

	"troupe/messages"
	"troupe/registry"
)

// Stage says how far a call has come.
type Stage uint8

const (
	fresh Stage = iota
	// asking waits for approval.
	asking
	approved
	// started is an outside tool that may have run.
	started
	// parked waits for an answer, for its mail to settle or for a child's notice.
	parked
)

// Call is a tool call without a result.
type Call struct {
	ID        string
	Name      string
	Arguments string
	Stage     Stage
	// Mail is the seq of the mail that the call sent to the session To. With Await,
	// the call lasts until that child's notice.
	Mail  uint64 `json:",omitzero"`
	To    string `json:",omitempty"`
	Await bool   `json:",omitzero"`
}

func isCall(block messages.Block) bool { return block.Type == messages.BlockToolCall }

func callsOf(content []messages.Block) []Call {
	var calls []Call
	for _, block := range content {
		if isCall(block) {
			calls = append(calls, Call{ID: block.CallID, Name: block.Name, Arguments: block.Arguments})
		}
	}
	return calls
}

// findCall returns the first open call that matches, or nil. The pointer is good
// until the next event.
func (s *State) findCall(matches func(*Call) bool) *Call {
	if s.Turn != nil {
		for i := range s.Turn.Calls {
			if matches(&s.Turn.Calls[i]) {
				return &s.Turn.Calls[i]
			}
		}
	}
	return nil
}

func (s *State) call(id string) *Call { return s.findCall(func(c *Call) bool { return c.ID == id }) }

func (s *State) applyToCalls(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.ToolCalled:
		s.call(data.CallID).Stage = started
	case *messages.ToolResult:
		i := slices.IndexFunc(s.Turn.Calls, func(call Call) bool { return call.ID == data.CallID })
		s.Turn.Calls = slices.Delete(s.Turn.Calls, i, i+1)
	case *messages.QuestionAsked:
		if call := s.call(data.CallID); data.Kind == messages.AskApproval {
			call.Stage = asking
		} else {
			call.Stage = parked
		}
	case *messages.QuestionAnswered:
		i := s.questionIndex(data.QuestionID)
		if data.Kind == messages.AskApproval && data.Approve != nil && *data.Approve {
			s.call(s.Questions[i].CallID).Stage = approved
		}
		s.Questions = slices.Delete(s.Questions, i, i+1)
	case *messages.MailSent:
		if data.CallID != "" {
			call := s.call(data.CallID)
			call.Stage, call.Mail, call.To, call.Await = parked, data.Seq, data.To, data.Await
		}
	}
}

// dispatchCalls takes up the calls that are new to this machine. It never runs a
// tool again that an earlier one started: that may have done its work.
func (d *decision) dispatchCalls() {
	for _, call := range slices.Clone(d.Turn.Calls) {
		switch call.Stage {
		case fresh, approved:
			d.dispatch(call)
		case started:
			d.finish(call.ID, messages.ToolOutcomeUnknown,
				say("The host restarted while this call ran. It may or may not have had its effect: check before you repeat it."))
		case asking, parked:
		}
	}
}

func (d *decision) hasSlot() bool { return !d.Draining && len(d.tools) < d.Limits.MaxParallelTools }

func (d *decision) fillSlots() {
	for len(d.backlog) > 0 && d.hasSlot() {
		call := d.backlog[0]
		d.backlog = d.backlog[1:]
		d.dispatch(call)
	}
}

// dispatch takes a call as far as it can go now. Only outside tools take one of
// the slots, so calls that wait for people or children starve nobody.
func (d *decision) dispatch(call Call) {
	tool, found := d.findTool(call.Name)
	ask := call.Stage == fresh && (tool.outside.Ask || d.Plan.Active && !tool.spec.ReadOnly)
	arguments, valid := argumentsOf(call.Arguments)
	switch {
	case !found:
		d.finish(call.ID, messages.ToolUnknown, say("There is no tool named %.80q.", call.Name))
	case !valid:
		d.finish(call.ID, messages.ToolInvalidArguments, say("The arguments are not a valid JSON object: %s", shorten(call.Arguments, 500)))
	case ask:
		d.ask(messages.Question{Kind: messages.AskApproval, CallID: call.ID, Name: call.Name, Arguments: arguments})
	case tool.builtin != nil:
		d.takeUp(call)
		d.runBuiltin(tool.builtin, call.ID, arguments)
	case tool.outside.Run == nil:
		d.takeUp(call)
		d.ask(messages.Question{Kind: messages.AskTool, CallID: call.ID, Name: call.Name, Arguments: arguments})
	case !d.hasSlot():
		d.backlog = append(d.backlog, call)
	default:
		d.takeUp(call)
		job := d.newJob()
		put(&d.tools, job, call.ID)
		d.effect(RunTool{Job: job, Tool: tool.outside, Call: registry.ToolCall{
			Session: d.key(), CallID: call.ID, Arguments: json.RawMessage(arguments),
		}})
	}
}

func (d *decision) takeUp(call Call) {
	d.emit(&messages.ToolCalled{Turn: d.Last.Number, CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
}

// finish logs a call's result, an error if it has a code. A call that was never
// taken up gets its tool/call event too, so that readers always find the pair.
func (d *decision) finish(id string, code messages.ToolCode, content []messages.Block) {
	if call := d.call(id); call.Stage < started {
		d.takeUp(*call)
	}
	d.emit(&messages.ToolResult{Turn: d.Last.Number, CallID: id, Content: content, IsError: code != "", Code: code})
}

func (d *decision) toolFinished(job Job, result ToolFinished) {
	if id, running := d.tools[job]; running {
		delete(d.tools, job)
		d.finish(id, result.Code, shortenAll(result.Content, maxResultText))
	}
}

// abortCalls closes whatever the turn leaves open.
func (d *decision) abortCalls() {
	for _, job := range slices.Sorted(maps.Keys(d.tools)) {
		d.effect(Stop{job})
	}
	d.tools, d.backlog = nil, nil
	for len(d.Questions) > 0 {
		d.emit(&messages.QuestionAnswered{QuestionID: d.Questions[0].QuestionID, Kind: d.Questions[0].Kind, Cancelled: true})
	}
	for len(d.Turn.Calls) > 0 {
		switch call := d.Turn.Calls[0]; {
		case call.Stage < started:
			d.finish(call.ID, messages.ToolAbortedBeforeDispatch, say("The turn ended before this call started. It did not run."))
		case call.Mail != 0:
			d.finish(call.ID, messages.ToolAborted, say("The turn was cancelled while this call waited. It had already been sent to %s.", call.To))
		default:
			d.finish(call.ID, messages.ToolAborted, say("The turn was cancelled before this call finished. It may have had an effect."))
		}
	}
}
