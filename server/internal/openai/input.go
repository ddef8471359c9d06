package openai

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// inputEvent has the fields of every type of input event.
type inputEvent struct {
	Type  string         `json:"type"`
	Input []inputMessage `json:"input"`

	TurnID  string          `json:"turn_id"`
	CallID  string          `json:"call_id"`
	Success *bool           `json:"success"`
	Output  textOr[content] `json:"output"`
	Error   string          `json:"error"`

	RequestID string         `json:"request_id"`
	Response  jsontext.Value `json:"response"`
}

type inputParams struct {
	gate.SessionPath
	Attempt
}

type inputBody struct {
	Events []inputEvent `json:"events"`
}

// submission is one request's events on their way to a session.
type submission struct {
	*inputParams
	call *gate.Call
}

func inputRoutes(g *gate.Gate) {
	handleBody(g, "POST /sessions/{id}/events", "input", g.Bodies.Images, submitInput)
}

// submitInput reads all the events before it carries out any. Each then takes effect on its own, in order.
func submitInput(c *gate.Call, p *inputParams, body inputBody) error {
	if len(body.Events) == 0 {
		return messages.Invalid("events needs at least one event")
	}
	s, steps := submission{p, c}, make([]func() error, len(body.Events))
	for i := range body.Events {
		var err error
		steps[i], err = s.prepare(i, &body.Events[i])
		if err != nil {
			return err
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	c.WriteHeader(http.StatusAccepted)
	return nil
}

func (s submission) prepare(index int, event *inputEvent) (func() error, error) {
	name := fmt.Sprintf("events[%d]", index)
	const message, result, approval = "agent.session.input.message", "agent.session.input.tool_result", "agent.session.input.mcp_approval_request_result"
	var (
		step func() error
		err  error
	)
	switch event.Type {
	case message:
		step, err = s.message(index, name, event)
	case result:
		step, err = s.toolResult(name, event)
	case approval:
		step, err = s.approval(name, event)
	case "agent.session.input.cancel":
		step = func() error { return s.cancel(index) }
	default:
		return nil, unsupported(fmt.Sprintf("the event %.80q", event.Type), "send a message, a cancel, a tool's result or the answer to an MCP approval")
	}
	hasResult := event.TurnID+event.CallID+event.Error != "" || event.Success != nil || event.Output.Text != nil || event.Output.List != nil
	if event.Input != nil && event.Type != message || hasResult && event.Type != result || (event.RequestID != "" || event.Response != nil) && event.Type != approval {
		return nil, messages.Invalid("%s has fields that belong to another type of event", name)
	}
	return step, err
}

// messageRPCID starts, for a message without a key, with what all equal messages have in common.
func messageRPCID(attempt Attempt, index int, parts []messages.Part) string {
	if attempt.Key == "" {
		return sameMessage(parts) + attempt.id()
	}
	return attempt.eventID(index)
}

func sameMessage(parts []messages.Part) string { return "openai:" + fingerprint(parts) + ":" }

// message steers, since in this API a message to a busy session joins its turn.
func (s submission) message(index int, name string, event *inputEvent) (func() error, error) {
	parts, err := partsOfMessages(name+".input", event.Input)
	if err == nil && s.blind() {
		err = s.refuseTwin(sameMessage(parts))
	}
	return func() error {
		request := messages.PromptRequest{RPCID: messageRPCID(s.Attempt, index, parts), Mode: messages.Steer, Content: parts}
		_, err := s.call.Tenant.Prompt(s.call.Context(), s.ID, request)
		return nameKey(err)
	}, err
}

// refuseTwin looks for an equal message among the recent ones. It reads the inbox first, since messages move from there to the conversation.
func (s submission) refuseTwin(same string) error {
	session, err := s.call.Tenant.Get(s.call.Context(), s.ID)
	for _, item := range session.Inbox {
		if strings.HasPrefix(item.RPCID, same) && isRecent(item.AcceptedAt) {
			return mayRepeat(item.MessageID)
		}
	}
	for before, more := "", true; more && err == nil; {
		var page messages.MessagePage
		page, err = s.call.Tenant.Messages(s.call.Context(), s.ID, messages.ConversationRequest{Before: before})
		for _, message := range page.Messages {
			if strings.HasPrefix(message.RPCID, same) && isRecent(message.Time) {
				return mayRepeat(message.ID)
			}
		}
		more = page.More && isRecent(page.Messages[0].Time)
		if more {
			before = page.Messages[0].ID
		}
	}
	return err
}

// cancel stops any subagents too, since the turn would last as long as they work.
func (s submission) cancel(index int) error {
	session, err := outline(s.call.Context(), s.call.Tenant, s.ID)
	if err != nil {
		return err
	}
	request := messages.CancelRequest{Descendants: session.Children > 0}
	if s.Key != "" {
		request.RPCID = s.eventID(index)
	}
	_, err = s.call.Tenant.Cancel(s.call.Context(), s.ID, request)
	if messages.CodeOf(err) == messages.RequestConflict {
		// The first try was carried out, and the session has had its first subagent since.
		return nil
	}
	return err
}

// answerRPCID does not depend on the attempt. A question takes only one, so an equal answer is a repeat, with or without a key.
const answerRPCID = "openai:"

func (s submission) toolResult(name string, event *inputEvent) (func() error, error) {
	owner, _, ok := messages.ParseItemID(event.TurnID, turnKind)
	if !ok || event.CallID == "" || event.Success == nil {
		return nil, messages.Invalid("%s needs success, and the turn_id and call_id of the function call", name)
	}
	parts, err := partsOf(name+".output", event.Output)
	if event.Error != "" {
		parts = append(parts, textPart(event.Error))
	}
	if err == nil && owner != s.ID {
		_, err = subagentOf(s.call, s.ID, owner)
	}
	_, _, isInput := messages.ParseItemID(event.CallID, messages.QuestionItem)
	if isInput && (!*event.Success || len(parts) != 1 || parts[0].Type != messages.BlockText) {
		return nil, messages.Invalid("%s answers ask_user_question, so it needs success and one text as its output", name)
	}
	return func() (err error) {
		if isInput {
			_, err = s.call.Tenant.Answer(s.call.Context(), s.ID, event.CallID, messages.AnswerRequest{RPCID: answerRPCID, Text: parts[0].Text})
		} else {
			request := messages.AnswerRequest{RPCID: answerRPCID + event.TurnID, Content: parts, IsError: !*event.Success}
			_, err = s.call.Tenant.AnswerCall(s.call.Context(), owner, event.CallID, request)
		}
		// The SDKs know this refusal by its words.
		return notPending(err, "Unknown pending tool call: ", event.CallID)
	}, err
}

func (s submission) approval(name string, event *inputEvent) (func() error, error) {
	var response struct {
		Type     string `json:"type"`
		Decision string `json:"decision"`
	}
	if err := gate.DecodeField(name+".response", event.Response, &response); err != nil {
		return nil, err
	}
	if response.Decision != "approve" && response.Decision != "deny" && response.Decision != "cancel" {
		return nil, messages.Invalid(`%s.response.decision must be "approve", "deny" or "cancel"`, name)
	}
	return func() error {
		request := messages.AnswerRequest{RPCID: answerRPCID, Approve: new(response.Decision == "approve")}
		_, err := s.call.Tenant.Answer(s.call.Context(), s.ID, event.RequestID, request)
		return notPending(err, "Unknown pending approval request: ", event.RequestID)
	}, only(name+".response.type", response.Type, "only calls of tools are approved", "mcp_tool_call")
}

// notPending rewords the refusal of an answer to a question that is not open, or that has had another answer.
func notPending(err error, message, id string) error {
	if code := messages.CodeOf(err); code == messages.QuestionNotFound || code == messages.RequestConflict {
		return &gate.Problem{Status: http.StatusBadRequest, Code: codeInvalid, Detail: fmt.Sprintf("%s%.200s", message, id)}
	}
	return err
}

// requiredAction is a function call or a request for an approval.
type requiredAction struct {
	Type   string `json:"type"`
	TurnID string `json:"turn_id"`

	CallID    string         `json:"call_id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`

	RequestID string           `json:"request_id,omitzero"`
	Request   *approvalRequest `json:"request,omitzero"`

	questionID string
}

type approvalRequest struct {
	Type        string         `json:"type"`
	ServerLabel string         `json:"server_label"`
	Name        string         `json:"name"`
	Arguments   jsontext.Value `json:"arguments"`
	Message     string         `json:"message"`
}

// actionFor also covers the questions that only Troupe has: one for input is a call of
// the function ask_user_question, and a plan to review is a request for an approval.
func actionFor(question messages.Question, turnID string) requiredAction {
	action := requiredAction{Type: "function_call", TurnID: turnID, questionID: question.QuestionID}
	switch question.Kind {
	case messages.AskTool:
		action.CallID, action.Name, action.Arguments = question.CallID, question.Name, argumentsOf(question.Arguments)
	case messages.AskInput:
		action.CallID, action.Name = question.QuestionID, "ask_user_question"
		action.Arguments, _ = messages.Marshal(map[string]any{"question": question.Question, "options": question.Options})
	default:
		label, name := splitToolName(cmp.Or(question.Name, string(question.Kind)))
		action.Type, action.RequestID, action.Request = "mcp_approval_request", question.QuestionID, &approvalRequest{
			Type: "mcp_tool_call", ServerLabel: label, Name: name, Arguments: argumentsOf(question.Arguments),
			Message: cmp.Or(question.Plan, fmt.Sprintf("Allow %s to run?", name)),
		}
	}
	return action
}
