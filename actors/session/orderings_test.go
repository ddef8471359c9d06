package session

import (
	"bytes"
	"flag"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"testing"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/registry"
)

var deeper = flag.Int("deeper", 0, "how many moves to add to each enumeration")

// TestOrderings plays every ordering of a set of moves, and checks all of the
// machine's guarantees after each move.
func TestOrderings(t *testing.T) {
	withHistory := func(h *host) {
		h.prompt(messages.Queue, text(filler(40)))
		modelDone.play(h)
	}
	inTurn := func(h *host) { h.prompt(messages.Queue, text("go")) }
	for _, set := range []struct {
		name  string
		depth int
		begin func(*host)
		moves []move
	}{
		{"inbox", 7, func(*host) {}, []move{prompting, steering, admission, modelDone, modelFails, cancelling, crashing}},
		{"editing", 5, inTurn, []move{prompting, steering, promoting, removing, admission, withdrawing, clearing, modelDone}},
		{"tools", 6, inTurn, []move{steering, callsTools, firstToolDone, lastToolDone, cancelling, crashing, draining}},
		{"questions", 5, inTurn, []move{steering, asksAll, answering(true), answering(false), firstToolDone, cancelling, crashing, draining}},
		{"commands", 4, inTurn, []move{
			running("/goal build it", picture("a")), running("/plan think"), running("/model text"), running("/show", picture("b")),
			handlerDone, admission, withdrawing, modelDone, modelFails, cancelling, crashing,
		}},
		{"compaction", 5, withHistory, []move{
			prompting, running("/compact"), summaryDone, summaryFails, overflows, modelDone, modelFails, cancelling, crashing, draining,
		}},
		{"together", 4, func(h *host) { withHistory(h); inTurn(h) }, []move{
			steering, running("/compact"), running("/plan"), running("/goal build it"), asksAll, answering(true), firstToolDone,
			summaryDone, overflows, modelDone, cancelling, crashing, draining,
		}},
	} {
		t.Run(set.name, func(t *testing.T) {
			t.Parallel()
			depth := set.depth + *deeper
			if testenv.Race {
				depth -= 2
			}
			e := &enumeration{t: t, moves: set.moves, seed: maphash.MakeSeed(), replayed: map[uint64][]byte{}}
			h := newHost(e, newEnv(standardOffer, Limits{MaxRetries: 1, MaxInbox: 4, MaxParallelTools: 2, MaxGoalRounds: 2}),
				&messages.SessionCreated{SessionID: rootID, Model: "vision", Tools: []messages.ToolSpec{{Name: "pick", InputSchema: []byte(`{"type":"object"}`)}}}, nil)
			set.begin(h)
			h.checkReplay()
			e.explore(h, 0, snapshot(e, &h.State), depth)
			t.Logf("%d orderings of %d moves, through %d states and %d distinct logs", e.orderings, depth, e.states, len(e.replayed))
		})
	}
}

type enumeration struct {
	t     *testing.T
	moves []move
	trail []string
	// replayed holds, by a hash of the log, the snapshot that it is known to fold to.
	seed              maphash.Seed
	replayed          map[uint64][]byte
	orderings, states int
}

func (e *enumeration) Fatalf(format string, args ...any) {
	e.t.Fatalf("after %q: %s", e.trail, fmt.Sprintf(format, args...))
}

func (e *enumeration) explore(h *host, hash uint64, saved []byte, depth int) {
	if e.states++; depth == 0 {
		e.orderings++
		return
	}
	for _, move := range e.moves {
		if move.can != nil && !move.can(h) {
			continue
		}
		e.trail = append(e.trail, move.name)
		next := h.clone()
		move.play(next)
		next.audit()
		hash, saved := e.checkReplay(next, hash, saved, next.log[len(h.log):])
		e.explore(next, hash, saved, depth-1)
		e.trail = e.trail[:len(e.trail)-1]
	}
}

// checkReplay loads the session as an actor would, from the last snapshot and the
// events since, once for each distinct log. By induction, the state is its fold.
func (e *enumeration) checkReplay(h *host, hash uint64, saved []byte, events []messages.Event) (uint64, []byte) {
	for _, event := range events {
		record, _ := event.Record()
		hash = maphash.Comparable(e.seed, [2]uint64{hash, maphash.Bytes(e.seed, record.JSON)})
	}
	if e.replayed[hash] == nil {
		e.replayed[hash] = snapshot(e, new(replay(e, restore(e, saved), events)))
		h.check(bytes.Equal(snapshot(e, &h.State), e.replayed[hash]), "a snapshot and the events after it load as another state")
	}
	return hash, e.replayed[hash]
}

// move is an input, or a kind of them. A nil can means that it is always possible.
type move struct {
	name string
	can  func(*host) bool
	play func(*host)
}

// ending ends the oldest job that matches.
func ending[E Effect](name string, matches func(E) bool, result Result) move {
	return move{name, func(h *host) bool { _, ok := job(h, matches); return ok }, func(h *host) {
		effect, _ := job(h, matches)
		h.end(JobOf(effect), result)
	}}
}

func running(line string, images ...messages.Block) move {
	return move{line, nil, func(h *host) { h.command(line, images...) }}
}

