package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var screenshots = flag.String("screenshots", "", "check each state in both themes at both widths, and save its pictures in this `folder`")

var chinese = flag.Bool("chinese", false, "show the page in Chinese, for the tests of its looks")

type look struct {
	theme string
	width int64
}

// prefer asks for a theme, and for no motion.
func (p *tab) prefer(theme string) {
	p.t.Helper()
	send(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
}

func (p *tab) wear(l look) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(l.width, 844))
	p.prefer(l.theme)
	p.await(`innerWidth === %s`, l.width)
	p.exec(`await new Promise(requestAnimationFrame)`)
}

// inspect requires that axe-core finds nothing serious in the present state, and
// that nothing is wider than the screen.
func (p *tab) inspect(state string, looks ...look) {
	p.t.Helper()
	if !eval[bool](p, `'axe' in globalThis`) {
		source, err := os.ReadFile(testenv.NodeModule(p.t, "axe-core/axe.min.js"))
		require.NoError(p.t, err)
		eval[bool](p, string(source)+"; true")
	}
	if looks == nil {
		looks = []look{{"dark", 390}, {"light", 1180}}
	}
	for _, l := range looks {
		other := look{map[string]string{"dark": "light", "light": "dark"}[l.theme], l.width}
		if *screenshots != "" && !slices.Contains(looks, other) {
			looks = append([]look{other}, looks...)
		}
	}
	for _, l := range looks {
		p.wear(l)
		name := fmt.Sprintf("%s-%s-%d-%s", state, l.theme, l.width, eval[string](p, `document.documentElement.lang.slice(0, 2)`))
		if *screenshots != "" {
			picture, err := run(p, chromedp.CaptureScreenshot())
			require.NoError(p.t, err)
			require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
		}
		assert.Empty(p.t, eval[[]string](p, `axe.run({resultTypes: ['violations'], preload: false}).then(({violations}) => violations
			.filter(({impact}) => impact === 'serious' || impact === 'critical')
			.flatMap(({id, nodes}) => nodes.map(({target, failureSummary}) => [id, target, failureSummary].join(' '))))`), name)
		assert.Empty(p.t, eval[[]string](p, `probe.all('html, header, .transcript, .tray, .tools, .screen, .tree, .detail .content, dialog')
			.filter(node => node.scrollWidth > node.clientWidth).map(node => node.tagName + '.' + node.className)`), name)
	}
}

// glance is inspect for a state that adds little to others: unless pictures are wanted, it checks one theme on a phone.
func (p *tab) glance(state, theme string) {
	p.t.Helper()
	if *screenshots != "" {
		p.inspect(state)
		return
	}
	p.inspect(state, look{theme, 390})
	p.wear(look{"light", 1180})
}

func TestLooksOfTheStart(t *testing.T) {
	s := newScene(t, parrot)
	p := s.newTab()
	p.do(chromedp.Navigate(s.url + "/#code=stale"))
	p.await(`probe.texts(".problem")[0]`)
	p.inspect("sign-in")
	p.submit(harness.Token)
	p.awaitReady()
	p.inspect("start")

	p.attach(1, 2)
	p.write("/")
	p.inspect("menu")
	p.click("#command-model")
	p.inspect("models")
	p.press("Escape", 0)
	p.click(".rail .thumbnail")
	p.inspect("lightbox")
	p.press("Escape", 0)

	s.host.Kill()
	p.click("#draft")
	p.submit("Is anyone there?")
	p.sees(".rows .trouble", "")
	p.attach(3)
	p.submit("/model blind")
	p.inspect("offline")
}

const comparison = "The **second site** is the better one: its ridge shelters the path from the west wind.\n\n" +
	"| Site | Climb | Shade |\n|---|--:|---|\n| North ridge | 420 m | little |\n| Lake path | 180 m | most of the day |\n\n" +
	"```sh\nroute plan --from trailhead --via lake --max-climb 200\n```"

