package attachment

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// poolMemory is what the heavy jobs under way may need between them. One
	// that needs more runs alone.
	poolMemory = 256 << 20
	// lightMemory is the most that a light job needs: a picture of about 800×600.
	lightMemory = 20 << 20
)

// pool decides when a job may run. Jobs run on their callers' goroutines, first
// come first served, in two queues, so that reading a header or taking an icon
// never waits for a queue of photos.
type pool struct {
	workers              int
	light, heavy, memory *semaphore.Weighted
}

// newPool leaves half of the CPUs free of heavy jobs.
func newPool(cpus int) *pool {
	workers := max(cpus/2, 1)
	return &pool{
		workers: workers,
		light:   semaphore.NewWeighted(int64(max(cpus/4, 1))),
		heavy:   semaphore.NewWeighted(int64(workers)),
		memory:  semaphore.NewWeighted(poolMemory),
	}
}

// runOnText runs a job that goes through so many bytes of text, and may copy them twice.
func (p *pool) runOnText(ctx context.Context, bytes int, job func() error) error {
	const lightText = 256 << 10
	if bytes <= lightText {
		return p.runLight(ctx, job)
	}
	return p.runHeavy(ctx, 3*int64(bytes), job)
}

// runLight runs a job that is over in a few milliseconds.
func (p *pool) runLight(ctx context.Context, job func() error) error {
	return withAcquired(ctx, p.light, 1, job)
}

// run runs a job that allocates up to memory bytes.
func (p *pool) run(ctx context.Context, memory int64, job func() error) error {
	if memory <= lightMemory {
		return p.runLight(ctx, job)
	}
	return p.runHeavy(ctx, memory, job)
}

// runHeavy runs a job that takes long, however little it allocates.
func (p *pool) runHeavy(ctx context.Context, memory int64, job func() error) error {
	return withAcquired(ctx, p.heavy, 1, func() error {
		return withAcquired(ctx, p.memory, min(memory, poolMemory), job)
	})
}

func withAcquired(ctx context.Context, resource *semaphore.Weighted, amount int64, job func() error) error {
	if err := resource.Acquire(ctx, amount); err != nil {
		return err
	}
	defer resource.Release(amount)
	return job()
}