// answering gives the first question a yes, or the last a no.
func answering(yes bool) move {
	return move{fmt.Sprint("answer ", yes), func(h *host) bool { return len(h.Questions) > 0 }, func(h *host) {
		question := h.Questions[len(h.Questions)-1]
		answer := &messages.Respond{Approve: &yes, Text: "no"}
		if yes {
			question = h.Questions[0]
		}
		if answer.QuestionID = question.QuestionID; yes && question.Kind == messages.AskApproval {
			answer.Text = ""
		}
		h.check(h.request(answer).Replies[0].Refusal == nil, "a fitting answer is refused")
	}}
}

func isReserved(p place) bool  { return p.request == nil }
func hasFollowUp(h *host) bool { return len(h.Inbox.FollowUps) > 0 }

var (
	prompting = move{"prompt", nil, func(h *host) { h.prompt(messages.Queue, text("q")) }}
	steering  = move{"steer", nil, func(h *host) { h.prompt(messages.Steer, text("s")) }}
	// admission begins an upload, or ends the one that is under way.
	admission = move{"admission", nil, func(h *host) {
		if i := slices.IndexFunc(h.line, isReserved); i >= 0 {
			h.requestAs(h.line[i].ticket, &messages.Prompt{Mode: messages.Steer, Content: []messages.Block{picture("a")}})
		} else {
			h.request(&messages.Reserve{For: messages.ForPrompt})
		}
	}}
	withdrawing = move{"withdraw", func(h *host) bool { return len(h.line)+len(h.unanswered) > 0 }, func(h *host) {
		if len(h.unanswered) > 0 {
			h.requestAs(h.unanswered[0], &messages.Withdraw{})
		} else {
			h.requestAs(h.line[0].ticket, &messages.Withdraw{})
		}
	}}
	promoting = move{"promote", hasFollowUp, func(h *host) {
		last := h.Inbox.FollowUps[len(h.Inbox.FollowUps)-1]
		h.request(&messages.Edit{MessageID: last.MessageID, EditRequest: messages.EditRequest{Mode: messages.Steer, Text: new("e")}})
	}}
	removing = move{"remove", func(h *host) bool { return h.Inbox.Len() > 0 }, func(h *host) {
		h.request(&messages.Remove{MessageID: h.Inbox.items()[0].MessageID})
	}}
	cancelling = move{"cancel", nil, func(h *host) {
		h.env.Draft = func(Job) []messages.Block { return say("half") }
		h.request(&messages.Cancel{})
	}}
	clearing = move{"cancel and clear", nil, func(h *host) { h.request(&messages.Cancel{ClearInbox: true}) }}
	// crashing restarts from a copy of the state, which is known to be the fold of the log.
	crashing = move{"crash", nil, func(h *host) { h.restart(cloneState(h.State)) }}
	draining = move{"drain", func(h *host) bool { return !h.env.Draining }, func(h *host) { h.env.Draining = true }}

	modelDone = ending("model done", isStep, replies(text("a")))
	// modelFails is retried once, and then ends the turn.
	modelFails = ending("model fails", isStep, fails(messages.FailureOverloaded, 529))
	overflows  = ending("overflow", isStep, fails(messages.FailureOverflow, 400))
	callsTools = ending("three calls", isStep, replies(calls("look", "{}"), calls("write", "{}"), calls("look", "{}")))
	asksAll    = ending("four questions", isStep, replies(
		calls("deploy", "{}"), calls("exit_plan_mode", `{"plan":"p"}`), calls("ask_user_question", `{"question":"q"}`), calls("pick", "{}")))
	summaryDone   = ending("summary done", isSummary, replies(text("summary")))
	summaryFails  = ending("summary blank", isSummary, replies(text(" ")))
	firstToolDone = ending[RunTool]("first tool done", nil, ToolFinished{Content: say("r")})
	lastToolDone  = move{"last tool done", func(h *host) bool { return len(h.tools) > 1 }, func(h *host) {
		h.end(JobOf(h.jobs[len(h.jobs)-1]), ToolFinished{Code: messages.ToolFailed})
	}}
	handlerDone = ending[RunHandler]("handler done", nil, HandlerFinished{Output: registry.CommandOutput{Send: []messages.Block{picture("b")}}})
)

// clone returns a host that can go on apart from h.
func (h *host) clone() *host {
	c, m := *h, *h.Machine
	c.Machine, m.State = &m, cloneState(m.State)
	c.log, c.accepted, c.ran = slices.Clip(c.log), slices.Clip(c.accepted), slices.Clip(c.ran)
	c.jobs, c.unanswered = slices.Clone(c.jobs), slices.Clone(c.unanswered)
	m.line, m.handlers, m.backlog, m.tools = slices.Clone(m.line), slices.Clone(m.handlers), slices.Clip(m.backlog), maps.Clone(m.tools)
	m.step, m.summariser = clonePointer(m.step), clonePointer(m.summariser)
	return &c
}

// cloneState copies what events change in place. The family stays shared: no move has children.
func cloneState(s State) State {
	s.Inbox = Inbox{slices.Clone(s.Inbox.Steers), slices.Clone(s.Inbox.FollowUps), slices.Clone(s.Inbox.Held)}
	s.Questions, s.Commands = slices.Clone(s.Questions), slices.Clone(s.Commands)
	if s.Turn = clonePointer(s.Turn); s.Turn != nil {
		s.Turn.Calls = slices.Clone(s.Turn.Calls)
	}
	t := &s.Transcript
	t.Entries, t.Images, t.Omitted = slices.Clone(t.Entries), slices.Clip(t.Images), maps.Clone(t.Omitted)
	for i := range t.Entries {
		t.Entries[i].Results = slices.Clone(t.Entries[i].Results)
	}
	return s
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
