package session

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/actors/session/internal/blocks"
	"troupe/internal/testenv"
	"troupe/messages"
)

var treeRuns = flag.Int("trees", 10_000, "how many trees to simulate")

// TestTreeSimulation runs seeded trees of sessions whose models act at random,
// while mail is delayed, repeated and lost, sessions crash, and callers write,
// cancel, stop, delete, set goals and switch models and modes.
func TestTreeSimulation(t *testing.T) {
	const shards = 2
	runs := *treeRuns
	if testenv.Race {
		runs /= 25
	}
	for shard := range shards {
		t.Run(fmt.Sprint("shard ", shard), func(t *testing.T) {
			t.Parallel()
			seen := map[string]int{}
			for seed := shard; seed < runs; seed += shards {
				simulate(t, uint64(seed), seen)
			}
			t.Log(seen)
			for _, what := range []string{"repeat", "lost", "crash", "held", "shelved", "awaited", "stop", "delete", "budget", "grandchild", "skipped", "inherited", "several answers", "goal waits", "run", "status", "timer"} {
				assert.Positive(t, seen[what], "no run met the case %q", what)
			}
		})
	}
}

type simulation struct {
	tree
	*rand.Rand
	test *testing.T
	seed uint64
	seen map[string]int
	// chatty models answer each other for ever.
	chatty bool
	// strays are copies of mail that may still arrive.
	strays []messages.Mail
	notes  int
}

func (s *simulation) Fatalf(format string, args ...any) {
	s.test.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

func simulate(t *testing.T, seed uint64, seen map[string]int) {
	const (
		troubled = 40
		patience = 2000
	)
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), test: t, seed: seed, seen: seen, chatty: seed%8 == 0}
	s.tree = tree{t: s, watch: s.count, env: newEnv(standardOffer, Limits{MaxInbox: 1 + s.IntN(3), MaxChildren: 5, MaxRetries: 1, TokenBudget: 32})}
	root := s.add(&messages.SessionCreated{SessionID: rootID, Model: "vision", AllowedTools: &[]string{"subagent", "send_message", "interrupt_agent", "report", "set_timer"}}, nil)
	root.prompt(messages.Queue, text("go"))
	for moves, busy := 0, true; busy; moves++ {
		switch {
		case moves < troubled && !s.chatty && s.IntN(8) == 0:
			s.meddle()
		case moves < troubled && s.IntN(8) == 0:
			s.misfortune()
		default:
			busy = s.work(moves < troubled)
		}
		s.checkInheritance()
		root.check(moves < patience, "the tree does not come to rest")
	}
	root.check(!s.chatty || s.overBudget(), "something other than the budget stopped the exchange")
	for _, h := range s.hosts {
		h.check(h.Status() == messages.Idle && h.Quiet(), "a session waits for ever")
	}
	s.audit()
	s.checkUsage()
	// This costs as much as a run.
	if s.IntN(10) == 0 {
		s.anyHost().checkReplay()
	}
}

func (s *simulation) anyHost() *host { return s.hosts[s.IntN(len(s.hosts))] }

func (s *simulation) count(h *host, out Outcome) {
	for _, event := range out.Events {
		switch data := event.Data.(type) {
		case *messages.InboxHeld:
			s.seen["held"]++
		case *messages.UserMessage:
			if h.Turn == nil {
				s.seen["shelved"]++
			}
		case *messages.MailSettled:
			if data.Skipped {
				s.seen["skipped"]++
			}
		case *messages.PlanChanged:
			if data.Inherited {
				s.seen["inherited"]++
			}
		case *messages.TurnEnded:
			if goal := h.Summary().Goal; h.Turn == nil && goal != nil && goal.Phase == messages.GoalActive {
				s.seen["goal waits"]++
			}
			s.seen[string(data.Reason)]++
		case *messages.TimerFired:
			s.seen["timer"]++
		case *messages.RunEnded:
			s.seen["run"]++
		case *messages.MailSent:
			if s.seen[string(data.Kind)]++; data.Await {
				s.seen["awaited"]++
			}
			if strings.HasPrefix(messages.TextOf(data.Content), "[Answer 1 of") {
				s.seen["several answers"]++
			}
			if data.Kind == messages.MailStart && h.Settings.ParentID() != "" {
				s.seen["grandchild"]++
			}
		}
	}
}

