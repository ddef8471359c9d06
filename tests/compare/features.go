package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"troupe"
	"troupe/client"
	"troupe/internal/bench"
	"troupe/messages"
)

// api is what the Go API and the HTTP client have in common.
type api interface {
	Create(context.Context, messages.CreateRequest) (messages.Session, error)
	Get(context.Context, string) (messages.Session, error)
	List(context.Context, messages.ListRequest) (messages.SessionPage, error)
	Command(context.Context, string, messages.CommandRequest) (messages.CommandDone, error)
	Fork(context.Context, string, messages.ForkRequest) (messages.Session, error)
	Delete(context.Context, string) error
}

// way is one way to reach a host. Each of its functions returns when the work is done.
type way struct {
	api
	ask     func(id, text string)
	readLog func(id string, limit int)
}

func (t *trial) throughGo(host *troupe.Host) way {
	return way{
		api: host,
		ask: func(id, text string) { must(host.Ask(t.ctx, id, text)) },
		readLog: func(id string, limit int) {
			_, _, err := host.Events(t.ctx, id, messages.EventsRequest{Limit: limit})
			check(err)
		},
	}
}

func (t *trial) throughHTTP(c *client.Client) way {
	return way{
		api: c,
		ask: func(id, text string) {
			must(c.PromptAndWait(t.ctx, id, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockText, Text: text}}}))
		},
		readLog: func(id string, limit int) {
			must(c.Bytes(t.ctx, http.MethodGet, fmt.Sprint(client.Path(id, "events"), "?limit=", limit), nil))
		},
	}
}

// feature is timed on a fork of a session, which is made beforehand.
type feature struct {
	name string
	// sized features are timed on the large session too.
	sized bool
	run   func(w way, id string)
	// cli, unless nil, is the arguments that do the same. ID stands for the session.
	cli []string
}

func (t *trial) features() []feature {
	command := func(line string) feature {
		return feature{line, true, func(w way, id string) {
			done := must(w.Command(t.ctx, id, messages.CommandRequest{Line: line, Images: []messages.Upload{}}))
			expect(done.Kind != messages.CommandError, "%s failed: %s", line, done.Text)
		}, []string{"prompt", "--session", "ID", line}}
	}
	list := func(limit int) feature {
		return feature{fmt.Sprint("list ", limit), false, func(w way, _ string) {
			must(w.List(t.ctx, messages.ListRequest{Limit: limit}))
		}, []string{"sessions", "--limit", fmt.Sprint(limit)}}
	}
	large := bench.Prose(256 << 10)
	return []feature{
		{"create", false, func(w way, _ string) { must(w.Create(t.ctx, messages.CreateRequest{})) }, nil},
		list(10), list(1000),
		{"get", true, func(w way, id string) { must(w.Get(t.ctx, id)) }, nil},
		{"turn", true, func(w way, id string) { w.ask(id, "hello") }, []string{"prompt", "--session", "ID", "hello"}},
		{"turn with 256 KiB of text", false, func(w way, id string) { w.ask(id, large) }, nil},
		command("/plan"), command("/compact"),
		{"events", true, func(w way, id string) { w.readLog(id, troupe.MaxEventsLimit) }, []string{"events", "ID"}},
		{"fork", true, func(w way, id string) { must(w.Fork(t.ctx, id, messages.ForkRequest{})) }, nil},
		{"delete", true, func(w way, id string) { check(w.Delete(t.ctx, id)) }, nil},
	}
}

// features gives the time that a caller waits, on cold sessions. The CLI's includes starting it.
func features(t *trial) {
	sizes := []uint64{scale[uint64](t, 100, 20), scale[uint64](t, 10_000, 40)}
	dir, sources := t.dir(), map[uint64]string{}
	local, closeHost := t.open(dir)
	inParallel(scale(t, 1000, 10), 64, func(int) error {
		_, err := local.Create(t.ctx, messages.CreateRequest{})
		return err
	})
	for _, events := range sizes {
		sources[events] = t.converse(local, events)
	}
	closeHost()
	twin := t.dir()
	check(os.CopyFS(twin, os.DirFS(dir)))
	local, _ = t.open(twin)
	host := t.startTroupe(dir, t.serve(instant()))
	inGo, overHTTP := t.throughGo(local), t.throughHTTP(host.API)

	for _, f := range t.features() {
		for _, events := range sizes {
			measures := []func() float64{t.timeOnFork(inGo, sources[events], f.run), t.timeOnFork(overHTTP, sources[events], f.run)}
			if f.cli != nil {
				measures = append(measures, t.timeOnFork(overHTTP, sources[events], func(_ way, id string) { t.cli(host, id, f.cli) }))
			}
			what := f.name
			if f.sized {
				what = fmt.Sprintf("%s, %d events", f.name, events)
			}
			for i, ms := range t.interleave(7, measures...) {
				t.figure(what+": "+[]string{"Go", "HTTP", "CLI"}[i], "ms", ms, noTarget)
			}
			if !f.sized {
				break
			}
		}
	}
}

func (t *trial) timeOnFork(w way, source string, run func(way, string)) func() float64 {
	return func() float64 {
		id := must(w.Fork(t.ctx, source, messages.ForkRequest{})).ID
		return timeOf(func() { run(w, id) })
	}
}

func (t *trial) cli(host *bench.Host, id string, args []string) {
	args = slices.Clone(args)
	if i := slices.Index(args, "ID"); i >= 0 {
		args[i] = id
	}
	command := exec.CommandContext(t.ctx, t.Binary, args...)
	command.Env = append(os.Environ(), "TROUPE_SERVER="+host.URL, "TROUPE_TOKEN="+host.API.Token)
	output, err := command.CombinedOutput()
	expect(err == nil, "troupe %s: %v: %s", args[0], err, output)
}
