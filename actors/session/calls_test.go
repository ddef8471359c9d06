package session

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/registry"
)

// markedOffer has tools with each mark: look is read-only, save idempotent, fetch
// parallel, and write has none. The server notes has instructions, and mail is down.
var markedOffer = func() *registry.Offer {
	r := NewRegistry()
	run := unusedRun[registry.ToolCall, registry.ToolOutput]
	named := func(name string) messages.ToolSpec { return messages.ToolSpec{Name: name} }
	err := r.SetToolGroup("all", []registry.Tool{
		{ToolSpec: messages.ToolSpec{Name: "look", ReadOnly: true}, Run: run},
		{ToolSpec: named("write"), Run: run},
		{ToolSpec: named("deploy"), Ask: true, Run: run},
		{ToolSpec: named("refund"), Ask: true, UserMayApprove: true, Run: run},
		{ToolSpec: named("save"), Idempotent: true, Run: run},
		{ToolSpec: named("fetch"), Parallel: true, Run: run},
		{ToolSpec: named("notes__add"), Instructions: "Search first.", Run: run},
		{ToolSpec: named("notes__search"), Instructions: "Search first.", Run: run},
	})
	if err == nil {
		err = r.AddModel(registry.Model{ModelInfo: messages.ModelInfo{Name: "vision"}, Provider: unused{}})
	}
	if err != nil {
		panic(err)
	}
	r.SetToolGroupDown("mail", true)
	return r.Offer(messages.Operator)
}()

// clientTool declares a client's tool. Three names have a meaning: peek is
// read-only, pay asks first, and rate takes an integer.
func clientTool(name string) messages.ToolSpec {
	spec := messages.ToolSpec{Name: name, ReadOnly: name == "peek", Ask: name == "pay", InputSchema: []byte(`{"type":"object"}`)}
	if name == "rate" {
		spec.InputSchema = []byte(`{"type":"object","properties":{"score":{"type":"integer"}},"required":["score"]}`)
	}
	return spec
}

// writers are the tests' tools whose calls must run alone, and repeatables those that may run again.
var (
	writers     = []string{"write", "deploy", "refund", "save", "pick", "pay", "rate"}
	repeatables = []string{"look", "save"}
)

// checkCalls holds the rule that a call which writes is the first that is open, and the only one under way.
func (h *host) checkCalls() {
	if h.Turn == nil {
		return
	}
	behindWriter := false
	for i, call := range h.Turn.Calls {
		writes := slices.Contains(writers, call.Name)
		h.check(call.Stage == undispatched || !behindWriter && (i == 0 || !writes), "a call is under way beside one that writes, or out of order")
		behindWriter = behindWriter || writes
	}
	first := h.firstDeadline()
	h.check(first.IsZero() || first.After(h.env.Now), "a lease has run out, and its call still waits")
}

// auditClaims holds the log to one claim for each question.
func (h *host) auditClaims() {
	var claimed []string
	for _, event := range h.log {
		if claim, ok := event.Data.(*messages.QuestionClaimed); ok {
			h.check(!slices.Contains(claimed, claim.QuestionID), "two clients hold one call")
			claimed = append(claimed, claim.QuestionID)
		}
	}
}

var (
	callsInOrder = ending("writes and reads", isStep, replies(
		calls("deploy", "{}"), calls("look", "{}"), calls("look", "{}"), calls("write", "{}")))
	callsClient = ending("client calls", isStep, replies(calls("peek", "{}"), calls("peek", "{}"), calls("pay", "{}"), calls("look", "{}")))
	claiming    = move{"claim", func(h *host) bool { return len(h.Questions) > 0 }, func(h *host) {
		h.request(&messages.Claim{QuestionID: h.Questions[0].QuestionID})
	}}
)

// A log from before calls were ordered can have all of a reply's approvals open at once.
func TestApprovalsThatWereAllOpenStillRunInOrder(t *testing.T) {
	h := newRoot(t, "vision")
	h.prompt(messages.Queue, text("go"))
	ending("", isStep, replies(calls("deploy", "{}"), calls("deploy", "{}"))).play(h)
	first, second := h.Turn.Calls[0].ID, h.Turn.Calls[1].ID
	d := h.newDecision(h.env)
	d.Ask(messages.Question{Kind: messages.AskApproval, CallID: second})

	approve := func(question messages.Question) []Effect {
		return h.Request(h.env, 1, &messages.Respond{QuestionID: question.QuestionID, Approve: new(true)}).Effects
	}
	assert.Empty(t, approve(h.Questions[1]))
	assert.False(t, h.Unfinished())
	effects := approve(h.Questions[0])
	require.Len(t, effects, 1)
	assert.Equal(t, first, effects[0].(RunTool).Call.CallID)
	assert.Equal(t, second, h.Result(h.env, JobOf(effects[0]), ToolFinished{}).Effects[0].(RunTool).Call.CallID)
}
