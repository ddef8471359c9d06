package storetest

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"troupe/internal/store"
	"troupe/messages"
)

// Turns measures the two commits of a turn, from 1 and from 256 users. Its
// figure is the CPU of this process.
func Turns(b *testing.B, place Place) {
	for _, writers := range []int{1, 256} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			f := New(b, place)
			keys := make([]messages.Key, writers)
			for i := range keys {
				keys[i] = Key(crowdID(i))
				f.Make(Owned(keys[i].ID, f.Enrol(keys[i].ID)))
			}
			var taken atomic.Int64
			var wg sync.WaitGroup
			runtime.GC()
			b.ReportAllocs()
			b.ResetTimer()
			start := f.cpuSeconds()
			for _, key := range keys {
				wg.Go(func() { takeTurns(b, f.Store, key, func() bool { return taken.Add(1) <= int64(b.N) }) })
			}
			wg.Wait()
			b.ReportMetric((f.cpuSeconds()-start)*1e6/float64(b.N), "cpu-µs/turn")
		})
	}
}

func takeTurns(b *testing.B, s store.Store, key messages.Key, more func() bool) {
	c := store.Commit{Key: key, Epoch: 1, After: 1, Summary: make([]byte, 400)}
	events, outcome := Records(0, 3, 200), make(chan error, 1)
	usage := []store.Usage{Used(1, "main", 10)}
	done := func(_ int64, err error) { outcome <- err }
	for more() {
		for i, activity := range []store.Activity{store.Unfinished, store.Resting} {
			c.Activity, c.Events, c.Spend = activity, events[i:], int64(i)
			c.UpdatedAt, c.Usage = time.Now(), usage[:i]
			for n := range c.Events {
				c.Events[n].Seq = c.After + 1 + uint64(n)
			}
			s.Append(c, done)
			if err := <-outcome; err != nil {
				b.Error(err)
				return
			}
			c.After = c.Last()
		}
	}
}

func (f *Fixture) cpuSeconds() float64 {
	families, err := f.Metrics.Registry.Gather()
	f.NoError(err)
	for _, family := range families {
		if family.GetName() == "process_cpu_seconds_total" {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	return 0
}

// Scales measures starting, listing and finding, among 1,000 sessions and among
// 100,000, or 1,000,000 with -big. Each of them has had a turn, and waits for a
// time and a model. Each user has ten.
func Scales(b *testing.B, place Place) {
	for _, sessions := range []int{1000, Scale(1_000_000, 10)} {
		b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
			f := New(b, place)
			f.crowd(sessions)
			b.Run("start", func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					f.NoError(f.Close())
					b.StartTimer()
					f.Reopen()
					f.Empty(drain(f, f.Unfinished(b.Context())))
				}
			})
			b.Run("list", func(b *testing.B) {
				for b.Loop() {
					f.list("", 50)
				}
			})
			b.Run("user", func(b *testing.B) {
				q := store.Query{Tenant: Tenant, UserID: f.Enrol("7"), ByUpdate: true, Limit: 50}
				for b.Loop() {
					heads, _, err := f.List(b.Context(), q)
					f.NoError(err)
					f.Len(heads, 10)
				}
			})
			b.Run("due", func(b *testing.B) {
				for b.Loop() {
					f.Len(f.DueBy(At(9)), 10)
					f.Equal(At(10), f.nextWake(At(9)))
					f.Equal(sessions, f.waits()["model/main"])
				}
			})
			b.Run("wake", func(b *testing.B) {
				for i := 0; b.Loop(); i += 7919 {
					id := crowdID(i % sessions)
					f.Len(f.LogOf(id), int(f.HeadOf(id).Seq))
				}
			})
		})
	}
}

func crowdID(i int) string { return messages.ChildID("crowd", uint64(i)) }

func (f *Fixture) crowd(sessions int) {
	f.concurrently(sessions, func(i int) error {
		user, err := f.AddUser(f.T.Context(), Tenant, fmt.Sprint(i%(sessions/10)))
		if err != nil {
			return err
		}
		c := Owned(crowdID(i), user)
		c.Activity, c.Summary, c.Events = store.Unfinished, make([]byte, 400), Records(0, 3, 200)
		if err := f.Create(f.T.Context(), c); err != nil {
			return err
		}
		_, err = Append(f.Store, store.Commit{
			Key: c.Key, Epoch: 1, After: 3, Summary: c.Summary, Events: Records(3, 2, 200),
			Activity: store.Parked, UpdatedAt: At(i), WakeAt: At(i), WaitsFor: "model/main",
		})
		return err
	})
}
