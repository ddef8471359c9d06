package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"

	"troupe"
	"troupe/client"
	"troupe/internal/bench"
	"troupe/messages"
	"troupe/registry"
)

// api is what the Go API and the HTTP client have in common.
type api interface {
	Create(context.Context, messages.CreateRequest) (messages.Session, error)
	Get(context.Context, string) (messages.Session, error)
	List(context.Context, messages.ListRequest) (messages.SessionPage, error)
	Ask(ctx context.Context, id, text string) (messages.Answer, error)
	Command(context.Context, string, messages.CommandRequest) (messages.CommandDone, error)
	Fork(context.Context, string, messages.ForkRequest) (messages.Session, error)
	Delete(context.Context, string) error
	Messages(context.Context, string, messages.ConversationRequest) (messages.MessagePage, error)
	Rewind(context.Context, string, messages.RewindRequest) (messages.Rewound, error)
	Timeline(ctx context.Context, id string, run int) (messages.Timeline, error)
	PutAgent(context.Context, messages.Agent) (messages.Agent, error)
	Agents(context.Context) ([]messages.Agent, error)
	SetTimer(context.Context, string, messages.TimerRequest) (messages.Timer, error)
	Usage(context.Context, messages.UsageRequest) (messages.UsageReport, error)
	DeleteUser(ctx context.Context, name string) error
}

// world is a host with sessions, users, agents and one long conversation, and one way to reach it.
type world struct {
	*trial
	api
	// Either local is set, for the Go API, or remote.
	local  *troupe.Host
	remote *bench.Host
	// n multiplies every amount.
	n            int
	conversation string
	// delivered has a value for each request of a webhook, in a world that has one.
	delivered chan struct{}
}

// The usual amounts, which are those of a world whose n is 10.
const (
	usualUsers, usualAgents = 20, 10
	usualSessions           = 200
	usualEvents             = 1000
)

// usual scales a usual amount to the world.
func (w *world) usual(amount int) int { return max(amount*w.n/10, 1) }

// newWorlds returns two worlds with the same contents, one for the Go API and one over HTTP.
func (t *trial) newWorlds(n int) (inGo, overHTTP *world) {
	dir := t.dir()
	host, closeHost := t.open(dir)
	w := world{trial: t, n: n}
	for i := range w.usual(usualAgents) {
		must(host.PutAgent(t.ctx, messages.Agent{Name: fmt.Sprint("agent", i), System: bench.Prose(2000)}))
	}
	inParallel(w.usual(usualSessions), 64, func(i int) error {
		view, err := host.Create(t.ctx, messages.CreateRequest{User: fmt.Sprint("user", i%w.usual(usualUsers)), Agent: "agent0"})
		if err == nil {
			_, err = host.Ask(t.ctx, view.ID, "hello")
		}
		return err
	})
	w.conversation = t.converse(host, uint64(w.usual(usualEvents)))
	closeHost()
	twin := t.dir()
	check(os.CopyFS(twin, os.DirFS(dir)))
	host, _ = t.open(twin)
	return w.reach(host, t.startTroupe(dir, t.serve(instant())))
}

// newHookedWorlds is newWorlds for empty hosts that have a webhook.
func (t *trial) newHookedWorlds(n int) (inGo, overHTTP *world) {
	w := world{trial: t, n: n, delivered: make(chan struct{}, 1<<10)}
	url := t.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { w.delivered <- struct{}{} }))
	secret := "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, 32))
	check(os.Setenv("COMPARE_HOOK_SECRET", secret))
	host, _ := t.open(t.dir(), registry.Webhook{Name: "app", URL: url, Secret: secret})
	return w.reach(host, t.startTroupe(t.dir(), t.serve(instant()), "[webhooks.app]", fmt.Sprintf("url = %q", url), `secret_env = "COMPARE_HOOK_SECRET"`))
}

func (w world) reach(local *troupe.Host, remote *bench.Host) (inGo, overHTTP *world) {
	inGo, overHTTP = new(w), new(w)
	inGo.api, inGo.local = local, local
	overHTTP.api, overHTTP.remote = remote.API, remote
	return inGo, overHTTP
}

// fork returns a cold copy of the long conversation.
func (w *world) fork() string { return must(w.Fork(w.ctx, w.conversation, messages.ForkRequest{})).ID }

func (w *world) create(request messages.CreateRequest) string {
	return must(w.Create(w.ctx, request)).ID
}

// ask sends a message, and returns at the end of its run.
func (w *world) ask(id string, content ...messages.Part) {
	request := messages.PromptRequest{Content: content}
	if w.local != nil {
		must(w.local.AwaitRun(w.ctx, id, must(w.local.Prompt(w.ctx, id, request))))
		return
	}
	must(w.remote.API.PromptAndWaitForRun(w.ctx, id, request))
}

func (w *world) readEvents(id string) {
	if w.local != nil {
		_, _, err := w.local.Events(w.ctx, id, messages.EventsRequest{Limit: troupe.MaxEventsLimit})
		check(err)
		return
	}
	w.send(http.MethodGet, fmt.Sprint(client.Path(id, "events"), "?limit=", troupe.MaxEventsLimit), nil)
}

// listAsUser gets an end user's rights, and lists their sessions with them.
func (w *world) listAsUser() {
	agents := []string{"agent0"}
	if w.local != nil {
		user := must(w.local.AsUser(w.ctx, troupe.UserGrant{Name: "user0", Agents: agents}))
		must(user.List(w.ctx, messages.ListRequest{}))
		return
	}
	user := *w.remote.API
	user.Token = must(user.NewUserToken(w.ctx, messages.TokenRequest{User: "user0", Agents: agents})).Token
	must(user.List(w.ctx, messages.ListRequest{}))
}

// send reads the whole answer to a request, be it a stream.
func (w *world) send(method, path string, body any) {
	must(w.remote.API.Bytes(w.ctx, method, path, body))
}

func (w *world) cli(args ...string) {
	command := exec.CommandContext(w.ctx, w.Binary, args...)
	command.Env = append(os.Environ(), "TROUPE_SERVER="+w.remote.URL, "TROUPE_TOKEN="+w.remote.API.Token)
	output, err := command.CombinedOutput()
	expect(err == nil, "troupe %s: %v: %s", args[0], err, output)
}
