package bench

import (
	"slices"
	"time"
)

// Report describes a run.
type Report struct {
	Sessions       int     `json:"sessions"`
	Turns          int     `json:"turns"`
	Seconds        float64 `json:"seconds"`
	TurnsPerSecond float64 `json:"turnsPerSecond"`
	// Acknowledge is the time from sending a prompt to its 202, and Turn that to its turn's end.
	Acknowledge  Percentiles `json:"acknowledgeMs"`
	Turn         Percentiles `json:"turnMs"`
	CPUPerTurnMS float64     `json:"cpuPerTurnMs"`
	// Memory is as the run leaves it, but a [Sizing] gives the most private memory that it saw. See [Usage].
	PrivateMiB float64 `json:"privateMiB"`
	PeakMiB    float64 `json:"peakMiB"`
	// DiskPerTurnKB is set by a [Sizing], from what the stopped host leaves.
	DiskPerTurnKB float64 `json:"diskPerTurnKB"`
}

// Percentiles are in milliseconds.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func newReport(times []timings, elapsed time.Duration, before, after Usage) Report {
	var acknowledged, ended []time.Duration
	for _, t := range times {
		acknowledged, ended = append(acknowledged, t.acknowledged...), append(ended, t.ended...)
	}
	turns := float64(len(ended))
	return Report{
		Sessions: len(times), Turns: len(ended), Seconds: elapsed.Seconds(), TurnsPerSecond: turns / elapsed.Seconds(),
		Acknowledge: PercentilesOf(acknowledged), Turn: PercentilesOf(ended),
		CPUPerTurnMS: Milliseconds(after.CPU-before.CPU) / turns,
		PrivateMiB:   MiB(after.Private), PeakMiB: MiB(after.Peak),
	}
}

// PercentilesOf sorts times, and goes by nearest rank.
func PercentilesOf(times []time.Duration) Percentiles {
	slices.Sort(times)
	at := func(percent int) float64 { return Milliseconds(times[(len(times)*percent+99)/100-1]) }
	return Percentiles{P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
}

// Milliseconds converts a duration.
func Milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// MiB converts bytes.
func MiB(bytes uint64) float64 { return float64(bytes) / (1 << 20) }
