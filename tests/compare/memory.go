package main

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/internal/bench"
	"troupe/messages"
)

// heap returns the bytes that Troupe's heap holds after collection.
func (t *trial) heap(host *bench.Host) float64 {
	// The second collection empties the pools.
	for range 2 {
		must(host.API.Bytes(t.ctx, http.MethodGet, "/debug/pprof/heap?gc=1", nil))
	}
	return t.metric(host, "go_memstats_heap_alloc_bytes")
}

// inParallel calls work with each number below count.
func inParallel(count, workers int, work func(i int) error) {
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < count && err == nil; i += workers {
				err = work(i)
			}
			return err
		})
	}
	check(group.Wait())
}

func idle(t *trial) {
	host := t.startTroupe(t.dir(), t.serve(instant()))
	must(t.gather(host, 1).Run(t.ctx, bench.Load{Turns: 1}))
	// The store winds down within a few seconds of its last write.
	t.sleep(scale(t, 5*time.Second, 0))
	wait := scale(t, 10*time.Second, 10*time.Millisecond)
	cpu := cpuOf(host.Process, func() { t.sleep(wait) })
	t.figure("resident memory, after one turn", "MiB", bench.MiB(must(host.Usage()).Resident), 50)
	t.figure("CPU", "% of a core", 100*cpu/bench.Milliseconds(wait), 0.5)
}

func live(t *trial) {
	sessions := scale(t, 10_000, 10)
	host := t.startTroupe(t.dir(), t.serve(instant()), `passivate_after = "1h"`)
	before := t.heap(host)
	inParallel(sessions, 64, func(int) error {
		view, err := host.API.Create(t.ctx, messages.CreateRequest{})
		if err == nil {
			_, err = host.API.PromptAndWait(t.ctx, view.ID, messages.PromptRequest{Content: bench.Prompt})
		}
		return err
	})
	count := t.metric(host, "troupe_sessions_live")
	expect(int(count) == sessions, "%v of %d sessions are live", count, sessions)
	t.figure(fmt.Sprintf("private memory, %d live sessions", sessions), "MiB", bench.MiB(must(host.Usage()).Private), 300)
	t.figure("heap for each, after one turn", "KiB", (t.heap(host)-before)/1024/count, 20)
}
