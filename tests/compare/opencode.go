package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/tmaxmax/go-sse"

	"troupe/client"
	"troupe/internal/bench"
	"troupe/messages"
)

// againstOpencode gives Troupe a system prompt that makes its requests as large as opencode's.
func againstOpencode(t *trial) {
	if _, err := exec.LookPath("rg"); err != nil || t.Opencode == "" {
		t.skip("it needs --opencode, and rg on PATH")
		return
	}
	model := instant()
	url := t.serve(model)
	host, peer := t.startTroupe(t.dir(), url), t.startOpencode(url)
	requestBytes := func(target bench.Target) int {
		t.measureFresh(target, 1, 1)()
		return int(model.TakeCalls().Largest)
	}
	theirs := requestBytes(peer)
	host.System = bench.Prose(theirs - requestBytes(host))
	ours := requestBytes(host)
	expect(ours >= theirs, "Troupe sent %d bytes, and opencode %d", ours, theirs)

	// A session's first turn is left out, since opencode makes a title then.
	sessions := scale(t, 64, 1)
	warm := func(target bench.Target, sessions int) func() float64 {
		crowd := t.gather(target, sessions)
		must(crowd.Run(t.ctx, bench.Load{Turns: 2}))
		return t.measureTurns(crowd, bench.Load{Turns: 2})
	}
	// Troupe gets more sessions, so that a round is long enough to hold its collections of garbage.
	measures := []func() float64{warm(host, 4*sessions), warm(peer, sessions)}
	t.profile(host, 20)
	cpu := t.interleave(5, measures...)
	t.ratio("requests of opencode's size", cpuPerTurn, cpu[0], "opencode", cpu[1], 1.0/40)
	t.ratio("request", "KiB", float64(ours)/1024, "opencode", float64(theirs)/1024, noTarget)
	t.ratio("peak resident memory", "MiB", bench.MiB(must(host.Usage()).Peak), "opencode", bench.MiB(must(peer.Usage()).Peak), noTarget)
}

// opencode is a server that was set up to reach nothing but the model.
type opencode struct {
	*bench.Process
	api *client.Client
	// sessions holds an *opencodeSession for each id.
	sessions sync.Map
}

func (t *trial) startOpencode(modelURL string) *opencode {
	home := t.dir()
	config := filepath.Join(home, ".config", "opencode")
	// With this folder and a lock file, it installs no plugin.
	check(os.MkdirAll(filepath.Join(config, "node_modules"), 0o700))
	version := strings.TrimSpace(string(must(t.opencodeCommand(home, "--version").Output())))
	for name, value := range map[string]any{
		"package-lock.json": object{"packages": object{"": object{"dependencies": object{"@opencode-ai/plugin": version}}}},
		"opencode.json":     opencodeConfig(modelURL),
	} {
		check(os.WriteFile(filepath.Join(config, name), must(messages.Marshal(value)), 0o600))
	}
	// It takes port 0 to mean its usual one.
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	check(free.Close())

	process := must(bench.Start(t.ctx, t.opencodeCommand(home, "serve", "--hostname", "127.0.0.1", "--port", port)))
	t.cleanup(process.Stop)
	o := &opencode{Process: process, api: client.New(process.URL, "none")}
	must(o.api.Bytes(t.ctx, http.MethodGet, "/global/health", nil))
	go o.follow(must(o.api.Open(t.ctx, http.MethodGet, "/event", "text/event-stream", nil))) //nolint:bodyclose // follow does.
	return o
}

type object = map[string]any

func opencodeConfig(modelURL string) object {
	model := object{"name": "m", "attachment": true, "tool_call": true, "limit": object{"context": 1_000_000, "output": 8192}}
	return object{
		"autoupdate": false, "share": "disabled", "snapshot": false, "lsp": false, "formatter": false,
		"enabled_providers": []string{"mock"}, "model": "mock/m", "small_model": "mock/m",
		"provider": object{"mock": object{
			"npm": "@ai-sdk/openai-compatible", "name": "mock",
			"options": object{"baseURL": modelURL, "apiKey": "mock"}, "models": object{"m": model},
		}},
	}
}

func (t *trial) opencodeCommand(home string, args ...string) *exec.Cmd {
	command := exec.Command(t.Opencode, args...)
	command.Dir, command.Env = t.dir(), []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "OPENCODE_PURE=1"}
	for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "SHARE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS"} {
		command.Env = append(command.Env, "OPENCODE_DISABLE_"+feature+"=1")
	}
	return command
}

// follow hands each session its part of the one stream that all share.
func (o *opencode) follow(events *http.Response) {
	defer events.Body.Close()
	for event, err := range sse.Read(events.Body, nil) {
		var e struct {
			Type       string `json:"type"`
			Properties struct {
				SessionID string `json:"sessionID"`
			} `json:"properties"`
		}
		if err != nil || messages.Unmarshal([]byte(event.Data), &e) != nil {
			return
		}
		switch s, known := o.sessions.Load(e.Properties.SessionID); {
		case known && e.Type == "session.idle":
			s.(*opencodeSession).ended <- nil
		case known && e.Type == "session.error":
			s.(*opencodeSession).ended <- fmt.Errorf("opencode failed: %s", event.Data)
		}
	}
}

// Open implements [bench.Target].
func (o *opencode) Open(ctx context.Context) (bench.Session, error) {
	created, err := client.Call[struct {
		ID string `json:"id"`
	}](ctx, o.api, http.MethodPost, "/session", object{})
	s := &opencodeSession{api: o.api, id: created.ID, ended: make(chan error, 2)}
	o.sessions.Store(s.id, s)
	return s, err
}

type opencodeSession struct {
	api   *client.Client
	id    string
	ended chan error
}

func (s *opencodeSession) Prompt(ctx context.Context, content []messages.Part) error {
	_, err := s.api.Bytes(ctx, http.MethodPost, "/session/"+s.id+"/prompt_async", object{"parts": content})
	return err
}

func (s *opencodeSession) Ended() <-chan error { return s.ended }

func (*opencodeSession) Close() {}
