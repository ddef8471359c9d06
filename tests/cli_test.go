package tests

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// tape is a process's output, which a test can wait on.
type tape struct {
	mu    sync.Mutex
	text  bytes.Buffer
	read  int
	grown chan struct{}
}

func newTape() *tape { return &tape{grown: make(chan struct{}, 1)} }

func (o *tape) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.grown <- struct{}{}:
	default:
	}
	return o.text.Write(p)
}

func (o *tape) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// await reads on until text has been written.
func (o *tape) await(t *testing.T, text string) {
	t.Helper()
	for timeout := time.After(harness.Patience); ; {
		if i := strings.Index(o.String()[o.read:], text); i >= 0 {
			o.read += i + len(text)
			return
		}
		select {
		case <-o.grown:
		case <-timeout:
			t.Fatalf("%q did not follow in %q", text, o.String()[o.read:])
		}
	}
}

// cliRun is a client command that is running.
type cliRun struct {
	*exec.Cmd
	t        *testing.T
	out, err *tape
}

// prepareCLI points a command at the host's data folder.
func prepareCLI(t *testing.T, h *harness.Host, stdin string, args ...string) *cliRun {
	r := &cliRun{Cmd: h.CLI(args...), t: t, out: newTape(), err: newTape()}
	// The race detector would otherwise hold each process for a second as it exits.
	r.Env = append(r.Env, "TROUPE_DATA="+h.Dir, "TROUPE_SERVER=", "GORACE=atexit_sleep_ms=0")
	r.Stdin, r.Stdout, r.Stderr = strings.NewReader(stdin), r.out, r.err
	return r
}

func (r *cliRun) start(env ...string) *cliRun {
	r.Env = append(r.Env, env...)
	require.NoError(r.t, r.Start())
	stuck := time.AfterFunc(harness.Patience, func() { _ = r.Process.Kill() })
	r.t.Cleanup(func() {
		stuck.Stop()
		_ = r.Process.Kill()
	})
	return r
}

func startCLI(t *testing.T, h *harness.Host, args ...string) *cliRun {
	return prepareCLI(t, h, "", args...).start()
}

// exits requires an exit status, and each text on standard error.
func (r *cliRun) exits(status int, texts ...string) *cliRun {
	r.t.Helper()
	_ = r.Wait()
	require.Equal(r.t, status, r.ProcessState.ExitCode(), "stdout: %s\nstderr: %s", r.out, r.err)
	for _, text := range texts {
		require.Contains(r.t, r.err.String(), text)
	}
	return r
}

var sessionID = regexp.MustCompile(`ses_[a-z0-9]{20}`)

func writeFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func countSessions(t *testing.T, h *harness.Host) int {
	page, err := h.List(h.Context(), messages.ListRequest{})
	require.NoError(t, err)
	return len(page.Sessions)
}

func TestNoArgumentsShowTheCommands(t *testing.T) {
	t.Parallel()
	output, err := exec.Command(harness.Binary(t)).Output()
	require.NoError(t, err)
	require.Contains(t, string(output), "Run a host.")
}

func TestPromptSendsAndContinues(t *testing.T) {
	t.Parallel()
	h, server := serve(t, parrot)
	first := startCLI(t, h, "prompt", "--image", writeFile(t, "a,b.png", mock.PNG(2)), "--image", writeFile(t, "c.png", mock.PNG(1)), "what", "is", "this?").exits(0)
	require.Equal(t, "re: what is this?\n", first.out.String())
	require.Equal(t, [][]byte{mock.PNG(2), mock.PNG(1)}, imageData(server.Requests()[0].Images()))

	id := sessionID.FindString(first.err.String())
	piped := prepareCLI(t, h, "one\n\ttwo\n", "prompt", "--session", id).start().exits(0)
	require.Equal(t, "re: one\n\ttwo\n", piped.out.String())

	var result struct{ SessionID, Text, Reason string }
	both := prepareCLI(t, h, "a diff", "prompt", "--session", id, "--json", "review", "-").start().exits(0)
	require.NoError(t, json.Unmarshal([]byte(both.out.String()), &result))
	require.Equal(t, struct{ SessionID, Text, Reason string }{id, "re: review\n\na diff", "completed"}, result)

	require.Equal(t, "main (current)\n", startCLI(t, h, "prompt", "--session", id, "/model").exits(0).out.String())
	require.Equal(t, "Plan mode is on.\nre: the roof\n", startCLI(t, h, "prompt", "--session", id, "/plan the roof").exits(0).out.String())
	require.Equal(t, 4, server.Count())
}

