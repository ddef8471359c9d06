package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"troupe/internal/bench"
	"troupe/messages"
)

// lateness gathers how long after the model sent them the pieces of replies reach their subscribers.
type lateness struct {
	mu sync.Mutex
	// first is of each reply's first piece, and later of the oldest word of every other.
	first, later []time.Duration
	measuring    bool
}

var delta = messages.TypeOf(&messages.AssistantDelta{})

func (l *lateness) observe(kind, data string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if kind != delta || !l.measuring {
		return
	}
	_, text, _ := strings.Cut(data, `"text":"`)
	if strings.Contains(data, `"offset":0,`) {
		l.first = append(l.first, ageOf(text))
	} else {
		l.later = append(l.later, ageOf(text))
	}
}

func (l *lateness) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.measuring = true
}

// realistic measures agents at every stage of a conversation of ten turns. The sessions
// first take from 0 to 8 turns on a model that answers at once, and then each round is one more.
func realistic(t *trial) {
	const rounds = 2
	stages, perStage, pace := scale(t, 9, 2), scale(t, 28, 1), 10*time.Millisecond
	model := &agentModel{chunks: scale(t, 300, 3)}
	url, tool := t.serve(model), t.serve(fileServer())
	host := t.startTroupe(t.dir(), url, `passivate_after = "1h"`, "[mcp.files]", fmt.Sprintf("url = %q", tool), `approve = "allow"`)
	for !strings.Contains(host.Output(), `"mcp":"files","tools"`) {
		t.sleep(10 * time.Millisecond)
	}
	peers := append([]peer{{Host: host}}, t.startPeers(url, "-tool", tool)...)

	var measures []func() float64
	late := make([]lateness, len(peers))
	for i, p := range peers {
		p.OnEvent = late[i].observe
		crowd := t.gather(p, stages*perStage)
		for stage := 1; stage < stages; stage++ {
			must(crowd.First(stage*perStage).Run(t.ctx, bench.Load{Turns: 1}))
		}
		late[i].begin()
		measures = append(measures, func() float64 {
			if i == 0 {
				t.profile(host, 15)
			}
			before := model.calls.Load()
			// The starts are spread over one reply, so that the sessions' steps don't coincide.
			report := must(crowd.Run(t.ctx, bench.Load{Turns: 1, Ramp: pace * time.Duration(model.chunks)}))
			calls := int(model.calls.Load() - before)
			expect(calls == stepsPerTurn*report.Turns, "%d turns made %d model calls", report.Turns, calls)
			return report.CPUPerTurnMS
		})
	}
	model.pace.Store(int64(pace))
	t.againstPeers("agent turns, paced", peers, t.interleave(rounds, measures...), 1.25, 1.0/5)
	t.figure("largest request", "kB", float64(model.largest.Load())/1000, noTarget)

	first, floor := bench.PercentilesOf(late[0].first), bench.PercentilesOf(late[1].first)
	t.ratio("first token on its way, p50", "ms", first.P50, relay, floor.P50, noTarget)
	t.ratio("first token on its way, p99", "ms", first.P99, relay, floor.P99, noTarget)
	later, floor := bench.PercentilesOf(late[0].later), bench.PercentilesOf(late[1].later)
	t.figure("later token on its way, p99", "ms", later.P99, 50)
	t.ratio("later token on its way, at most", "ms", later.Max, relay, floor.Max, noTarget)
}

// againstPeers adds a row for each peer but the first, which is Troupe. Only the better engine's has a target.
func (t *trial) againstPeers(what string, peers []peer, cpu []float64, ofRelay, ofEngine float64) {
	t.ratio(what, cpuPerTurn, cpu[0], relay, cpu[1], ofRelay)
	for i := 2; i < len(peers); i++ {
		target := float64(noTarget)
		if cpu[i] == slices.Min(cpu[2:]) {
			target = ofEngine
		}
		t.ratio(what, cpuPerTurn, cpu[0], peers[i].name, cpu[i], target)
	}
}
