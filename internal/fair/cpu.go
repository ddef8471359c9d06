package fair

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// loadWindow is about how far back a tenant's load looks.
	loadWindow = 250 * time.Millisecond
	// activeFor is how long after its last work a tenant is expected back.
	activeFor = time.Minute
	// freeCores is what heavy tenants leave idle. It is more than one, so that on two cores
	// a single long piece of work is enough to hold back the next.
	freeCores = 1.25
	// maxCredit bounds both the burst that may follow a pause and the pause that may follow a burst.
	maxCredit = 10 * time.Millisecond
	// recheck is how often waiting work is looked at, besides when other work ends.
	recheck = time.Millisecond
)

// CPU keeps a core free for the tenants that ask for little. Go runs goroutines in turn, and
// looks at the network only now and then while all cores are busy. One tenant with hundreds
// of things to do would therefore delay every step of everyone else's.
//
// A tenant's load is how many pieces of its work have lately been under way at once. The work of
// a light tenant starts at once. While any light tenant is active, that of the others starts only
// when the process has CPU time to spare, lowest load first. The whole process is measured, since
// most of what a piece costs comes later: commits, compaction and garbage collection.
//
// Work holds nothing that other work needs, so it may block. A CPU is safe for concurrent use.
type CPU struct {
	// lightLoad is the highest load of a light tenant, and busyCores the most that the process
	// may use before heavy tenants wait.
	lightLoad, busyCores float64
	processTime          func() time.Duration

	mu      sync.Mutex
	tenants map[string]*load
	// waiting holds the tenants that have work waiting. The timer runs while there are any.
	waiting map[*load]struct{}
	timer   *time.Timer
	pruned  time.Time
	// credit is the CPU time that the process had to spare at measured, when it had used so much.
	credit, used time.Duration
	measured     time.Time
	// held says that work has had to wait since addThreads last looked. mayAddThreads is false while that runs.
	held, mayAddThreads bool
}

// load is one tenant's use of the CPU.
type load struct {
	running int
	// average is a moving average of running, as of updated. began is when work last did.
	average        float64
	updated, began time.Time
	waiters        []chan struct{}
}

// at brings the average up to date, and returns it.
func (l *load) at(now time.Time) float64 {
	weight := math.Exp(-float64(now.Sub(l.updated)) / float64(loadWindow))
	l.average, l.updated = l.average*weight+float64(l.running)*(1-weight), now
	return l.average
}

// NewCPU returns the CPU of this process. With mayAddThreads, it raises GOMAXPROCS while it holds work back.
func NewCPU(mayAddThreads bool) *CPU {
	c := newCPU(float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))), processTime)
	c.mayAddThreads = mayAddThreads
	return c
}

func newCPU(cores float64, processTime func() time.Duration) *CPU {
	c := &CPU{
		lightLoad: cores / little, busyCores: max(cores-freeCores, 0.5), processTime: processTime,
		tenants: map[string]*load{}, waiting: map[*load]struct{}{},
	}
	c.timer = time.AfterFunc(time.Hour, c.tick)
	c.timer.Stop()
	return c
}

// Work is a piece of a tenant's work that is under way.
type Work struct {
	cpu  *CPU
	load *load
}

// Begin waits until a piece of the tenant's work may start, and fails only if ctx ends during
// that wait. The wait always ends, because a tenant whose work is held back becomes light. So a
// piece must not begin another: its tenant would stay heavy while it waited.
func (c *CPU) Begin(ctx context.Context, tenant string) (Work, error) {
	c.mu.Lock()
	now := time.Now()
	l := c.loadOf(tenant, now)
	if len(l.waiters) == 0 && (l.at(now) <= c.lightLoad || !c.anyLight(now) || len(c.waiting) == 0 && c.hasSpare(now)) {
		l.start(now)
		c.mu.Unlock()
		return Work{c, l}, nil
	}
	if len(c.waiting) == 0 {
		c.timer.Reset(recheck)
	}
	c.held = true
	if c.mayAddThreads {
		c.mayAddThreads = false
		go c.addThreads()
	}
	started := make(chan struct{})
	l.waiters, c.waiting[l] = append(l.waiters, started), struct{}{}
	c.mu.Unlock()
	select {
	case <-started:
	case <-ctx.Done():
		if c.leave(l, started) {
			return Work{}, ctx.Err()
		}
	}
	return Work{c, l}, nil
}

// leave takes a piece out of its tenant's line, and reports false if it has started meanwhile.
func (c *CPU) leave(l *load, started chan struct{}) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(l.waiters, started)
	if i < 0 {
		return false
	}
	l.waiters = slices.Delete(l.waiters, i, i+1)
	if len(l.waiters) == 0 {
		delete(c.waiting, l)
	}
	return true
}

// End must be called once, when the work is done.
func (w Work) End() {
	w.cpu.mu.Lock()
	defer w.cpu.mu.Unlock()
	now := time.Now()
	w.load.at(now)
	w.load.running--
	w.cpu.startNext(now)
}

func (l *load) start(now time.Time) {
	l.at(now)
	l.running++
	l.began = now
}

func (c *CPU) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.startNext(time.Now())
	if len(c.waiting) > 0 {
		c.timer.Reset(recheck)
	}
}

// startNext lets one waiting piece start, if any may. It is called when a piece ends, which keeps
// as many under way as before, and by the timer, which adds one while there is time to spare.
func (c *CPU) startNext(now time.Time) {
	for len(c.waiting) > 0 {
		var lowest *load
		for l := range c.waiting {
			if average := l.at(now); lowest == nil || average < lowest.average {
				lowest = l
			}
		}
		paced := c.anyLight(now)
		if paced && !c.hasSpare(now) && lowest.average > c.lightLoad {
			return
		}
		lowest.start(now)
		close(lowest.waiters[0])
		lowest.waiters = lowest.waiters[1:]
		if len(lowest.waiters) == 0 {
			delete(c.waiting, lowest)
		}
		if paced {
			return
		}
	}
}

// anyLight reports whether there is a tenant to keep a core free for.
func (c *CPU) anyLight(now time.Time) bool {
	for _, l := range c.tenants {
		if len(l.waiters) == 0 && now.Sub(l.began) < activeFor && l.at(now) <= c.lightLoad {
			return true
		}
	}
	return false
}

// hasSpare reports whether the process has lately used fewer cores than it may.
func (c *CPU) hasSpare(now time.Time) bool {
	if elapsed := now.Sub(c.measured); elapsed >= recheck/4 {
		used := c.processTime()
		spare := min(elapsed, activeFor).Seconds()*c.busyCores - (used - c.used).Seconds()
		c.credit = min(max(c.credit+time.Duration(spare*float64(time.Second)), -maxCredit), maxCredit)
		c.used, c.measured = used, now
	}
	return c.credit > 0
}

// loadOf returns a tenant's load. Now and then it forgets the tenants that are no longer active.
func (c *CPU) loadOf(tenant string, now time.Time) *load {
	if now.Sub(c.pruned) > activeFor {
		c.pruned = now
		for name, l := range c.tenants {
			if l.running+len(l.waiters) == 0 && now.Sub(l.began) > activeFor {
				delete(c.tenants, name)
			}
		}
	}
	if c.tenants[tenant] == nil {
		c.tenants[tenant] = &load{updated: now}
	}
	return c.tenants[tenant]
}
