package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"troupe/internal/bench"
)

func goBuild(ctx context.Context, module, output, pkg string) error {
	command := exec.CommandContext(ctx, "go", "build", "-o", output, pkg)
	command.Dir = module
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, said)
	}
	return nil
}

// trial is one run of a scenario. Like a test it ends at the first error, and
// then stops what it started.
type trial struct {
	options
	ctx        context.Context
	name, root string
	cleanups   []func()
	rows       []row
}

// failure unwinds a scenario.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect guards against measuring other work than was meant.
func expect(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

func (t *trial) run(ctx context.Context, scenario func(*trial)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout)
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		switch reason := recover().(type) {
		case nil:
		case failure:
			err = reason.error
		default:
			panic(reason)
		}
	}()
	t.ctx = ctx
	scenario(t)
	return nil
}

func (t *trial) cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *trial) skip(why string) { fmt.Fprintf(os.Stderr, "%s is skipped: %s\n", t.name, why) }

// scale chooses between the real amount of something and the quick one.
func scale[T any](t *trial, full, quick T) T {
	if t.Quick {
		return quick
	}
	return full
}

func (t *trial) dir() string {
	dir := must(os.MkdirTemp(t.root, t.name))
	t.cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// serve returns a model's URL.
func (t *trial) serve(model http.Handler) string {
	url, stop, err := bench.Serve(model)
	check(err)
	t.cleanup(stop)
	return url
}

// instant is the model of most scenarios.
func instant() *bench.Model { return &bench.Model{Chunks: 32} }

func (t *trial) startTroupe(dir, modelURL string, settings ...string) *bench.Host {
	host := must(bench.StartHost(t.ctx, t.Binary, dir, modelURL, settings...))
	t.cleanup(host.Stop)
	return host
}

func (t *trial) gather(target bench.Target, sessions int) *bench.Sessions {
	crowd := must(bench.OpenSessions(t.ctx, target, sessions))
	t.cleanup(crowd.Close)
	return crowd
}

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		check(t.ctx.Err())
	}
}

// metric returns the value of one of Troupe's series.
func (t *trial) metric(host *bench.Host, series string) float64 {
	text := must(host.API.Metrics(t.ctx))
	_, rest, _ := strings.Cut(string(text), "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return must(strconv.ParseFloat(value, 64))
}

// profile records a host's CPU for a while, if that was asked for. The caller goes on to load it.
func (t *trial) profile(host *bench.Host, seconds int) { t.record(host, "profile", seconds) }

// record is profile for any kind that /debug/pprof has, such as an execution trace.
func (t *trial) record(host *bench.Host, kind string, seconds int) {
	if t.Profiles == "" {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		profile, err := host.API.Bytes(context.WithoutCancel(t.ctx), http.MethodGet, fmt.Sprintf("/debug/pprof/%s?seconds=%d", kind, seconds), nil)
		if err == nil {
			err = os.WriteFile(filepath.Join(t.Profiles, t.name+"."+kind), profile, 0o644)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "profiling:", err)
		}
	}()
	t.cleanup(func() { <-done })
}

// cpuOf returns the milliseconds of CPU that a process uses while work runs.
func cpuOf(process *bench.Process, work func()) float64 {
	before := must(process.Usage())
	work()
	return bench.Milliseconds(must(process.Usage()).CPU - before.CPU)
}

// timeOf returns the milliseconds that work takes.
func timeOf(work func()) float64 {
	start := time.Now()
	work()
	return bench.Milliseconds(time.Since(start))
}

// interleave takes each measure once in every round, and returns their medians.
func (t *trial) interleave(rounds int, measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for range scale(t, rounds, 1) {
		for i, measure := range measures {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]float64, len(samples))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}
