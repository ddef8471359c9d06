package openai

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe"
	"troupe/messages"
)

// Item has the fields of every item.
type Item struct {
	Identity
	Type   string `json:"type"`
	TurnID string `json:"turn_id"`
	Status string `json:"status,omitzero"`
}

type messageItem struct {
	Item
	Role    messages.Role `json:"role"`
	Phase   *string       `json:"phase"`
	Content []content     `json:"content"`
}

type reasoningItem struct {
	Item
	Summary []content `json:"summary"`
}

// mailItem is something that one agent sent to another: a message, or the call that sent one or that interrupted it.
type mailItem struct {
	Item
	Sender    string    `json:"sender_agent_id"`
	Recipient string    `json:"recipient_agent_id"`
	Content   []content `json:"content,omitzero"`
}

type functionCallItem struct {
	Item
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// Outcome has the fields of a call's result.
type Outcome struct {
	Output any     `json:"output"`
	Error  *string `json:"error"`
}

type functionOutputItem struct {
	Item
	CallID string `json:"call_id"`
	Outcome
}

type mcpCallItem struct {
	Item
	ServerLabel string         `json:"server_label"`
	Name        string         `json:"name"`
	Arguments   jsontext.Value `json:"arguments"`
	Outcome
}

type createSubagentItem struct {
	Item
	AgentID         string    `json:"agent_id"`
	Content         []content `json:"content"`
	Model           *string   `json:"model"`
	ReasoningEffort *string   `json:"reasoning_effort"`
}

const statusIncomplete = "incomplete"

// author shows the messages of one session, top-level or not, as items. Lists and streams both use it, so they agree.
type author struct {
	session *messages.Session
	agent   messages.Agent
	// rootAgentID is that of the top-level session's agent.
	rootAgentID string
	// run is the seq at which the messages' run starts.
	run uint64
}

func newAuthor(ctx context.Context, tenant *troupe.Tenant, root, session *messages.Session) (*author, error) {
	agent, err := tenant.Definition(ctx, session)
	return &author{session: session, agent: agent, rootAgentID: agentID(root)}, err
}

func (a *author) turnID() string { return turnID(a.session.ID, a.run) }

// item makes an id of the item's run and of its place there. That of a reply is known before the reply is logged.
func (a *author) item(idKind, itemType, status string, place ...int) Item {
	id := []byte(messages.ItemID(a.session.ID, idKind, a.run))
	for _, number := range place {
		id = strconv.AppendInt(append(id, '_'), int64(number), 10)
	}
	return Item{Identity{string(id)}, itemType, a.turnID(), status}
}

// runOfItem returns the seq at which the run of one of a session's items starts, or 0.
func runOfItem(sessionID, itemID string) uint64 {
	fields := strings.Split(itemID, "_")
	if len(fields) < 4 {
		return 0
	}
	if session, seq, ok := messages.ParseItemID(strings.Join(fields[:3], "_"), fields[0]); ok && session == sessionID {
		return seq
	}
	return 0
}

// agentOf returns the id of the agent of a session in the tree. What comes from none comes from the host.
func (a *author) agentOf(sessionID string) string {
	if sessionID == cmp.Or(a.session.RootID, a.session.ID) {
		return a.rootAgentID
	}
	return cmp.Or(sessionID, hostLabel)
}

// received shows a message that the model was given.
func (a *author) received(message *messages.Message) identified {
	switch message.Source {
	case messages.FromParent, messages.FromReport, messages.FromNotice:
		return mailItem{a.item("amsg", "agent_message", "", int(message.Seq)), a.agentOf(message.Sender), agentID(a.session), agentContent(plainText(message.Blocks()))}
	default:
		return messageItem{Item: a.item("msg", "message", statusCompleted, int(message.Seq)), Role: messages.RoleUser, Content: contentOf(a.session.ID, message.Blocks())}
	}
}

// joined returns a reply's text or reasoning as it was streamed.
func joined(reply *messages.Message, kind messages.BlockType) (text string) {
	for i := range reply.Content {
		if reply.Content[i].Type == kind {
			text += reply.Content[i].Text
		}
	}
	return text
}

func statusOf(reply *messages.Message) string {
	if reply.Truncated || reply.Interrupted {
		return statusIncomplete
	}
	return statusCompleted
}

func (a *author) reasoning(turn, step int, status string, summary ...content) reasoningItem {
	return reasoningItem{a.item("rs", "reasoning", status, turn, step), summary}
}

// text has no phase while it streams, since only what follows shows whether it is the last.
func (a *author) text(turn, step int, status string, phase *string, parts ...content) messageItem {
	return messageItem{a.item("msg", "message", status, turn, step), messages.RoleAssistant, phase, parts}
}

// answer returns a reply's text and phase. end is that of its run if it is the run's last reply, and else nil.
func answer(text string, end *messages.RunEnded) (_ string, phase *string) {
	if end == nil || end.Reason != messages.EndCompleted {
		return text, new("commentary")
	}
	// The SDKs parse the text, which the model may have put in a code fence.
	return cmp.Or(string(end.Output), text), new("final_answer")
}

// items shows a whole message. end is as for [answer].
func (a *author) items(message *messages.Message, end *messages.RunEnded) (items []identified) {
	if message.Role != messages.RoleAssistant {
		return []identified{a.received(message)}
	}
	if thought := joined(message, messages.BlockReasoning); thought != "" {
		items = append(items, a.reasoning(message.Turn, message.Step, statusOf(message), textContent("summary_text", thought)))
	}
	if text := joined(message, messages.BlockText); text != "" {
		text, phase := answer(text, end)
		items = append(items, a.text(message.Turn, message.Step, statusOf(message), phase, agentContent(text)...))
	}
	var outputs []identified
	for i, block := range message.Content {
		if block.Type != messages.BlockToolCall {
			continue
		}
		items = append(items, a.call(message, i))
		if block.Result != nil && a.isFunction(block.Name) {
			outputs = append(outputs, a.output(message, i))
		}
	}
	return append(items, outputs...)
}

func (a *author) isFunction(name string) bool {
	return slices.ContainsFunc(a.agent.Tools, func(tool messages.ToolSpec) bool { return tool.Name == name })
}

// call shows the call in a block of a reply. Any tool of the host's, but for those of subagents, is shown as one of an MCP server.
func (a *author) call(reply *messages.Message, index int) identified {
	block := &reply.Content[index]
	item := func(itemType string) Item {
		return a.item("fc", itemType, statusOfCall(block.Result), reply.Turn, reply.Step, index)
	}
	if a.isFunction(block.Name) {
		return functionCallItem{item("function_call"), block.CallID, block.Name, argumentsOf(block.Arguments)}
	}
	var given struct {
		Prompt     string `json:"prompt"`
		Model      string `json:"model"`
		Message    string `json:"message"`
		SubagentID string `json:"subagent_id"`
		AgentID    string `json:"agent_id"`
	}
	if isSubagentTool(block.Name) {
		// A call with bad arguments fails, and is shown with what could be read of them.
		_ = messages.Unmarshal([]byte(block.Arguments), &given)
	}
	switch self := agentID(a.session); block.Name {
	case "subagent":
		return createSubagentItem{Item: item("create_subagent_call"), AgentID: self, Content: agentContent(given.Prompt), Model: orNull(given.Model)}
	case "send_message":
		return mailItem{item("send_subagent_input_call"), self, given.SubagentID, agentContent(given.Message)}
	case "interrupt_agent":
		return mailItem{item("interrupt_subagent_call"), self, given.AgentID, nil}
	default:
		label, name := splitToolName(block.Name)
		return mcpCallItem{item("mcp_call"), label, name, argumentsOf(block.Arguments), a.outcome(block.Result)}
	}
}

// output shows the result of a function call.
func (a *author) output(reply *messages.Message, index int) identified {
	block := &reply.Content[index]
	item := a.item("fco", "function_call_output", statusOfCall(block.Result), reply.Turn, reply.Step, index)
	return functionOutputItem{item, block.CallID, a.outcome(block.Result)}
}

func (a *author) outcome(result *messages.CallResult) Outcome {
	switch {
	case result == nil:
		return Outcome{}
	case result.IsError:
		return Outcome{Error: new(plainText(result.Content))}
	case len(messages.ImagesOf(result.Content)) > 0:
		return Outcome{Output: contentOf(a.session.ID, result.Content)}
	default:
		return Outcome{Output: plainText(result.Content)}
	}
}

func statusOfCall(result *messages.CallResult) string {
	switch {
	case result == nil:
		return statusInProgress
	case result.Code == messages.ToolAborted || result.Code == messages.ToolAbortedBeforeDispatch:
		return statusIncomplete
	case result.IsError:
		return statusFailed
	default:
		return statusCompleted
	}
}

// argumentsOf returns a call's arguments as JSON or, if the model wrote something else, as a string.
func argumentsOf(text string) jsontext.Value {
	if messages.Blank(text) {
		return jsontext.Value("{}")
	}
	if value := jsontext.Value(text); value.IsValid() {
		return value
	}
	quoted, _ := messages.Marshal(text)
	return quoted
}
