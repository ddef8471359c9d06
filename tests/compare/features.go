package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"troupe/internal/bench"
	"troupe/messages"
)

// action is what is timed: call through Go or HTTP, and the command line with cli, if that can do it.
type action struct {
	call func()
	cli  []string
}

type feature struct {
	// name ends with the usual size.
	name string
	// prepare does what must come first, which is not timed. An action with no call is for another way in.
	prepare func(w *world) action
}

// onFork is for a feature that works on a cold copy of the long conversation.
func onFork(name string, do func(w *world, id string) action) feature {
	return feature{name + ", 1,000 events", func(w *world) action { return do(w, w.fork()) }}
}

func command(line string) feature {
	return onFork(line, func(w *world, id string) action {
		return action{func() {
			done := must(w.Command(w.ctx, id, messages.CommandRequest{Line: line, Images: []messages.Upload{}}))
			expect(done.Kind != messages.CommandError, "%s failed: %s", line, done.Text)
		}, []string{"prompt", "--session", id, line}}
	})
}

func text(s string) messages.Part { return messages.Part{Type: messages.BlockText, Text: s} }

var sessionFeatures = []feature{
	onFork("get", func(w *world, id string) action { return action{call: func() { must(w.Get(w.ctx, id)) }} }),
	onFork("a run", func(w *world, id string) action {
		return action{func() { w.ask(id, text("hello")) }, []string{"prompt", "--session", id, "--wait", "run", "hello"}}
	}),
	command("/plan"), command("/compact"),
	onFork("read the events", func(w *world, id string) action { return action{func() { w.readEvents(id) }, []string{"events", id}} }),
	onFork("read a page of messages", func(w *world, id string) action {
		return action{call: func() { must(w.Messages(w.ctx, id, messages.ConversationRequest{})) }}
	}),
	{"the inspector's first run, 1,000 events", func(w *world) action {
		return action{call: func() { must(w.Timeline(w.ctx, w.conversation, 1)) }}
	}},
	onFork("rewind a turn", func(w *world, id string) action {
		last := must(w.Ask(w.ctx, id, "hello")).MessageID
		return action{call: func() { must(w.Rewind(w.ctx, id, messages.RewindRequest{MessageID: last})) }}
	}),
	onFork("fork", func(w *world, _ string) action { return action{call: func() { w.fork() }} }),
	onFork("delete", func(w *world, id string) action { return action{call: func() { check(w.Delete(w.ctx, id)) }} }),
	onFork("OpenAI's API: a page of items", func(w *world, id string) action {
		return overHTTP(w, http.MethodGet, "/openai/v1/agents/sessions/"+id+"/items", nil)
	}),
	{"OpenAI's API: stream a new session, 10 KB", func(w *world) action {
		return overHTTP(w, http.MethodPost, "/openai/v1/agents/sessions", map[string]any{
			"agent_id": "agent0", "environment": map[string]string{"type": "none"}, "input": bench.Prose(w.usual(10_000)), "stream": true,
		})
	}},
	{"useChat: a reply, 10 KB", func(w *world) action {
		message := map[string]any{"id": "first", "role": "user", "parts": []messages.Part{text(bench.Prose(w.usual(10_000)))}}
		return overHTTP(w, http.MethodPost, "/v1/agents/agent0/chat", map[string]any{"id": rand.Text(), "messages": []any{message}})
	}},
	{"useChat: the history, 20 turns", func(w *world) action {
		if w.remote == nil {
			return action{}
		}
		chat := rand.Text()
		for i := range w.usual(20) {
			message := map[string]any{"id": fmt.Sprint("m", i), "role": "user", "parts": []messages.Part{text("hello")}}
			w.send(http.MethodPost, "/v1/agents/agent0/chat", map[string]any{"id": chat, "messages": []any{message}})
		}
		return overHTTP(w, http.MethodGet, "/v1/agents/agent0/chat/"+chat, nil)
	}},
	{"a turn with a text file, 100 KB", func(w *world) action {
		// Each file is new, so that none is found in the store.
		file := messages.Upload{Name: "notes.txt", Bytes: []byte(rand.Text() + bench.Prose(w.usual(100_000)))}
		id, path := w.create(messages.CreateRequest{}), filepath.Join(w.dir(), file.Name)
		check(os.WriteFile(path, file.Bytes, 0o600))
		return action{func() { w.ask(id, file.FilePart()) }, []string{"prompt", "--session", id, "--file", path, "hello"}}
	}},
	{"set the last of 10 timers", func(w *world) action {
		id, timer := w.create(messages.CreateRequest{}), messages.TimerRequest{At: time.Now().Add(time.Hour), Content: bench.Prompt}
		set := func() { must(w.SetTimer(w.ctx, id, timer)) }
		for range w.usual(10) - 1 {
			set()
		}
		return action{set, []string{"timers", "add", "--session", id, "--after", "1h", "hello"}}
	}},
}

