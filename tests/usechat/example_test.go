package usechat

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the example")

// example is examples/support with its own config, on ports that are free. The model is a mock, and the stand-in is there too.
type example struct {
	t     *testing.T
	host  *harness.Host
	model *mock.Server
	url   string
	// log is what the backend prints.
	log *bufio.Reader
}

func startExample(t *testing.T) *example {
	secrets, err := node(t, "secrets.ts").Output()
	require.NoError(t, err)
	env := strings.Fields(strings.ReplaceAll(string(secrets), "export ", ""))
	backend := node(t, "--import", "./standin.ts", "server.ts")
	build := exec.Command(testenv.Program(t, "npm"), "run", "build")
	build.Dir = backend.Dir
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	config, err := os.ReadFile(filepath.Join(backend.Dir, "troupe.toml"))
	require.NoError(t, err)

	// The host and the backend must each know the other's address, so the host starts once to find its own.
	e := &example{t: t, model: mock.New(t, mock.Options{}), host: harness.Start(t)}
	e.host.Kill()
	port, standin := fmt.Sprint(testenv.FreePort(t)), fmt.Sprint(testenv.FreePort(t))
	backend.Env = append(append(os.Environ(), env...), "TROUPE_URL="+e.host.URL, "PORT="+port, "STANDIN_PORT="+standin, "STANDIN_PAUSE_MS=0")
	e.url, e.log = "http://127.0.0.1:"+port, start(t, backend)
	e.awaitLog(e.url)

	text := e.model.TOML("main", mock.OpenAI) + "\n" + strings.NewReplacer("7412", port, "7413", standin).Replace(string(config))
	require.NoError(t, os.WriteFile(e.host.ConfigFile, []byte(text), 0o600))
	e.host.Env = env
	e.host.Start()
	return e
}

func (e *example) awaitLog(text string) {
	e.t.Helper()
	for line := ""; !strings.Contains(line, text); {
		var err error
		line, err = e.log.ReadString('\n')
		require.NoError(e.t, err, "the backend did not print %q", text)
	}
}

// page is a tab in a browser profile of its own, and so one customer.
type page struct {
	t   *testing.T
	ctx context.Context
}

func startChromium(t *testing.T) context.Context {
	allocator, free := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(free)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

func visit(browser context.Context, t *testing.T, url string) page {
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	p := page{t, ctx}
	run(p, chromedp.EmulateViewport(760, 640))
	run(p, chromedp.Navigate(url))
	p.await(`document.querySelector('form')`)
	return p
}

func run[T any](p page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err)
	return value
}

// await waits until a condition holds in the page.
func (p page) await(condition string, values ...any) {
	p.t.Helper()
	run(p, chromedp.Evaluate[bool](`new Promise((done, fail) => {
		const check = () => (`+script(condition, values...)+`) && (observer.disconnect(), done(true));
		const observer = new MutationObserver(check);
		observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
		setTimeout(() => fail(new Error('the page shows: ' + document.body.innerText)), 30000);
		check();
	})`, chromedp.EvalAwaitPromise))
}

// reads waits until the conversation on the screen is exactly some texts.
func (p page) reads(texts ...string) {
	p.t.Helper()
	p.await(`JSON.stringify([...document.querySelectorAll('.text')].map((p) => p.textContent)) === JSON.stringify(%v)`, append([]string{}, texts...))
}

func (p page) has(text string) {
	p.t.Helper()
	p.await(`document.body.innerText.includes(%v)`, text)
}

func (p page) press(label string) {
	p.t.Helper()
	p.await(`((button) => button && !button.disabled && (button.click(), true))([...document.querySelectorAll('button')].findLast((button) => button.textContent === %v))`, label)
}

func (p page) write(text string) {
	p.t.Helper()
	run(p, chromedp.Evaluate[bool](script(`document.querySelector('input').select(), document.execCommand('insertText', false, %v)`, text)))
}

