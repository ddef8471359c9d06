package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"troupe/tests/harness"
)

//go:embed probe.js
var probe string

const (
	patience = 30 * time.Second
	// Modifiers of a key.
	ctrl, shift = 2, 8
)

// tab is a page, used by mouse and keyboard. An exception in it, or a breach of
// its content security policy, fails the test.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func (s *scene) newTab() *tab {
	s.t.Helper()
	p := &tab{s.t, s.profile}
	if s.tabs++; s.tabs > 1 {
		var closeTab func()
		p.ctx, closeTab = chromedp.NewContext(s.profile)
		s.t.Cleanup(closeTab)
		require.NoError(s.t, chromedp.Do(p.ctx))
	}
	p.do(chromedp.EmulateViewport(1180, 780))
	if _, isTest := s.t.(*testing.T); isTest {
		// Without a GPU, spinners would take most of the tests' time.
		p.prefer("light")
	}
	if *chinese {
		p.useChinese()
	}
	send(p, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "{" + probe + "}"})

	watching, stop := context.WithCancel(p.ctx)
	thrown, done := chromedp.Events(watching, runtime.ExceptionThrown), make(chan struct{})
	go func() {
		defer close(done)
		for event, err := range thrown {
			if err != nil {
				return
			}
			s.t.Errorf("the page threw: %s", toJSON(event.ExceptionDetails))
		}
	}()
	s.t.Cleanup(func() {
		stop()
		<-done
	})
	return p
}

// open returns a signed-in tab that shows a session or, for nil, the start page.
func (s *scene) open(session *harness.Session) *tab {
	s.t.Helper()
	p := s.newTab()
	if s.tabs == 1 {
		p.do(chromedp.Navigate(s.url + "/healthz"))
		p.setCookie(cmp.Or(s.token, harness.Token))
	}
	p.do(chromedp.Navigate(s.link(session)))
	p.awaitReady()
	return p
}

// setCookie signs the browser in behind the page's back.
func (p *tab) setCookie(token string) {
	p.t.Helper()
	require.True(p.t, eval[bool](p, `fetch('/v1/login', {method: 'POST', body: %s}).then(r => r.ok)`, toJSON(map[string]string{"token": token})))
}

// show goes to a session as a link would.
func (p *tab) show(session *harness.Session) {
	p.t.Helper()
	p.exec(`location.hash = '#/s/' + %s`, session.ID)
	p.await(`document.querySelector('[aria-current]')?.hash === location.hash`)
	p.awaitReady()
}

// goTo goes to an address within the page, such as "#/usage".
func (p *tab) goTo(hash string) {
	p.t.Helper()
	p.exec(`location.hash = %s`, hash)
}

// usePhone gives the tab a narrow touch screen.
func (p *tab) usePhone() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateTouch))
	p.await(`innerWidth === 390 && matchMedia('(pointer: coarse)').matches`)
}

func (s *scene) link(session *harness.Session) string {
	if session == nil {
		return s.url + "/"
	}
	return s.url + "/#/s/" + session.ID
}

func (p *tab) awaitReady() {
	p.t.Helper()
	p.await(`probe.all('#draft, .screen').length && !/Loading|加载中/.test(probe.texts('.activity').join())`)
}

func (p *tab) reload() {
	p.t.Helper()
	p.await(`!probe.unsaved()`)
	p.do(chromedp.Reload())
	p.awaitReady()
}

// nextLoad returns a function that waits for the page to have loaded anew.
func (p *tab) nextLoad() (wait func()) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	loads := chromedp.Events(ctx, page.LoadEventFired)
	return func() {
		defer cancel()
		for _, err := range loads {
			require.NoError(p.t, err)
			return
		}
	}
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func run[T any](p *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (p *tab) do(action chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := run(p, action)
	require.NoError(p.t, err)
}

func send[P, R any](p *tab, command cdp.Command[P, R], params P) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, command, params)
	require.NoError(p.t, err)
}

// eval returns the value of a script, in which each %s stands for an argument as a literal.
func eval[T any](p *tab, script string, args ...any) T {
	p.t.Helper()
	for i, arg := range args {
		args[i] = toJSON(arg)
	}
	if len(args) > 0 {
		script = fmt.Sprintf(script, args...)
	}
	value, err := run(p, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		text, _ := run(p, chromedp.Evaluate[string](`document.body.innerText.slice(-3000)`))
		p.t.Fatalf("%.300s: %v\nThe page shows:\n%s", script, err, text)
	}
	return value
}

