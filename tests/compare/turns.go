package main

import (
	"fmt"
	"time"

	"troupe/attachment/imagetest"
	"troupe/internal/bench"
	"troupe/messages"
)

// cpuPerTurn is the unit of the rows that are plotted.
const cpuPerTurn = "ms CPU/turn"

// measureTurns returns a measure of the CPU per turn of a load.
func (t *trial) measureTurns(crowd *bench.Sessions, load bench.Load) func() float64 {
	return func() float64 { return must(crowd.Run(t.ctx, load)).CPUPerTurnMS }
}

// measureFresh is measureTurns on new sessions each time, so that every round meets the same history.
func (t *trial) measureFresh(target bench.Target, sessions, turns int) func() float64 {
	return func() float64 {
		crowd := t.gather(target, sessions)
		defer crowd.Close()
		return t.measureTurns(crowd, bench.Load{Turns: turns})()
	}
}

// shortTurns compares sessions whose history stays short.
func (t *trial) shortTurns(what string, model *bench.Model, rounds, sessions, turns int) {
	url := t.serve(model)
	host := t.startTroupe(t.dir(), url)
	peers := append([]peer{{Host: host}}, t.startPeers(url)...)
	var warmUps, measures []func() float64
	for _, p := range peers {
		warmUps, measures = append(warmUps, t.measureFresh(p, sessions, 1)), append(measures, t.measureFresh(p, sessions, turns))
	}
	t.interleave(1, warmUps...)
	t.profile(host, 10)
	t.againstPeers(what, peers, t.interleave(rounds, measures...), 2, noTarget)
}

func single(t *trial) { t.shortTurns("short turns, 1 session", instant(), 15, 1, scale(t, 30, 2)) }

func busy(t *trial) {
	t.shortTurns("short turns, 256 sessions", instant(), 3, scale(t, 256, 4), scale(t, 10, 2))
}

func paced(t *trial) {
	model := &bench.Model{Chunks: scale(t, 32, 2), Pace: 20 * time.Millisecond}
	t.shortTurns("short turns, 256 sessions, paced", model, 3, scale(t, 256, 4), scale(t, 3, 1))
}

// heavyTurns compares sessions that were first given a large history, and
// returns Troupe.
func (t *trial) heavyTurns(what string, model *bench.Model, sessions int, history bench.Load, turns int) *bench.Host {
	url := t.serve(model)
	host := t.startTroupe(t.dir(), url, `passivate_after = "1h"`)
	var (
		measures []func() float64
		sizes    []float64
	)
	for _, target := range []bench.Target{host, t.startRelay(url)} {
		crowd := t.gather(target, sessions)
		must(crowd.Run(t.ctx, history))
		measures = append(measures, t.measureTurns(crowd, bench.Load{Turns: turns}))
		sizes = append(sizes, float64(model.TakeCalls().Largest)/1024)
	}
	expect(sizes[0] >= sizes[1], "Troupe sent %.0f KiB, and the relay %.0f", sizes[0], sizes[1])
	t.profile(host, 10)
	cpu := t.interleave(5, measures...)
	t.ratio(what, cpuPerTurn, cpu[0], relay, cpu[1], noTarget)
	t.ratio("request", "KiB", sizes[0], relay, sizes[1], noTarget)
	return host
}

// long measures turns 251 to 350.
func long(t *trial) {
	t.heavyTurns("turn 300", instant(), scale(t, 32, 2), bench.Load{Turns: scale(t, 250, 3)}, scale(t, 20, 1))
}

func images(t *trial) {
	var content []messages.Part
	for i := range 20 {
		// These are clean and within the limits, so Troupe sends them byte for byte.
		file := imagetest.JPEG(imagetest.Noise(scale(t, 640, 16), scale(t, 480, 16), i))
		content = append(content, imagetest.Upload("", file).Part())
	}
	sessions := scale(t, 8, 1)
	host := t.heavyTurns("20 images in the history", instant(), sessions, bench.Load{Turns: 1, Content: content}, scale(t, 10, 1))

	before, more := t.heap(host), scale(t, 32, 1)
	crowd := t.gather(host, more)
	must(crowd.Run(t.ctx, bench.Load{Turns: 1, Content: content, Ramp: time.Duration(more) * 100 * time.Millisecond}))
	t.figure("heap for each further live session with them", "KiB", max(t.heap(host)-before, 0)/1024/float64(more), noTarget)
}

// streams starts 500 turns a second, on a slow model that ends no reply before the last has begun.
func streams(t *trial) {
	sessions := scale(t, min(10_000, bench.MaxSessions()), 8)
	load := bench.Load{Turns: 1, Ramp: time.Duration(sessions) * time.Second / 500}
	model := &bench.Model{Chunks: 1, Pace: scale(t, 2*time.Second, 10*time.Millisecond), MinConcurrent: sessions}
	url, peaks := t.serve(model), map[bool]float64{}
	measure := func(isTroupe bool, start func() *bench.Host) func() float64 {
		return func() float64 {
			host := start()
			defer host.Stop()
			crowd := t.gather(host, sessions)
			defer crowd.Close()
			if isTroupe {
				t.record(host, "trace", 18)
			}
			report := must(crowd.Run(t.ctx, load))
			atOnce := model.TakeCalls().AtOnce
			expect(atOnce == sessions, "only %d of %d replies streamed at once", atOnce, sessions)
			peaks[isTroupe] = max(peaks[isTroupe], report.PeakMiB)
			return report.Acknowledge.P99
		}
	}
	p99 := t.interleave(3,
		measure(true, func() *bench.Host { return t.startTroupe(t.dir(), url) }),
		measure(false, func() *bench.Host { return t.startRelay(url) }))
	t.ratio(fmt.Sprintf("p99 to acknowledge, %d streaming", sessions), "ms", p99[0], relay, p99[1], 3)
	t.figure("peak resident memory", "MiB", peaks[true], 1536)
	t.ratio("peak resident memory", "MiB", peaks[true], relay, peaks[false], noTarget)
}
