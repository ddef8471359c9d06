package tests

import (
	"io"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// obedient takes "TOOL ARGUMENTS" as an order to call that tool, and repeats anything else.
var obedient = mock.Options{Handler: func(call *mock.Call) {
	if tool, arguments, found := strings.Cut(call.LastText(), " {"); found && call.Last().Role == messages.RoleUser {
		call.Tool(tool, "{"+arguments)
	} else {
		call.Text("re: ", call.LastText())
	}
}}

func chatScript(t *testing.T, h *harness.Host, id string, lines ...string) *cliRun {
	return prepareCLI(t, h, strings.Join(lines, "\n"), "chat", "--session", id).start()
}

func TestChatScriptKeepsImagesThroughRefusals(t *testing.T) {
	t.Parallel()
	h, server := serve(t, parrot)
	one, two := writeFile(t, "my photo.png", mock.PNG(1)), writeFile(t, "two 2.png", mock.PNG(2))
	run := chatScript(t, h, "",
		"'"+one+"' "+(&url.URL{Scheme: "file", Path: two}).String(),
		"/attach "+writeFile(t, "bad.png", []byte("words")),
		"/model", "/nope", "too soon", "/detach 3", "/plan off", "now look", "/usr/bin is missing",
	).exits(1, "/model takes no images", "no command /nope", "image 3 (bad.png)", "/plan off takes no images", "Continue with")
	require.Equal(t, "re: now look\nre: /usr/bin is missing\n", run.out.String())
	require.Equal(t, [][]byte{mock.PNG(1), mock.PNG(2)}, imageData(server.Requests()[1].Images()))

	chatScript(t, h, "", "/attach "+one).exits(1, "never sent: my photo.png")
	require.Contains(t, chatScript(t, h, "", "/help", "/quit", "unread").exits(0).out.String(), "/compact")
	require.Equal(t, 1, countSessions(t, h), "a chat without a message leaves no session")
}

func TestChatRewinds(t *testing.T) {
	t.Parallel()
	h, server := serve(t, obedient)
	chatScript(t, h, "", "/again").exits(1, "no message of yours")
	run := chatScript(t, h, "", "one", "too", "/rewind two", "/again", "three", "/rewind", "four").exits(0, "rewound")
	require.Equal(t, "re: one\nre: too\nre: two\nre: two\nre: three\nre: four\n", run.out.String())
	require.Equal(t, []string{"one", "two", "four"}, server.Requests()[5].UserTexts())
}

func TestChatAnswersEveryKindOfQuestion(t *testing.T) {
	t.Parallel()
	h, server := serve(t, obedient)
	s := h.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "work"}}})
	const delegate = `subagent {"description":"kid","prompt":"ask_user_question {\"question\":\"Which day?\"}","run_in_background":false}`
	run := chatScript(t, h, s.ID,
		`ask_user_question {"question":"Which colour?","options":["red","green"]}`, "2",
		delegate, "Tuesday",
		`work {}`, writeFile(t, "shot.png", mock.PNG(7)), "worked",
		`work {}`, "/fail broken",
		"/plan",
		`work {}`, "not now",
		`work {}`, "y", "worked again",
		`exit_plan_mode {"plan":"1. tiles"}`, "add gutters",
		`exit_plan_mode {"plan":"2. gutters"}`, "YES",
	).exits(0, "2. green", "The subagent ses_", "Which day?", "calls your tool work", "wants to run work", "1. tiles")

	results := server.Requests()[server.Count()-1].Results()
	want := []string{"green", "re: Tuesday", "worked", "broken", "not now", "worked again", "add gutters", "approved the plan"}
	require.Len(t, results, len(want), run.err)
	for i, result := range results {
		require.Contains(t, result.Text(), want[i])
		require.Equal(t, want[i] == "broken" || want[i] == "not now", result.IsError, want[i])
	}
	require.Equal(t, [][]byte{mock.PNG(7)}, imageData(server.Requests()[server.Count()-1].Images()))
	require.False(t, s.View().Plan.Active)

	chatScript(t, h, s.ID, delegate).exits(3, "still waits")
	require.Contains(t, chatScript(t, h, s.ID, "Friday").exits(0, "Which day?").out.String(), "re: Friday")
}

// chatOnTerminal returns the keyboard. The screen is the run's out.
func chatOnTerminal(t *testing.T, h *harness.Host, id string) (*cliRun, func(keys string)) {
	run := prepareCLI(t, h, "", "chat", "--session", id)
	run.Env, run.Stdin, run.Stdout, run.Stderr = append(run.Env, "TERM=xterm"), nil, nil, nil
	terminal, err := pty.StartWithSize(run.Cmd, &pty.Winsize{Rows: 24, Cols: 100})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = run.Process.Kill()
		_ = terminal.Close()
	})
	go func() { _, _ = io.Copy(run.out, terminal) }()
	run.out.await(t, "Ctrl-D leaves")
	return run, func(keys string) {
		_, err := io.WriteString(terminal, keys)
		require.NoError(t, err)
	}
}

func TestChatOnATerminal(t *testing.T) {
	t.Parallel()
	const enter, altEnter, ctrlC, ctrlD, up = "\r", "\x1b\r", "\x03", "\x04", "\x1b[A"
	paste := func(text string) string { return "\x1b[200~" + text + "\x1b[201~" }
	h, server := serve(t, mock.Options{})
	s := h.NewSession()
	run, press := chatOnTerminal(t, h, s.ID)

	dropped := strings.ReplaceAll(writeFile(t, "my photo.png", mock.PNG(1)), " ", `\ `)
	long := strings.Repeat("\tline\n", 20_000)
	press("see " + paste(dropped+" ") + paste(strings.ReplaceAll(long, "\n", "\r")) + enter)
	call := server.Next()
	require.Equal(t, "see "+long, call.LastText())
	require.Equal(t, [][]byte{mock.PNG(1)}, imageData(call.Images()))
	call.Text("streaming\x1b]0;title\x07\n")
	run.out.await(t, "streaming␛]0;title␇")

	press("later" + enter + "sooner" + altEnter)
	run.out.await(t, "queued: later")
	run.out.await(t, "steering: sooner")
	press("half a tho" + ctrlC)
	call.WaitClosed()
	run.out.await(t, "the turn was cancelled")
	call = server.Next()
	require.Equal(t, []string{"sooner", "later"}, call.Last().Texts())
	call.Reply("both")

	press("ught" + enter)
	call = server.Next()
	require.Equal(t, "half a thought", call.LastText())
	call.Reply("whole")
	press(up + "\nagain" + enter)
	call = server.Next()
	require.Equal(t, "half a thought\nagain", call.LastText())

	press(ctrlD)
	run.out.await(t, "The session goes on working.")
	run.exits(0)
	call.Reply("answered while away")
	s.AwaitIdle()

	run, _ = chatOnTerminal(t, h, s.ID)
	run.out.await(t, "answered while away")
	require.NoError(t, h.Delete(h.Context(), s.ID))
	run.out.await(t, "there is no session")
	run.exits(1)
}

func TestInterruptedChatScriptCancelsItsTurn(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{})
	run := chatScript(t, h, "", "first", "never sent")
	call := server.Next()
	call.Text("so far")
	run.out.await(t, "so far")
	require.NoError(t, run.Process.Signal(os.Interrupt))
	run.exits(130, "the turn was cancelled")
	call.WaitClosed()
	require.Equal(t, 1, server.Count())
}
