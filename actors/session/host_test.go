package session

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"troupe/messages"
	"troupe/registry"
)

const rootID = "ses_rootrootrootrootroot"

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// fataler is a test, a benchmark or a run of a property.
type fataler interface {
	Fatalf(format string, args ...any)
}

// host stands in for the actor around one machine. It keeps the log and the jobs
// under way, and holds each outcome to the machine's guarantees.
type host struct {
	*Machine
	t fataler
	// tree is nil for a session that is tested alone.
	tree *tree
	env  Env
	log  []messages.Event
	// jobs are the effects that have been neither stopped nor answered.
	jobs []Effect
	// tickets counts the requests, and unanswered are those that wait for a reply.
	tickets    messages.Ticket
	unanswered []messages.Ticket
	// accepted are the callers' messages that were acknowledged, in that order.
	accepted []acknowledged
	// ran holds the id of each outside call that was started since the last reply, and must not be again.
	ran []string
	// watch, unless nil, sees each outcome.
	watch func(*host, Outcome)
}

type acknowledged struct {
	ticket messages.Ticket
	id     string
}

func newEnv(offer *registry.Offer, limits Limits) Env {
	return Env{Now: epoch, Offer: offer, Limits: new(limits.WithDefaults()), Draft: func(Job) []messages.Block { return nil }}
}

// newHost starts a session that begins with history, which is empty unless it is a fork.
func newHost(t fataler, env Env, settings *messages.SessionCreated, history []messages.Event) *host {
	state := replay(t, State{}, history)
	log := slices.Concat(history, state.Begin(epoch, settings))
	h := &host{t: t, env: env, log: log}
	h.restart(state)
	return h
}

func newRoot(t fataler, model string) *host {
	return newHost(t, newEnv(standardOffer, Limits{}), &messages.SessionCreated{SessionID: rootID, Model: model}, nil)
}

// restart loses everything but the log, of which state is the fold.
func (h *host) restart(state State) {
	h.Machine, h.jobs, h.unanswered, h.env.Draining = New(messages.Operator, state), nil, nil, false
	h.carryOut(h.Resume(h.env))
}

// crash folds the log as it is. That it would be the same after a trip through the store is for checkReplay.
func (h *host) crash() {
	var state State
	for _, event := range h.log {
		state.Apply(event)
	}
	h.restart(state)
}

func (h *host) request(request messages.Request) Outcome {
	h.tickets++
	return h.requestAs(h.tickets, request)
}

func (h *host) requestAs(ticket messages.Ticket, request messages.Request) Outcome {
	if h.NeedsAncestors(request) {
		if out := h.carryOut(h.Inherit(h.env, h.tree.ancestors(h))); len(out.Replies) > 0 {
			// The commit failed, and the caller with it.
			return out
		}
	}
	if _, withdraws := request.(*messages.Withdraw); !withdraws {
		h.unanswered = append(h.unanswered, ticket)
	}
	return h.carryOut(h.Request(h.env, ticket, request))
}

func (h *host) prompt(mode messages.Mode, content ...messages.Block) Outcome {
	return h.request(&messages.Prompt{Mode: mode, Content: content})
}

func (h *host) command(line string, images ...messages.Block) {
	name, args, _ := registry.ParseCommand(line)
	h.request(&messages.RunCommand{Name: name, Args: args, Attachments: images})
}

// tick lets time pass until the session is next due, and wakes it.
func (h *host) tick() {
	h.env.Now = h.WakeAt()
	h.request(&messages.Inspect{})
}

// end brings back a job's result.
func (h *host) end(job Job, result Result) {
	h.forget(job)
	h.carryOut(h.Result(h.env, job, result))
}

func (h *host) forget(job Job) {
	h.jobs = slices.DeleteFunc(h.jobs, func(effect Effect) bool { return JobOf(effect) == job })
}

// job returns the oldest job of a kind that matches. A nil matches takes any.
func job[E Effect](h *host, matches func(E) bool) (found E, ok bool) {
	for _, effect := range h.jobs {
		if candidate, ok := effect.(E); ok && (matches == nil || matches(candidate)) {
			return candidate, true
		}
	}
	return found, false
}

func isStep(call CallModel) bool    { return call.Stream != nil }
func isSummary(call CallModel) bool { return call.Stream == nil }