// meddle plays a caller.
func (s *simulation) meddle() {
	switch h := s.anyHost(); s.IntN(10) {
	case 0:
		h.prompt(messages.Queue, text("more"))
	case 1:
		h.prompt(messages.Steer, text("more"))
	case 7:
		h.command("/goal work")
	case 8:
		h.command("/plan")
	case 9:
		h.command("/plan off")
	case 2:
		h.request(&messages.StartChild{Content: blocks.Textf("%s", s.note())})
	case 3:
		h.request(&messages.Cancel{})
	case 4:
		h.request(&messages.Cancel{Descendants: true})
	case 5:
		h.command("/model " + []string{"unknown", "vision"}[s.IntN(2)])
	case 6:
		if ids := h.Features.Subagents.ChildIDs(); len(ids) > 0 {
			h.request(&messages.DeleteChild{ChildID: ids[s.IntN(len(ids))]})
		}
	}
}

func (s *simulation) misfortune() {
	if len(s.strays) == 0 || s.IntN(2) == 0 {
		s.seen["crash"]++
		s.anyHost().crash()
		return
	}
	// A courier ends with its sender, and a repeat makes no session.
	if mail := s.strays[s.IntN(len(s.strays))]; s.find(mail.From) != nil && s.find(mail.To) != nil {
		s.seen["repeat"]++
		s.deliverOnce(mail)
	}
}

// work approves a call, lets a timer fire or takes up one of all the tree's jobs, and reports false if there is none.
func (s *simulation) work(lossy bool) bool {
	total := 0
	for _, h := range s.hosts {
		if len(h.Questions) > 0 {
			answering(true).play(h)
			return true
		}
		total += len(h.jobs)
	}
	if i := slices.IndexFunc(s.hosts, (*host).Sleeps); i >= 0 && (total == 0 || s.IntN(8) == 0) {
		s.hosts[i].tick()
		return true
	}
	if total == 0 {
		return false
	}
	pick, i := s.IntN(total), 0
	for ; pick >= len(s.hosts[i].jobs); i++ {
		pick -= len(s.hosts[i].jobs)
	}
	switch h := s.hosts[i]; effect := h.jobs[pick].(type) {
	case CallModel:
		h.end(effect.Job, s.think(h))
	case CheckModel:
		h.end(effect.Job, fails(messages.FailureAuth, 401))
	case Post:
		result := s.deliverOnce(effect.Mail)
		if result.Refusal == nil {
			s.strays = append(s.strays, effect.Mail)
		}
		if lossy && s.IntN(5) == 0 {
			s.seen["lost"]++
		} else {
			h.end(effect.Job, result)
		}
	}
	return true
}

// note is text that no other mail has.
func (s *simulation) note() string {
	s.notes++
	return fmt.Sprintf("note %d.", s.notes)
}

func (s *simulation) think(h *host) Result {
	switch {
	case s.overBudget():
		return fails(messages.FailureBudget, 0)
	case !s.chatty && s.IntN(20) == 0:
		return fails(messages.FailureAuth, 401)
	}
	reply := replies(text(s.note()))
	// Without a count of its input, a reply would be charged an estimate, which spends the whole budget.
	reply.Usage = messages.Usage{InputTokens: 1, OutputTokens: 1}
	switch children := h.Features.Subagents.ChildIDs(); {
	case !s.chatty:
		for range s.IntN(3) / (1 + h.Turn.Steps/2) {
			reply.Content = append(reply.Content, s.anyCall(h, children))
		}
	case h.Settings.ParentID() != "" || h.Turn.Steps > 0 && h.Transcript.Entries[len(h.Transcript.Entries)-1].IsReply():
	case len(children) == 0:
		reply.Content = append(reply.Content, s.start(true))
	default:
		reply.Content = append(reply.Content, s.message(children[0], messages.Queue))
	}
	return reply
}

