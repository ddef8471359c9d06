package session

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"troupe/internal/testenv"
	"troupe/messages"
)

var deeper = flag.Int("deeper", 0, "how many moves to add to each enumeration")

// TestOrderings plays every ordering of a set of moves, and checks all of the
// machine's guarantees after each move. Orderings that lead to equal states are
// followed only once.
func TestOrderings(t *testing.T) {
	inTurn := move{"go", nil, func(h *host) { h.prompt(messages.Queue, text("go")) }}
	longPrompt := move{"long prompt", nil, func(h *host) { h.prompt(messages.Queue, text(filler(40))) }}
	for _, e := range []*enumeration{
		{name: "inbox", depth: 7, moves: []move{prompting, steering, admission, modelDone, modelFails, ticking, cancelling, crashing, commitLost, commitUnheard}},
		{name: "editing", depth: 6, setup: []move{inTurn}, moves: []move{prompting, steering, promoting, removing, admission, withdrawing, clearing, modelDone}},
		{name: "tools", depth: 7, setup: []move{inTurn}, moves: []move{steering, callsTools, firstToolDone, lastToolDone, cancelling, crashing, draining, commitLost, commitUnheard}},
		{name: "questions", depth: 6, setup: []move{inTurn}, moves: []move{steering, asksAll, answering(true), answering(false), firstToolDone, cancelling, crashing, draining, commitUnheard}},
		{name: "order", depth: 8, setup: []move{inTurn, callsInOrder}, moves: []move{
			answering(true), answering(false), firstToolDone, lastToolDone, cancelling, crashing, draining, commitLost, commitUnheard,
		}},
		{name: "claims", depth: 8, setup: []move{inTurn, callsClient}, moves: []move{
			claiming, ticking, answering(true), answering(false), firstToolDone, cancelling, crashing, draining, commitLost, commitUnheard,
		}},
		{name: "commands", depth: 4, setup: []move{inTurn}, moves: []move{
			running("/goal build it", picture("a")), running("/plan think"), running("/model text"), running("/show", picture("b")),
			handlerDone, admission, withdrawing, modelDone, modelFails, cancelling, crashing,
		}},
		{name: "compaction", depth: 6, setup: []move{longPrompt, modelDone}, moves: []move{
			prompting, running("/compact"), summaryDone, summaryFails, overflows, modelDone, modelFails, cancelling, crashing, draining,
		}},
		{name: "rewinding", depth: 5, setup: []move{longPrompt, modelDone}, moves: []move{
			prompting, rewinding, admission, modelDone, running("/compact"), summaryDone, cancelling, crashing, commitUnheard,
		}},
		{name: "outage", depth: 5, setup: []move{longPrompt, modelDone, inTurn}, moves: []move{
			steering, modelDone, modelFails, modelRefuses, modelDown, checkWell, checkDown, ticking, retrying, resuming,
			running("/model text"), running("/compact"), summaryDone, cancelling, crashing, draining,
		}},
		{name: "mail", depth: 6, setup: []move{inTurn, delegating, mailDone}, moves: []move{
			messaging, modelDone, mailDone, mailUnheard, stopping, crashing, commitLost, commitUnheard,
			onChild(reporting), onChild(modelDone), onChild(mailDone), onChild(mailUnheard), onChild(crashing),
		}},
		{name: "awaited", depth: 7, setup: []move{inTurn, awaiting}, moves: []move{
			modelDone, mailDone, mailUnheard, cancelling, crashing, commitUnheard,
			onChild(modelDone), onChild(prompting), onChild(stopping), onChild(mailDone), onChild(mailUnheard),
		}},
		{name: "inheriting", depth: 5, setup: []move{inTurn, delegating, mailDone, modelDone, onChild(modelDone)}, moves: []move{
			running("/plan"), running("/model unknown"), stopping, mailDone, mailUnheard, commitUnheard,
			onChild(prompting), onChild(modelDone), onChild(mailDone),
		}},
		{name: "goal and child", depth: 6, setup: []move{running("/goal build it"), delegating, mailDone}, moves: []move{
			modelDone, mailDone, stopping, deleting, crashing, onChild(steering), onChild(modelDone), onChild(stopping), onChild(mailDone),
		}},
		{name: "timers", depth: 5, setup: []move{allowingTimers, inTurn}, moves: []move{
			scheduling(false), scheduling(true), unscheduling, sleeping, ticking, modelDone, mailDone, mailUnheard, stopping, crashing, commitLost, commitUnheard,
		}},
		{name: "sleeping child", depth: 5, setup: []move{allowingTimers, inTurn, delegating, mailDone, onChild(sleeping), onChild(modelDone), onChild(mailDone)}, moves: []move{
			running("/model unknown"), modelDone, mailDone, stopping, deleting, crashing, onChild(ticking), onChild(modelDone), onChild(mailDone), onChild(crashing),
		}},
		{name: "together", depth: 7, setup: []move{longPrompt, modelDone, inTurn}, moves: []move{
			steering, running("/compact"), running("/plan"), running("/goal build it"), asksAll, answering(true), firstToolDone,
			summaryDone, overflows, modelDone, cancelling, crashing, draining,
		}},
	} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			e.t, e.depth = t, e.depth+*deeper
			if testenv.Race {
				e.depth -= 3
			}
			e.explore()
		})
	}
}

type enumeration struct {
	name         string
	depth        int
	setup, moves []move

	t     *testing.T
	trail []move
}

func (e *enumeration) Fatalf(format string, args ...any) {
	var names []string
	for _, move := range e.trail {
		names = append(names, move.name)
	}
	e.t.Fatalf("after %q: %s", names, fmt.Sprintf(format, args...))
}

// explore goes breadth first, so that each state is met by a shortest ordering.
func (e *enumeration) explore() {
	seen := map[uint64]bool{}
	var prints fingerprinter
	frontier, played := [][]move{nil}, 0
	for range e.depth {
		var next [][]move
		for _, trail := range frontier {
			from := e.play(trail)
			for _, move := range e.moves {
				if move.can != nil && !move.can(from) {
					continue
				}
				played++
				root := e.play(append(slices.Clip(trail), move))
				root.tree.audit()
				if id := prints.of(root.tree); !seen[id] {
					seen[id], next = true, append(next, e.trail)
					for _, h := range root.tree.hosts {
						h.checkReplay()
					}
				}
			}
		}
		frontier = next
	}
	e.t.Logf("depth %d: %d moves led to %d distinct states", e.depth, played, len(seen))
}

var (
	orderingsEnv  = newEnv(standardOffer, Limits{MaxRetries: 1, MaxInbox: 4, MaxParallelTools: 2, MaxGoalRounds: 2, MaxChildren: 1})
	orderingsRoot = &messages.SessionCreated{SessionID: rootID, Model: "vision", Tools: []messages.ToolSpec{clientTool("pick"), clientTool("peek"), clientTool("pay")}}
)

// play starts a new tree and plays an ordering on its root. A machine is quick to
// run again, so nothing needs to know how to copy one.
func (e *enumeration) play(trail []move) *host {
	e.trail = trail
	root := (&tree{t: e, env: orderingsEnv, watch: func(*host, Outcome) {}}).add(orderingsRoot, nil)
	for _, move := range slices.Concat(e.setup, trail) {
		move.play(root)
	}
	return root
}