func TestRefusedFirstPromptLeavesNoSession(t *testing.T) {
	t.Parallel()
	h, server := serve(t, parrot)
	good := writeFile(t, "good.png", mock.PNG(1))
	for want, args := range map[string][]string{
		"image 2 (notes.png)":       {"--image", good, "--image", writeFile(t, "notes.png", []byte("words")), "look"},
		"no such file":              {"--image", good + ".missing", "look"},
		"/model takes no images":    {"--image", good, "/model"},
		"there is no command /nope": {"/nope"},
		`there is no model "nope"`:  {"--model", "nope", "hello"},
		"there is nothing to send":  {" "},
	} {
		require.Empty(t, startCLI(t, h, append([]string{"prompt"}, args...)...).exits(1, want).out.String())
	}
	prepareCLI(t, h, strings.Repeat("x", 4<<20+1), "prompt").start().exits(1, "standard input is over the host's limit of 4.0 MiB")
	require.Zero(t, countSessions(t, h))
	require.Zero(t, server.Count())
}

func TestPromptExitStatusSaysHowTheTurnEnded(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	prompt := func(text string) *cliRun { return startCLI(t, h, "prompt", "--session", s.ID, text) }

	run := prompt("fail")
	server.Next().Fail(http.StatusUnauthorized, "bad key")
	run.exits(2, "the turn failed", "bad key")

	run = prompt("go on and on")
	call := server.Next()
	call.Text("on and")
	call.Truncate()
	require.Equal(t, "on and\n", run.exits(4, "cut off").out.String())

	run = prompt("be cancelled")
	server.Next()
	s.Cancel(messages.CancelRequest{})
	run.exits(5, "cancelled")

	run = prompt("/goal finish")
	server.Next().Reply("round one")
	call = server.Next()
	call.Tool("update_goal", `{"action":"blocked","blocked_reason":"no bricks"}`)
	call.Finish()
	server.Next().Reply("sorry")
	require.Contains(t, run.exits(2, "the goal is blocked: no bricks").out.String(), "round one\nsorry\n")

	run = prompt("ask me")
	call = server.Next()
	call.Tool("ask_user_question", `{"question":"Which colour?"}`)
	call.Finish()
	run.exits(3, "Which colour?", "troupe chat --session "+s.ID)
	prompt("behind the question").exits(3, "Which colour?")
}

func TestInterruptedPromptUndoesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	running := startCLI(t, h, "prompt", "--session", s.ID, "first")
	call := server.Next()
	call.Text("so far")
	running.out.await(t, "so far")

	waiting := startCLI(t, h, "prompt", "--session", s.ID, "--steer", "second")
	waiting.err.await(t, "steering")
	require.NoError(t, waiting.Process.Signal(os.Interrupt))
	require.Empty(t, waiting.exits(130, "taken back").out.String())
	require.Empty(t, s.View().Inbox)
	require.Equal(t, messages.Running, s.View().Status)

	require.NoError(t, running.Process.Signal(os.Interrupt))
	running.exits(130, "the turn was cancelled")
	call.WaitClosed()
}

func TestPromptOutlivesTheHost(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	run := startCLI(t, h, "prompt", "count")
	server.Next().Text("one ", "two")
	run.out.await(t, "one two")
	h.Kill()
	run.err.await(t, "the host is not answering")
	h.Start()
	server.Next().Reply("one two ", "three")
	require.Equal(t, "one two\n[The reply broke off here and starts again: the session was restarted]\none two three\n", run.exits(0).out.String())
}

func TestPromptRepeatsWhatGotNoAnswer(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	// Each write reaches the host twice, since the first answer to it is lost.
	var writes atomic.Int64
	relay := h.Proxy()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && writes.Add(1)%2 == 1 {
			relay.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	run := startCLI(t, h, "prompt", "--server", proxy.URL, "once")
	call := server.Next()
	call.Text("before ")
	run.out.await(t, "before ")
	proxy.CloseClientConnections()
	call.Text("and ")
	run.out.await(t, "and ")
	call.Reply("after")
	require.Equal(t, "before and after\n", run.exits(0).out.String())
	require.EqualValues(t, 4, writes.Load())
	require.Equal(t, 1, countSessions(t, h))
	require.Len(t, harness.Logged[*messages.InboxAdded](h.Session(sessionID.FindString(run.err.String()))), 1)
}

func TestFolderTokenGoesOnlyToItsHost(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Env = append(h.Env, "TROUPE_TOKEN=")
	startCLI(t, h, "sessions").exits(1, "no host runs on "+h.Dir, "troupe serve")
	h.Start()
	require.Contains(t, startCLI(t, h, "prompt", "hello").exits(0).out.String(), "You said: hello")
	startCLI(t, h, "sessions", "--server", h.URL+"/").exits(0)
	prepareCLI(t, h, "", "sessions").start("TROUPE_TOKEN=another").exits(1, "refused the token in TROUPE_TOKEN")
	startCLI(t, h, "sessions", "--server", "nonsense").exits(1, "must be a URL")

	token, err := os.ReadFile(filepath.Join(h.Dir, "token"))
	require.NoError(t, err)
	seen := newTape()
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.Header.Write(seen)
		_, _ = io.WriteString(w, "{}")
	}))
	defer stranger.Close()
	startCLI(t, h, "sessions", "--server", stranger.URL).exits(1, "set TROUPE_TOKEN")

	// This is the folder as it is when another program has taken a killed host's port.
	h.Kill()
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "address"), []byte(stranger.URL), 0o600))
	startCLI(t, h, "sessions").exits(1, "no host runs")
	require.NotContains(t, seen.String(), strings.TrimSpace(string(token)))
}

func TestTextCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b]0;title\x07b\u009b2Jc\rd\u202ee\x7f"
	arguments, err := json.Marshal(map[string]any{"question": hostile, "options": []string{hostile}})
	require.NoError(t, err)
	h, _ := serve(t, mock.Options{Handler: func(call *mock.Call) {
		if call.N > 1 {
			call.Fail(http.StatusUnauthorized, hostile)
			return
		}
		call.Text("\x1b", "[31m", hostile)
		call.Tool("missing", string(arguments))
		call.Tool("ask_user_question", string(arguments))
	}})
	s := h.NewSession(messages.CreateRequest{Title: hostile})
	runs := []*cliRun{
		startCLI(t, h, "prompt", "--session", s.ID, hostile).exits(3),
		prepareCLI(t, h, hostile+"\n/goal "+hostile+"\n", "chat", "--session", s.ID).start().exits(2),
		startCLI(t, h, "prompt", "--session", s.ID, "--json", hostile).exits(2),
		startCLI(t, h, "prompt", "--image", hostile, "x").exits(1),
		startCLI(t, h, "sessions").exits(0),
		startCLI(t, h, "events", s.ID).exits(0),
		startCLI(t, h, "sessions", "--json").exits(0),
	}
	for _, run := range runs {
		require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202e}]`, run.out.String()+run.err.String(), run.Args)
	}
	var listed messages.Session
	require.NoError(t, json.Unmarshal([]byte(runs[len(runs)-1].out.String()), &listed))
	require.Equal(t, s.View().Title, listed.Title)
}

func TestSessionsAndEvents(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, parrot)
	startCLI(t, h, "sessions").exits(0, "no sessions yet")
	older := h.NewSession(messages.CreateRequest{Title: "older"})
	root := h.NewSession(messages.CreateRequest{Title: "root"})
	childOf := func(id string) messages.Session {
		child, err := h.StartSubagent(h.Context(), id, messages.SubagentRequest{Content: []messages.Part{harness.Text("work")}})
		require.NoError(t, err)
		return child
	}
	first := childOf(root.ID)
	second, below := childOf(root.ID), childOf(first.ID)

	require.Regexp(t, "^SESSION .*\n"+root.ID+" .* root\n├─ "+first.ID+" .*\n│  └─ "+below.ID+" .*\n└─ "+second.ID+" .*\n"+older.ID+" +idle .* main +older\n$",
		startCLI(t, h, "sessions", "--tree").exits(0).out.String())
	require.Regexp(t, `^\{"id":"`+root.ID+`".*\n$`, startCLI(t, h, "sessions", "--json", "--limit", "1").exits(0, "latest 1").out.String())

	following := startCLI(t, h, "events", older.ID, "--follow", "--json")
	following.out.await(t, "session/created")
	h.Crash()
	older.Ask(harness.Text("hello"))
	following.out.await(t, `"cachedTokens":0}}}`+"\n")
	require.Equal(t, startCLI(t, h, "events", older.ID, "--json").exits(0).out.String(), following.out.String())
	require.Regexp(t, `^ +6 .* turn/end +\{"turn":1,"run":1,"reason":"completed"\}\n +7 .* run/end .*\n$`, startCLI(t, h, "events", older.ID, "--after", "5").exits(0).out.String())
	startCLI(t, h, "events", "ses_nothing").exits(1, "there is no session")
}

func TestEventsFollowsAllSessions(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	s.Queue("work")
	feed := startCLI(t, h, "events", "--follow")
	feed.out.await(t, s.ID+" running work\n")
	server.Next().Reply("done")
	feed.out.await(t, s.ID+" idle    work\n")
}

func TestPromptCanWaitForTheRun(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	run := startCLI(t, h, "prompt", "--wait", "run", "delegate")
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"task"}`)
	call.Finish()
	parent, child := server.Next(), server.Next()
	if parent.LastText() == "task" {
		parent, child = child, parent
	}
	parent.Reply("started")
	run.out.await(t, "started\n")
	child.Reply("found")
	server.Next().Reply("the result")
	require.Equal(t, "started\nthe result\n", run.exits(0).out.String())
}