var tenantFeatures = []feature{
	{"list 100 sessions", func(w *world) action {
		limit := w.usual(100)
		return action{func() { must(w.List(w.ctx, messages.ListRequest{Limit: limit})) }, []string{"sessions", "--limit", fmt.Sprint(limit)}}
	}},
	{"search 200 sessions in vain", func(w *world) action {
		return action{func() { must(w.List(w.ctx, messages.ListRequest{Search: "absent"})) }, []string{"sessions", "--search", "absent"}}
	}},
	{"list 10 agents", func(w *world) action { return action{func() { must(w.Agents(w.ctx)) }, []string{"agents"}} }},
	{"put an agent, 10 KB", func(w *world) action {
		agent := messages.Agent{Name: "changing", System: rand.Text() + bench.Prose(w.usual(10_000))}
		return action{call: func() { must(w.PutAgent(w.ctx, agent)) }}
	}},
	{"a user's token and list, 20 users", func(w *world) action {
		return action{w.listAsUser, []string{"users", "token", "user0", "--agent", "agent0"}}
	}},
	{"usage by user, 20 users", func(w *world) action {
		byUser := messages.UsageRequest{GroupBy: []messages.UsageKey{messages.ByUser}}
		return action{func() { must(w.Usage(w.ctx, byUser)) }, []string{"usage", "--group-by", "user"}}
	}},
	{"delete a user with 10 sessions", func(w *world) action {
		name := rand.Text()
		for range w.usual(10) {
			w.create(messages.CreateRequest{User: name})
		}
		return action{func() { check(w.DeleteUser(w.ctx, name)) }, []string{"users", "delete", name}}
	}},
}

var webhooks = feature{"10 runs and their webhooks", func(w *world) action {
	id, runs := w.create(messages.CreateRequest{}), w.usual(10)
	return action{call: func() {
		for range runs {
			w.ask(id, text("hello"))
		}
		for range runs {
			select {
			case <-w.delivered:
			case <-w.ctx.Done():
				check(w.ctx.Err())
			}
		}
	}}
}}

// overHTTP is for a protocol, which has no Go API.
func overHTTP(w *world, method, path string, body any) action {
	if w.remote == nil {
		return action{}
	}
	return action{call: func() { w.send(method, path, body) }}
}

// features gives the time that a caller waits at ten times the usual size, against that at the usual one.
// The command line's includes starting it.
func features(t *trial) {
	small, large := scale(t, 10, 1), scale(t, 100, 2)
	for _, set := range []struct {
		newWorlds func(n int) (inGo, overHTTP *world)
		features  []feature
	}{{t.newWorlds, slices.Concat(tenantFeatures, sessionFeatures)}, {t.newHookedWorlds, []feature{webhooks}}} {
		smallGo, smallHTTP := set.newWorlds(small)
		largeGo, largeHTTP := set.newWorlds(large)
		for _, f := range set.features {
			t.timeFeature(f, "Go", smallGo, largeGo)
			t.timeFeature(f, "HTTP", smallHTTP, largeHTTP)
			t.timeFeature(f, "CLI", smallHTTP, largeHTTP)
		}
	}
}

func (t *trial) timeFeature(f feature, way string, small, large *world) {
	measure := func(w *world) func() float64 {
		return func() float64 {
			switch a := f.prepare(w); {
			case way == "CLI" && a.cli != nil:
				return timeOf(func() { w.cli(a.cli...) })
			case way != "CLI" && a.call != nil:
				return timeOf(a.call)
			}
			return 0
		}
	}
	// The first try warms up, and finds out whether the feature can be used this way.
	if measure(small)() > 0 {
		ms := t.interleave(7, measure(large), measure(small))
		t.ratio(f.name+": "+way, "ms", ms[0], "the usual size", ms[1], 10)
	}
}