func (p *tab) exec(script string, args ...any) {
	p.t.Helper()
	eval[bool](p, "(async () => {"+script+"; return true})()", args...)
}

func (p *tab) await(condition string, args ...any) {
	p.t.Helper()
	eval[bool](p, "probe.until(() => "+condition+")", args...)
}

// sees waits until a selector matches one element for each text, each holding its text.
func (p *tab) sees(selector string, texts ...string) {
	p.t.Helper()
	p.await(`probe.shows(%s, %s)`, selector, append([]string{}, texts...))
}

// seesImages waits until exactly n images have loaded within a selector.
func (p *tab) seesImages(selector string, n int) {
	p.t.Helper()
	p.await(`probe.all(%s + ' img').filter(image => image.complete && image.naturalWidth).length === %s`, selector, n)
}

func (p *tab) seesDraft(text string, images int) {
	p.t.Helper()
	p.await(`draft.value === %s && probe.all('.rail li').length === %s`, text, images)
	p.seesImages(".rail", images)
}

// seesToast also dismisses it.
func (p *tab) seesToast(text string) {
	p.t.Helper()
	p.sees(".toast", text)
	p.exec(`probe.all('.toast button')[0].click(); draft.focus()`)
}

// seesRefusal waits for the reason beside the draft, and dismisses it.
func (p *tab) seesRefusal(text string) {
	p.t.Helper()
	p.sees(".refusal", text)
	p.exec(`probe.all('.refusal button')[0].click()`)
}

// click clicks again, as a user would, if the page held the click back because its target had just moved.
func (p *tab) click(selector string) (point [2]float64) {
	p.t.Helper()
	point = p.aim(selector)
	p.clickAt(point, 1)
	// After a click that loads another page, there is nothing to ask.
	landing, _ := run(p, chromedp.Evaluate[string](`probe.landing ?? ''`))
	if landing == "held" {
		return p.click(selector)
	}
	require.Empty(p.t, landing, "the click on %s", selector)
	return point
}

func (p *tab) aim(selector string) [2]float64 {
	p.t.Helper()
	return eval[[2]float64](p, `probe.aim(%s)`, selector)
}

// clickAt makes the nth click of a series.
func (p *tab) clickAt(point [2]float64, nth int) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(point[0], point[1], chromedp.ClickCount(nth)))
}

// write types into whatever has the focus.
func (p *tab) write(text string) {
	p.t.Helper()
	send(p, input.InsertText, input.InsertTextParams{Text: text})
}

var keyCodes = map[string]int64{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}

func (p *tab) press(key string, modifiers int64, commands ...string) {
	p.t.Helper()
	event := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, WindowsVirtualKeyCode: keyCodes[key], Modifiers: modifiers, Commands: commands}
	if key == "Enter" {
		event.Text = "\r"
	}
	send(p, input.DispatchKeyEvent, event)
	event.Type, event.Text, event.Commands = input.DispatchKeyEventTypeKeyUp, "", nil
	send(p, input.DispatchKeyEvent, event)
}

func (p *tab) submit(text string) {
	p.t.Helper()
	p.write(text)
	p.press("Enter", 0)
}

func (p *tab) erase() {
	p.t.Helper()
	p.press("a", ctrl, "selectAll")
	p.press("Backspace", 0)
}

// pick attaches files through the composer's picker.
func (p *tab) pick(paths ...string) {
	p.t.Helper()
	p.do(chromedp.SetUploadFiles(chromedp.CSS(`.composer [type=file]`), paths))
}

// attach picks photos for an empty rail.
func (p *tab) attach(numbers ...int) {
	p.t.Helper()
	var paths []string
	for _, n := range numbers {
		paths = append(paths, photoFile(p.t, n))
	}
	p.pick(paths...)
	p.seesImages(".rail", len(numbers))
}

func (p *tab) drop(paths ...string) {
	p.t.Helper()
	dragged := &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		send(p, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 600, Y: 300, Data: dragged})
	}
}