func (p page) say(text string) {
	p.t.Helper()
	p.write(text)
	p.press("Send")
}

func (p page) capture(name string) {
	if *screenshots != "" {
		require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(p, chromedp.CaptureScreenshot()), 0o600))
	}
}

// sessions returns the shop's, latest first.
func (e *example) sessions() (sessions []*harness.Session) {
	e.host.Tenant = "shop"
	list, err := e.host.List(e.host.Context(), messages.ListRequest{})
	require.NoError(e.t, err)
	for _, view := range list.Sessions {
		sessions = append(sessions, e.host.Session(view.ID))
	}
	return sessions
}

// loggedTexts reads the conversation from the raw events, and not by the code that serves the page.
func loggedTexts(session *harness.Session) (texts []string) {
	for _, event := range session.Events() {
		switch data := event.Data.(type) {
		case *messages.UserMessage:
			texts = append(texts, messages.TextOf(data.Content))
		case *messages.AssistantMessage:
			texts = append(texts, messages.TextOf(data.Content))
		}
	}
	return texts
}

func TestTheExampleInChromium(t *testing.T) {
	t.Parallel()
	e := startExample(t)
	browser := startChromium(t)
	ann := visit(browser, t, e.url)

	ann.say("Refund my jacket")
	call := e.model.Next()
	call.Text("Let me <b>look</b>.")
	call.Tool("shop__orders", `{}`)
	call.Finish()
	call = e.model.Next()
	call.Text("Please confirm.")
	call.Tool("shop__refund", `{"order":1041}`)
	call.Finish()
	ann.has("Refund order 1041?")
	run(ann, chromedp.Reload())
	ann.press("Refund it")
	call = e.model.Next()
	require.Contains(t, call.LastText(), "refunded")
	said := []string{"Refund my jacket", "Let me <b>look</b>.", "Please confirm."}

	call.Text("Your money")
	ann.reads(append(said, "Your money")...)
	run(ann, chromedp.Reload())
	call.Text(" is on")
	ann.reads(append(said, "Your money is on")...)
	e.host.Kill()
	ann.has("Reconnecting")
	e.host.Start()
	call = e.model.Next()
	call.Text("Done: ")
	ann.reads(append(said, "Done: ")...)
	ann.say("In euros?")
	session := e.sessions()[0]
	harness.Await(session, func(added *messages.InboxAdded) bool { return added.Placement == messages.PlacedSteering })
	call.Reply("$120 is on its way.")
	e.model.Next().Text("About")
	ann.has("About")
	ann.press("Stop")
	ann.has("Answer again")
	said = append(said, "Done: $120 is on its way.", "In euros?", "About")
	require.Equal(t, said, loggedTexts(session))
	ann.reads(said...)
	ann.capture("conversation")
	e.awaitLog("webhook: the run of " + session.ID)

	// Another customer has the address of that chat, and gets a chat and orders of their own.
	bob := visit(browser, t, run(ann, chromedp.Evaluate[string](`location.href`)))
	bob.has("Ask about your orders")
	bob.say("Hello")
	call = e.model.Next()
	require.Len(t, call.Messages, 1)
	call.Reply("Hello.")
	bob.reads("Hello", "Hello.")
	require.Equal(t, said, loggedTexts(session))

	// The stand-in plays the rest.
	_, err := e.host.Update(e.host.Context(), e.sessions()[0].ID, messages.UpdateRequest{Model: new("standin")})
	require.NoError(t, err)
	bob.press("Edit")
	bob.write("Where are my orders?")
	bob.press("Replace")
	bob.await(`/Rain jacket.*delivered[^]*Those are your orders[^]*Answer again/.test(document.body.innerText) && !/Hello/.test(document.body.innerText)`)
	bob.say("Please refund 1057.")
	bob.has("Refund order 1057?")
	bob.capture("support")
	bob.press("Refund it")
	bob.has("Order 1057 has been refunded.")
}