var commitFailure = messages.Errorf(messages.HostUnavailable, "the commit failed")

// failCommit does what an actor does when its store fails: it lets nothing out, and restarts from the log.
func (h *host) failCommit(out Outcome) Outcome {
	if h.tree.fault == faultAfterWrite {
		h.log = append(h.log, out.Events...)
	}
	h.tree.fault = noFault
	h.crash()
	return Outcome{Replies: []Reply{{Refusal: commitFailure}}}
}

func (h *host) carryOut(out Outcome) Outcome {
	if h.tree != nil && h.tree.fault != noFault && len(out.Events) > 0 {
		return h.failCommit(out)
	}
	for _, event := range out.Events {
		h.log = append(h.log, event)
		h.check(event.Seq == uint64(len(h.log)), "the log has a gap")
		if _, replied := event.Data.(*messages.AssistantMessage); replied {
			h.ran = nil
		}
		if _, ended := event.Data.(*messages.RunEnded); ended && h.tree != nil {
			h.tree.checkNoneWorksBelow(h)
		}
	}
	for _, reply := range out.Replies {
		h.answer(reply)
	}
	for _, effect := range out.Effects {
		h.start(effect)
	}
	if h.watch != nil && len(out.Events)+len(out.Replies)+len(out.Effects) > 0 {
		h.watch(h, out)
	}
	h.checkAtRest()
	return out
}

func (h *host) answer(reply Reply) {
	i := slices.Index(h.unanswered, reply.Ticket)
	h.check(i >= 0, "a request got a second reply")
	if !reply.Provisional {
		h.unanswered = slices.Delete(h.unanswered, i, i+1)
	}
	if accepted, ok := reply.Value.(messages.Accepted); ok {
		h.accepted = append(h.accepted, acknowledged{reply.Ticket, accepted.MessageID})
	}
}

func (h *host) start(effect Effect) {
	switch effect := effect.(type) {
	case Stop:
		h.forget(effect.Job)
		return
	case CallModel:
		h.check(!h.env.Draining, "a model is called during a drain")
		if err := checkRequest(effect); err != nil {
			h.t.Fatalf("invalid request: %v\n%s", err, h.story())
		}
	case RunTool:
		h.check(!h.env.Draining, "a tool starts during a drain")
		if !slices.Contains(repeatables, effect.Tool.Name) {
			h.check(!slices.Contains(h.ran, effect.Call.CallID), "a tool starts twice")
			h.ran = append(h.ran, effect.Call.CallID)
		}
	}
	h.jobs = append(h.jobs, effect)
}

// checkAtRest holds the guarantees on what a decision leaves behind.
func (h *host) checkAtRest() {
	var steps, summaries, tools int
	for _, effect := range h.jobs {
		switch effect := effect.(type) {
		case CallModel:
			if isStep(effect) {
				steps++
			} else {
				summaries++
			}
		case RunTool:
			tools++
		}
	}
	h.checkCalls()
	h.check(h.Features.Timers.WakeAt().IsZero() || h.Features.Timers.WakeAt().After(h.env.Now), "a timer is overdue")
	idle := h.Status() == messages.Idle
	h.check(!idle || h.Inbox.Len()+len(h.Inbox.Held) == 0, "an idle session's inbox is not empty")
	goal := h.Summary().Goal
	h.check(!idle || goal == nil || goal.Phase != messages.GoalActive || h.WorksElsewhere() || h.Sleeps(), "an active goal waits for nothing")
	h.check(steps <= 1 && summaries <= 1 && tools <= h.env.Limits.MaxParallelTools, "too many jobs run at once")
	h.check(!idle || steps+summaries+tools == 0, "an idle session has a job")
	h.check(h.Turn == nil || h.Turn.Wait == nil || steps == 0 && (h.env.Draining || h.Queued() || h.WakeAt().After(h.env.Now)), "a turn that waits has a call, or is overdue")
	h.check(h.env.Draining || len(h.jobs) > 0 || !h.Unfinished(), "unfinished work has nothing to drive it")
	h.check(!h.Quiet() || len(h.jobs)+len(h.unanswered) == 0, "a quiet machine owes a reply or has a job")
	h.check(len(h.unanswered) <= len(h.line)+len(h.Commands), "a request will never get its reply")
}

