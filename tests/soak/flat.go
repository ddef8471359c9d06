package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

const (
	samplesPerRun  = 120
	samplesPerLine = 6
	// growth is by how much a resource may rise, besides its slack, and count as flat.
	growth = 0.10
)

// resources are what must stay flat. Slack covers the requests that happen to be under way.
var resources = [...]struct {
	name  string
	slack float64
}{{"live heap, MiB", 2}, {"memory held, MiB", 16}, {"goroutines", 30}, {"open files", 15}}

// sample has a figure for each of the resources.
type sample [len(resources)]float64

// watch takes samples until ctx ends, and prints some.
func watch(ctx context.Context, duration time.Duration, books *ledger, out io.Writer) (samples []sample) {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	fmt.Fprintf(out, "%8s %9s %7s %9s %9s %10s %6s %6s\n", "time", "messages", "faults", "heap MiB", "held MiB", "goroutines", "files", "CPU s")
	for start := time.Now(); pause(ctx, duration/samplesPerRun); {
		runtime.GC()
		memory := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		metrics.Read(memory)
		mib := func(i int) float64 { return float64(memory[i].Value.Uint64()) / (1 << 20) }
		s := sample{mib(0), mib(1) - mib(2), float64(runtime.NumGoroutine()), valueOf(process, "process_open_fds")}
		if samples = append(samples, s); len(samples)%samplesPerLine == 0 {
			fmt.Fprintf(out, "%8v %9d %7d %9.1f %9.1f %10.0f %6.0f %6.0f\n", time.Since(start).Round(time.Second),
				books.tally(acceptedMessages), books.tally("faults"), s[0], s[1], s[2], s[3], valueOf(process, "process_cpu_seconds_total"))
		}
	}
	return samples
}

func valueOf(from prometheus.Gatherer, name string) float64 {
	families, _ := from.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return family.Metric[0].GetGauge().GetValue() + family.Metric[0].GetCounter().GetValue()
		}
	}
	return 0
}

// judge compares the run's last third with its middle one. The first is for
// caches to fill, and for the sessions to reach their steady size. It goes by the
// lower quartile: a leak raises that, and the bursts of a compaction do not.
func judge(samples []sample, out io.Writer) error {
	third := len(samples) / 3
	if third == 0 {
		return errors.New("the run is too short to judge")
	}
	var errs []error
	for i, resource := range resources {
		before, after := spreadOf(samples[third:2*third], i), spreadOf(samples[2*third:], i)
		fmt.Fprintf(out, "%s: %v in the middle third; %v in the last\n", resource.name, before, after)
		if after.quartile > before.quartile*(1+growth)+resource.slack {
			errs = append(errs, fmt.Errorf("%s: not flat", resource.name))
		}
	}
	return errors.Join(errs...)
}

type spread struct{ quartile, median, peak float64 }

func (s spread) String() string {
	return fmt.Sprintf("lower quartile %.0f, median %.0f, peak %.0f", s.quartile, s.median, s.peak)
}

func spreadOf(samples []sample, resource int) spread {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s[resource]
	}
	slices.Sort(values)
	return spread{values[len(values)/4], values[len(values)/2], values[len(values)-1]}
}
