package fair

import (
	"runtime"
	"sync"
	"time"
)

const (
	// spareThreads is more than the goroutines of Badger's compactions and Go's collector
	// that are usually running at once.
	spareThreads = 6
	// keepThreads is how long they are kept after work last had to wait.
	keepThreads = 10 * time.Second
)

// addThreads raises GOMAXPROCS for as long as work is being held back. Compaction and
// collection can't be paced, and Go lets each of their goroutines run for 10 ms at a time. With
// threads to spare, a light tenant's goroutine gets one at once, and the operating system runs a
// thread that has slept ahead of those that have not. The rest of the time they would only cost CPU.
func (c *CPU) addThreads() {
	changeThreads(spareThreads)
	for {
		time.Sleep(keepThreads)
		c.mu.Lock()
		held := c.held || len(c.waiting) > 0
		c.held = false
		c.mu.Unlock()
		if !held {
			break
		}
	}
	changeThreads(-spareThreads)
	c.mu.Lock()
	c.mayAddThreads = true
	c.mu.Unlock()
}

// threadsMu lets several hosts in one process each take back what they added.
var threadsMu sync.Mutex

func changeThreads(delta int) {
	threadsMu.Lock()
	defer threadsMu.Unlock()
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + delta)
}