func (h *host) check(holds bool, broken string) {
	if !holds {
		h.t.Fatalf("%s\n%s", broken, h.story())
	}
}

// story tells the end of the log.
func (h *host) story() string {
	var lines []string
	for _, event := range h.log[max(len(h.log)-60, 0):] {
		lines = append(lines, fmt.Sprintf("%4d %s", event.Seq, showEvent(event)))
	}
	return strings.Join(lines, "\n")
}

// replay folds events into state, as they would come back from the store.
func replay(t fataler, state State, events []messages.Event) State {
	for _, event := range events {
		record, err := event.Record()
		if err == nil {
			event, err = record.Event()
		}
		if err != nil {
			t.Fatalf("the event %s does not survive the store: %v", record.Type, err)
		}
		state.Apply(event)
	}
	return state
}

func snapshot(t fataler, state *State) []byte {
	encoded, err := messages.Marshal(state)
	if err != nil {
		t.Fatalf("there is no snapshot: %v", err)
	}
	return encoded
}

func restore(t fataler, snapshot []byte) (state State) {
	if err := messages.Unmarshal(snapshot, &state); err != nil {
		t.Fatalf("the snapshot is unreadable: %v", err)
	}
	return state
}

// unused is the provider, tool and handler of a host whose jobs the test ends itself.
type unused struct{ registry.Provider }

func unusedRun[In, Out any](context.Context, In) (Out, error) { panic("the machine ran a job itself") }

var standardOffer = newOffer(
	messages.ModelInfo{Name: "vision", Images: new(true), ContextWindow: 100_000},
	messages.ModelInfo{Name: "text", Images: new(false), ContextWindow: 100_000},
	messages.ModelInfo{Name: "small", ContextWindow: 8000},
	messages.ModelInfo{Name: "few", MaxImages: 4, MaxImageBytes: 8000},
	messages.ModelInfo{Name: "unknown"},
)

var fallbacksOf = map[string][]string{"backed": {"retired", "text", "vision"}}

// newOffer has the tools look, write and deploy (which asks), and the commands
// /show (which takes images) and /ping.
func newOffer(models ...messages.ModelInfo) *registry.Offer {
	r := NewRegistry()
	tool, command := unusedRun[registry.ToolCall, registry.ToolOutput], unusedRun[registry.CommandCall, registry.CommandOutput]
	errs := []error{
		r.AddTool(registry.Tool{ToolSpec: messages.ToolSpec{Name: "look", ReadOnly: true}, Run: tool}),
		r.AddTool(registry.Tool{ToolSpec: messages.ToolSpec{Name: "write"}, Run: tool}),
		r.AddTool(registry.Tool{ToolSpec: messages.ToolSpec{Name: "deploy"}, Ask: true, Run: tool}),
		r.AddCommand(registry.Command{CommandInfo: messages.CommandInfo{Name: "show", Input: &messages.CommandInput{Images: true}}, Run: command}),
		r.AddCommand(registry.Command{CommandInfo: messages.CommandInfo{Name: "ping"}, Run: command}),
	}
	for _, model := range models {
		errs = append(errs, r.AddModel(registry.Model{ModelInfo: model, Provider: unused{}, Fallback: fallbacksOf[model.Name]}))
	}
	for _, err := range errs {
		if err != nil {
			panic(err)
		}
	}
	return r.Offer(messages.Operator)
}

func text(text string) messages.Block { return messages.Text(text) }

// filler is text of about so many tokens.
func filler(tokens int) string { return strings.Repeat("abc ", tokens) }

func picture(name string) messages.Block {
	return messages.Image(messages.Ref{AttachmentID: "sha256:" + name, MediaType: "image/png", Bytes: 300, Width: 32, Height: 1, Name: name})
}

func calls(name, arguments string) messages.Block {
	return messages.Block{Type: messages.BlockToolCall, Name: name, Arguments: arguments}
}

var outage = ModelUnavailable{Failure: fails(messages.FailureOverloaded, 503).Failure}

func replies(content ...messages.Block) ModelReplied { return ModelReplied{Content: content} }

func fails(kind messages.FailureKind, status int) ModelFailed {
	return ModelFailed{Failure: &messages.Failure{Kind: kind, Status: status, Message: "the provider says " + string(kind)}}
}