func (s *simulation) start(background bool) messages.Block {
	return calls("subagent", fmt.Sprintf(`{"description":"d","prompt":%q,"run_in_background":%t,"fork":%t}`, s.note(), background, s.IntN(8) == 0))
}

func (s *simulation) message(to string, mode messages.Mode) messages.Block {
	return calls("send_message", fmt.Sprintf(`{"subagent_id":%q,"message":%q,"mode":%q}`, to, s.note(), mode))
}

func (s *simulation) anyCall(h *host, children []string) messages.Block {
	switch choice := s.IntN(11); {
	case choice == 10:
		return calls("set_timer", `{"after":"1h","note":"n"}`)
	case choice < 4 && len(children) > 0:
		return s.message(children[s.IntN(len(children))], []messages.Mode{messages.Queue, messages.Steer}[choice%2])
	case choice < 7 && h.Settings.ParentID() != "":
		return calls("report", fmt.Sprintf(`{"output":%q}`, s.note()))
	case choice == 7:
		return calls("interrupt_agent", fmt.Sprintf(`{"agent_id":%q}`, s.anyHost().ID()))
	default:
		return s.start(s.IntN(3) > 0)
	}
}

// own returns the log of a session's own life, without what a fork began with.
func (h *host) own() []messages.Event {
	for i, event := range slices.Backward(h.log) {
		if _, created := event.Data.(*messages.SessionCreated); created {
			return h.log[i:]
		}
	}
	return nil
}

// checkMail holds the receiver's log to have each piece of the sender's mail once, in order,
// apart from what a receiver at rest may be spared.
// Unless the tree is at rest, the last pieces may still be on their way.
func checkMail(sender, receiver *host, atRest bool) {
	var sent []*messages.MailSent
	for _, event := range sender.own() {
		mail, ok := event.Data.(*messages.MailSent)
		// An interrupt of one's own parent is refused, and leaves no trace.
		if ok && mail.To == receiver.ID() && (mail.Kind != messages.MailInterrupt || mail.To != sender.Settings.ParentID()) {
			sent = append(sent, mail)
		}
	}
	var (
		// effects holds the seq of the mail behind each message; claimed, the last of them by mode.
		effects = map[string]*messages.MailSent{}
		claimed = map[messages.Mode]uint64{}
		log     = receiver.own()
	)
	for i, event := range log {
		switch data := event.Data.(type) {
		case *messages.MailReceived:
			if data.From != sender.ID() {
				continue
			}
			for len(sent) > 0 && sent[0].Seq < data.Seq && skippable(sent[0]) {
				sent = sent[1:]
			}
			receiver.check(len(sent) > 0 && sent[0].Seq == data.Seq, "mail is repeated, skipped or out of order")
			if mail := sent[0]; len(mail.Content) > 0 {
				id, content := effectOf(log[i+1])
				receiver.check(strings.Contains(messages.TextOf(content), messages.TextOf(mail.Content)), "mail is received and has no effect")
				effects[id] = mail
			}
			sent = sent[1:]
		case *messages.UserMessage:
			if data.Sender == sender.ID() {
				mail := effects[data.MessageID]
				receiver.check(mail != nil && mail.Seq > claimed[mail.Mode], "mail reaches the transcript twice, or out of order")
				claimed[mail.Mode] = mail.Seq
				delete(effects, data.MessageID)
			}
		}
	}
	delete(effects, "")
	sent = slices.DeleteFunc(sent, skippable)
	receiver.check(!atRest || len(sent)+len(effects) == 0, "mail never reaches the transcript")
}

func skippable(mail *messages.MailSent) bool { return (*messages.Mail)(mail).Skippable() }

// effectOf returns what mail became: a message with an id, or the result of a call.
func effectOf(event messages.Event) (id string, content []messages.Block) {
	switch data := event.Data.(type) {
	case *messages.InboxAdded:
		return data.MessageID, data.Content
	case *messages.InboxHeld:
		return data.MessageID, data.Content
	case *messages.ToolResult:
		return "", data.Content
	default:
		return "", nil
	}
}
