package fair

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// machine is two simulated cores, on the clock of a synctest bubble.
type machine struct {
	*CPU
	cores chan struct{}
	used  atomic.Int64
	// others is how many cores the process uses besides, such as for garbage collection.
	others  float64
	workers sync.WaitGroup
}

const piece = 200 * time.Microsecond

func newMachine(others float64) *machine {
	m, began := &machine{cores: make(chan struct{}, 2), others: others}, time.Now()
	m.CPU = newCPU(2, func() time.Duration {
		return time.Duration(m.used.Load()) + time.Duration(m.others*float64(time.Since(began)))
	})
	return m
}

func (m *machine) begin(tenant string) Work {
	work, _ := m.Begin(context.Background(), tenant)
	return work
}

// compute does one piece of a tenant's work, and returns how long that took.
func (m *machine) compute(tenant string) time.Duration {
	began := time.Now()
	defer m.begin(tenant).End()
	m.cores <- struct{}{}
	time.Sleep(piece)
	m.used.Add(int64(piece))
	<-m.cores
	return time.Since(began)
}

// flood keeps 200 pieces of a tenant's work waiting until ctx ends, and counts those that are done.
func (m *machine) flood(ctx context.Context, tenant string) *atomic.Int64 {
	done := new(atomic.Int64)
	for range 200 {
		m.workers.Go(func() {
			for ctx.Err() == nil {
				m.compute(tenant)
				done.Add(1)
			}
		})
	}
	return done
}

// coresUsed returns how many cores each flood gets, once it has had two seconds to settle.
func coresUsed(floods ...*atomic.Int64) (cores []float64) {
	time.Sleep(2 * time.Second)
	for _, done := range floods {
		done.Store(0)
	}
	time.Sleep(time.Second)
	for _, done := range floods {
		cores = append(cores, float64(done.Load())*float64(piece)/float64(time.Second))
	}
	return cores
}

func simulate(t *testing.T, others float64, test func(*testing.T, context.Context, *machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(others)
		ctx, stop := context.WithCancel(t.Context())
		defer m.workers.Wait()
		defer stop()
		test(t, ctx, m)
	})
}

func TestATenantThatIsAloneGetsEveryCore(t *testing.T) {
	simulate(t, 0, func(t *testing.T, ctx context.Context, m *machine) {
		require.InDelta(t, 2, coresUsed(m.flood(ctx, "flood"))[0], 0.05)
	})
}

func TestALightTenantDoesNotWaitBehindFloods(t *testing.T) {
	simulate(t, 0, func(t *testing.T, ctx context.Context, m *machine) {
		m.compute("quiet")
		cores := coresUsed(m.flood(ctx, "one"), m.flood(ctx, "two"))
		require.InDelta(t, 2-freeCores, cores[0]+cores[1], 0.05)
		require.InDelta(t, cores[0], cores[1], 0.1)
		for range 100 {
			require.LessOrEqual(t, m.compute("quiet"), 3*piece)
			time.Sleep(7 * time.Millisecond)
		}
	})
}

func TestAFloodGetsEveryCoreOnceTheLightTenantHasLeft(t *testing.T) {
	simulate(t, 0, func(t *testing.T, ctx context.Context, m *machine) {
		m.compute("quiet")
		time.Sleep(activeFor - time.Second)
		require.InDelta(t, 2, coresUsed(m.flood(ctx, "flood"))[0], 0.05)
	})
}

func TestAFloodGoesOnWhenTheProcessHasNothingToSpare(t *testing.T) {
	simulate(t, 2, func(t *testing.T, ctx context.Context, m *machine) {
		m.compute("quiet")
		require.InDelta(t, 2.0/little, coresUsed(m.flood(ctx, "flood"))[0], 0.03)
	})
}

func TestSpareThreadsLastAsLongAsTheFlood(t *testing.T) {
	usual := runtime.GOMAXPROCS(0)
	simulate(t, 0, func(t *testing.T, ctx context.Context, m *machine) {
		m.mayAddThreads = true
		m.compute("quiet")
		require.Equal(t, usual, runtime.GOMAXPROCS(0))
		flooding, stop := context.WithCancel(ctx)
		m.flood(flooding, "flood")
		time.Sleep(time.Second)
		require.Equal(t, usual+spareThreads, runtime.GOMAXPROCS(0))
		stop()
		time.Sleep(3 * keepThreads)
		require.Equal(t, usual, runtime.GOMAXPROCS(0))
	})
}

func TestWorkThatBlocksHoldsUpNoOther(t *testing.T) {
	simulate(t, 0, func(t *testing.T, _ context.Context, m *machine) {
		m.compute("quiet")
		for range 50 {
			defer m.begin("flood").End()
		}
		time.Sleep(time.Second)
		require.LessOrEqual(t, m.compute("flood"), piece)
	})
}

func TestACallerWhoLeavesStopsWaiting(t *testing.T) {
	simulate(t, 2, func(t *testing.T, ctx context.Context, m *machine) {
		m.compute("quiet")
		done := m.flood(ctx, "flood")
		time.Sleep(time.Second)
		brief, cancel := context.WithTimeout(ctx, piece)
		defer cancel()
		began := time.Now()
		_, err := m.Begin(brief, "flood")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, piece, time.Since(began))
		require.InDelta(t, 2.0/little, coresUsed(done)[0], 0.03, "its place was started, and never ended")
	})
}

func TestTwoHostsLeaveTheThreadsAsTheyWere(t *testing.T) {
	usual := runtime.GOMAXPROCS(0)
	synctest.Test(t, func(*testing.T) {
		for range 2 {
			go newMachine(0).addThreads()
			time.Sleep(time.Second)
		}
		time.Sleep(keepThreads)
	})
	require.Equal(t, usual, runtime.GOMAXPROCS(0))
}