func TestLooksOfAConversation(t *testing.T) {
	s := newScene(t, mock.Options{})
	for _, title := range []string{"Translate the trail signs", "Why is the nightly build slow?", "Packing list for October"} {
		s.host.NewSession(messages.CreateRequest{Title: title})
	}
	session := s.host.NewSession(messages.CreateRequest{Title: "Choose a site for the autumn walk"})
	p := s.open(session)
	p.attach(1, 2)
	p.submit("Which of these two suits a group with children?")
	call := s.model.Next()
	call.Reason("Both look gentle, but the wind matters more than the climb.")
	call.Tool("subagent", `{"description":"Check the weather","prompt":"Find the forecast for both sites.","run_in_background":false}`)
	call.Finish()
	s.model.Next().Reply("Dry, with a strong west wind.")
	call = s.model.Next()
	call.Text(comparison)
	p.sees(".code", "route plan")
	p.attach(3)
	p.submit("Then draft an invitation with this picture")
	p.sees(".queued li:not([data-pending])", "invitation")
	p.inspect("streaming")

	p.write("Keep it under two hours")
	p.press("Enter", ctrl)
	session.Run("/goal Publish a route that everyone can walk")
	session.Run("/plan")
	// Each of these moves the rows, and would do so under a click that is aimed already.
	p.sees(".steering li:not([data-pending])", "two hours")
	p.sees(".command:not([data-outcome=running])", "/goal", "/plan")
	p.sees(".chip.plan", "")
	p.click(".reasoning summary")
	p.click(".call summary")
	p.click(".queued .do-edit")
	p.inspect("waiting")
	p.press("Escape", 0)

	p.wear(look{"dark", 390})
	p.click(".do-menu")
	p.inspect("drawer", look{"dark", 390}, look{"light", 390})
	p.press("Escape", 0)
	p.sees(".do-menu:focus", "")
	p.click("header .do-trash")
	p.inspect("delete")
}

func TestLooksOfWaitsAndRefusals(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.planning()
	p := s.open(session)
	call.Tool("write_file", toJSON(map[string]string{"text": strings.Repeat("A line of the notes.\n", 300), "path": "笔记/route.md"}))
	call.Finish()
	p.sees(".question dt", "path", "text")
	p.inspect("approval")
	p.click(".question .actions .button")
	s.model.Next().FailRetryAfter(429, 5*time.Minute)
	p.sees(".retry", "")
	for n := range 10 {
		session.Queue(fmt.Sprint("Follow-up ", n+1))
	}
	p.pick(writeFile(t, "broken.png", mock.PNG(1)[:20]), writeFile(t, "empty.png", nil))
	p.submit("And this map")
	p.sees(".refusal", "broken.png")
	p.inspect("wait")
	p.click("header .do-edit")
	p.submit(strings.Repeat("long ", 300))
	p.sees("dialog .problem", "1024")
	p.inspect("rename")
}

func TestLooksOfQuestionsAndTrouble(t *testing.T) {
	s := newScene(t, mock.Options{})
	session := s.host.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "read_map", ReadOnly: true}}})
	session.Run("/plan Tidy the route notes")
	p := s.open(session)
	call := s.model.Next()
	call.Tool("subagent", `{"description":"Measure the path","prompt":"How long is the lake path?"}`)
	call.Tool("ask_user_question", `{"question":"Which day suits the group?","options":["Saturday","Sunday"]}`)
	call.Finish()
	p.sees(".question", "subagent", "Which day")
	p.inspect("questions")
	session.Cancel(messages.CancelRequest{})

	session.Queue("Make a plan first")
	call = s.model.Next()
	call.Tool("exit_plan_mode", `{"plan":"## Steps\n\n1. Merge the two notes\n2. Add the **bus times**\n\n- [x] Map checked"}`)
	call.Tool("read_map", `{"sheet":14}`)
	call.Finish()
	p.sees(".question", "", "read_map")
	p.sees(".proposal", "Merge")
	p.inspect("review")
	session.Cancel(messages.CancelRequest{})

	session.Run("/goal Finish the notes")
	s.model.Next().Fail(503, "The service is overloaded.")
	s.model.Next().Fail(401, "The key has expired.")
	p.sees(".goal[data-phase=blocked]", "")
	p.submit("/compact")
	s.model.Next().Reply("The user wants **tidy** route notes.")
	p.seesDraft("", 0)
	p.click(".summary summary")
	p.sees(".summary strong", "tidy")
	p.inspect("trouble")
	// Neither the composer's changes of height nor the window's count as scrolling away.
	p.sees(".do-down")
}

func TestResizingWhileUnfoldingKeepsTheEndInSight(t *testing.T) {
	s := newScene(t, mock.Options{})
	session := s.host.NewSession(messages.CreateRequest{})
	session.Queue(strings.Repeat("A line\n", 60))
	s.model.Next().Reply("Noted.")
	p := s.open(session)
	p.submit("/compact")
	s.model.Next().Reply("Sixty **lines**.")
	p.seesDraft("", 0)
	eval[bool](p, `globalThis.resized = new Promise(done => addEventListener('toggle', ({target}) => {
		if (!target.open) return;
		document.querySelector('.transcript').style.maxHeight = '150px';
		requestAnimationFrame(() => requestAnimationFrame(() => done(true)));
	}, true)); true`)
	p.click(".summary summary")
	eval[bool](p, `resized`)
	assert.Empty(t, eval[[]string](p, `probe.texts('.do-down')`))
}

// useChinese applies from the next load on.
func (p *tab) useChinese() {
	p.t.Helper()
	send(p, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: "fr,zh-CN,en"})
}
