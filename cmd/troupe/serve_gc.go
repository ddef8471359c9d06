package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// storeBuffers is about the most that the store's memtables and the tables being built take.
	storeBuffers = 64 << 20
	// minGarbage keeps a small heap from being collected too often.
	minGarbage = 24 << 20
)

// paceCollector lets garbage grow by the live heap without the store's buffers, where Go counts
// them in. They hold no pointers and cost a collection nothing, so a small host need not pay for
// them twice in memory. A large heap is paced almost as Go would. GOGC turns this off.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	garbage := max(live-storeBuffers, minGarbage)
	debug.SetGCPercent(int(min(100*garbage/max(live, 1), 100)))
	// Nothing refers to this object, so the next collection runs its clean-up.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
