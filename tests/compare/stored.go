package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"troupe"
	"troupe/internal/bench"
	"troupe/messages"
	"troupe/registry"
)

// localModel answers as the instant model does, with no network between.
type localModel struct{}

func (localModel) Stream(context.Context, *messages.ModelRequest, func(messages.Delta)) (messages.ModelReply, error) {
	return messages.ModelReply{Content: []messages.Block{messages.Text(strings.Repeat("word ", 32))}}, nil
}

// open opens the data that startTroupe finds in dir, through the Go API.
func (t *trial) open(dir string, webhooks ...registry.Webhook) (host *troupe.Host, closeHost func()) {
	host = must(troupe.Open(troupe.Options{
		Dir:      filepath.Join(dir, "data"),
		Webhooks: webhooks,
		Models:   []registry.Model{{ModelInfo: messages.ModelInfo{Name: "bench", ContextWindow: 128_000}, Provider: localModel{}}},
	}))
	t.cleanup(func() { _ = host.Close(t.ctx) })
	return host, func() { check(host.Close(t.ctx)) }
}

// converse makes a session of at least so many events.
func (t *trial) converse(host *troupe.Host, events uint64) string {
	id := must(host.Create(t.ctx, messages.CreateRequest{})).ID
	for must(host.Get(t.ctx, id)).Seq < events {
		must(host.Ask(t.ctx, id, bench.Prompt[0].Text))
	}
	return id
}

// wake loads a cold session and writes nothing: there is no turn to cancel.
func (t *trial) wake(host *bench.Host, id string) float64 {
	return timeOf(func() { must(host.API.Cancel(t.ctx, id, messages.CancelRequest{})) })
}

// archive is a data folder. Its sample are sessions from all over it that have had a turn.
type archive struct {
	dir    string
	sample []string
}

func (t *trial) fill(sessions, sample int) archive {
	a, step := archive{t.dir(), make([]string, sample)}, sessions/sample
	host, closeHost := t.open(a.dir)
	defer closeHost()
	inParallel(sessions, 512, func(i int) error {
		view, err := host.Create(t.ctx, messages.CreateRequest{})
		if err == nil && i%step == 0 {
			a.sample[i/step] = view.ID
			_, err = host.Ask(t.ctx, view.ID, bench.Prompt[0].Text)
		}
		return err
	})
	return a
}

func stored(t *trial) {
	many, few, sample := scale(t, 1_000_000, 100), scale(t, 1000, 10), scale(t, 500, 5)
	url := t.serve(instant())
	var starts, lists, wakes []func() float64
	hosts := make([]*bench.Host, 2)
	for i, a := range []archive{t.fill(many, sample), t.fill(few, sample)} {
		starts = append(starts, func() float64 {
			if hosts[i] != nil {
				hosts[i].Stop()
			}
			return timeOf(func() {
				hosts[i] = t.startTroupe(a.dir, url)
				must(hosts[i].API.Bytes(t.ctx, http.MethodGet, "/readyz", nil))
			})
		})
		lists = append(lists, func() float64 {
			return timeOf(func() { must(hosts[i].API.Bytes(t.ctx, http.MethodGet, "/v1/sessions", nil)) })
		})
		wakes = append(wakes, func() float64 {
			id := a.sample[0]
			a.sample = a.sample[1:]
			return t.wake(hosts[i], id)
		})
	}
	report := func(what string, ms []float64) {
		t.ratio(fmt.Sprintf("%s, %d stored", what, many), "ms", ms[0], fmt.Sprint(few, " stored"), ms[1], 2)
	}
	report("start", t.interleave(15, starts...))
	t.profile(hosts[0], 2)
	report("list 50", t.interleave(sample, lists...))
	report("wake", t.interleave(sample, wakes...))
}

func compacted(t *trial) {
	dir, events := t.dir(), scale[uint64](t, 100_000, 300)
	local, closeHost := t.open(dir)
	large, small := t.converse(local, events), t.converse(local, 100)
	done := must(local.Command(t.ctx, large, messages.CommandRequest{Line: "/compact"}))
	expect(done.Kind != messages.CommandError, "/compact failed: %s", done.Text)
	logBytes := 0
	for after, more := uint64(0), true; more; {
		records, rest, err := local.Events(t.ctx, large, messages.EventsRequest{After: after})
		check(err)
		for _, record := range records {
			logBytes, after = logBytes+len(record.JSON), record.Seq
		}
		more = rest
	}
	closeHost()

	host := t.startTroupe(dir, t.serve(instant()), `passivate_after = "1ms"`)
	wake := func(id string) func() float64 {
		return func() float64 {
			defer t.sleep(5 * time.Millisecond)
			return t.wake(host, id)
		}
	}
	t.profile(host, 3)
	ms := t.interleave(200, wake(large), wake(small))
	t.ratio(fmt.Sprintf("wake, %d events", events), "ms", ms[0], "100 events", ms[1], 3)

	const allocated, wakes = "go_memstats_alloc_bytes_total", 20
	before := t.metric(host, allocated)
	for range wakes {
		wake(large)()
	}
	t.ratio("allocated to wake it", "KiB", (t.metric(host, allocated)-before)/wakes/1024, "its log", float64(logBytes)/1024, noTarget)
}
