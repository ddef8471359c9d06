package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minGarbage keeps a small heap from being collected more often than Go would.
const minGarbage = 24 << 20

// paceCollector lets garbage grow by half of what a collection has to scan, where Go lets it
// grow by the whole live heap. Text, images and the store's buffers hold no pointers and cost
// a collection nothing, so they need not be paid for twice in memory. GOGC turns this off.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/scan/total:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()))
	// Nothing refers to this object, so the next collection runs its clean-up.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

// gcPercent is the GOGC that allows that much garbage, and never more than Go would.
func gcPercent(scanned, live uint64) int {
	return int(min(1+100*max(scanned/2, minGarbage)/max(live, 1), 100))
}
