package browser

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// doubleClick requires a control to make so many writes. Its second click comes once the
// first has had its effect, which is when another control may lie under the pointer.
func (p *tab) doubleClick(selector string, writes int, effect string, texts ...string) {
	p.t.Helper()
	before := eval[int](p, `probe.writes`)
	point := p.click(selector)
	p.sees(effect, texts...)
	p.clickAt(point, 2)
	p.exec(`await new Promise(requestAnimationFrame)`)
	p.sees(effect, texts...)
	require.Equal(p.t, writes, eval[int](p, `probe.writes`)-before, selector)
}

func TestEveryControlActsOnceOnADoubleClick(t *testing.T) {
	t.Run("composer and queue", func(t *testing.T) {
		s := newScene(t, mock.Options{})
		session, _ := s.busy()
		for _, text := range []string{"A", "B", "C"} {
			session.Queue(text)
		}
		p := s.open(session)
		p.doubleClick(".queued li:last-child .do-trash", 1, ".queued li", "A", "B")
		p.doubleClick(".queued li:last-child .do-steer", 1, ".queued li", "A")
		p.doubleClick(".queued .do-edit", 0, ".editor textarea", "")
		p.write("!")
		p.doubleClick(".editor .primary", 1, ".queued .text", "A!")
		p.attach(1, 2, 3)
		p.doubleClick(".rail .do-close", 0, ".rail li", "", "")
		p.doubleClick(".tools .do-send", 1, ".queued li:not([data-pending])", "A!", "")

		// On a phone, Stop takes the place of Steer once that has been used.
		p.usePhone()
		p.write("D")
		p.doubleClick(".tools .do-steer", 1, ".steering li:not([data-pending])", "B", "D")
		p.doubleClick(".do-stop", 1, ".note", "Stopped")
	})

	t.Run("session", func(t *testing.T) {
		s := newScene(t, mock.Options{})
		session, call := s.busy()
		call.Reply("done")
		session.AwaitIdle()
		p := s.open(session)
		// A fork is made and then named.
		p.doubleClick(".reply .do-fork", 2, "h1", "Fork of first")
		p.doubleClick("header .do-fork", 2, "h1", "Fork of Fork of first")
		p.doubleClick("header .do-edit", 0, "dialog", "Rename")
		p.write("named")
		p.doubleClick("dialog .primary", 1, "h1", "named")
		p.doubleClick(".chip.model", 0, "dialog", "Choose a model")
		p.doubleClick(".choice[aria-pressed=false]", 1, ".chip.model", "blind")
		p.doubleClick("header .do-trash", 0, "dialog", "Delete")
		p.doubleClick("dialog .danger", 1, ".session", "Fork of first", "first")
		p.doubleClick(".do-theme", 0, "html[style*=dark]", "")

		p.show(session)
		session.Queue("second")
		s.model.Next().Fail(401, "no")
		p.doubleClick(".retry", 1, ".activity", "Working")
		session.Run("/goal build")
		p.doubleClick(".goal .do-pause", 1, ".goal", "Paused")
		p.doubleClick(".goal .do-play", 1, ".goal", "Active")
		p.doubleClick(".goal .do-close", 1, ".goal")
		session.Run("/plan")
		p.doubleClick(".chip.plan", 1, ".chip.plan")
	})

	t.Run("screens", func(t *testing.T) {
		s := newScene(t, parrot)
		s.putAgent(messages.Agent{Name: "guide"})
		s.putAgent(messages.Agent{Name: "guide", System: "Be brief."})
		session := s.host.NewSession()
		for _, text := range []string{"one", "two", "three"} {
			session.Ask(harness.Text(text))
		}
		p := s.open(session)
		p.doubleClick("header .do-clock", 0, "dialog", "Set a timer")
		p.write("later")
		p.doubleClick("dialog [value=repeating]", 0, "dialog label:has(.mono)", "Cron")
		p.exec(`probe.all('dialog .mono')[0].value = '@yearly'`)
		p.doubleClick("dialog .primary", 1, ".timers li", "later")
		p.doubleClick(".timers .do-trash", 0, "dialog", "later")
		p.doubleClick("dialog .danger", 1, ".timers li")
		p.doubleClick(".do-filter", 0, ".filters", "")
		p.doubleClick(".filters [value=failed]", 0, ".session")
		p.doubleClick(".filters [value=waiting]", 0, ".filters [aria-pressed=true]", "answer")

		p.doubleClick(".reply:last-child .do-timeline", 0, ".overview h2", "Run 3")
		p.doubleClick(".overview .do-previous", 0, ".overview h2", "Run 2")
		p.doubleClick(".overview .do-next", 0, ".overview h2", "Run 3")
		p.doubleClick(".line[data-kind=model]", 0, ".detail .part", "three", "re: three")
		p.doubleClick(".detail .do-zoom", 0, ".whole", "")
		p.doubleClick(".detail .do-close", 0, ".detail")
		p.doubleClick(".whole", 0, ".whole")
		p.doubleClick(".run [value=agents]", 0, ".tree .line", "one")
		// Each of these two takes the other's place.
		p.doubleClick("header .do-chat", 0, "#draft", "")
		p.doubleClick("header .do-timeline", 0, ".overview h2", "Run 3")

		p.goTo("#/usage")
		p.doubleClick(".ledger [value='7']", 0, ".day:nth-child(n+7)", "")
		p.doubleClick(".ledger [value=tokens]", 0, "[value=tokens][aria-pressed=true]", "")
		p.doubleClick(".ledger [value=user]", 0, "thead th:not(.amount)", "Agent", "Model")
		p.doubleClick(".day:last-child input", 0, ".whole", "")
		p.doubleClick(".whole", 0, ".whole")

		p.goTo("#/agents/guide")
		p.doubleClick(".definition [value=changes]", 0, ".definition [aria-pressed=false]", "")
		p.doubleClick(".definition .start", 0, ".persona", "guide")
		p.doubleClick(".persona", 0, "dialog", "Choose an agent")
		p.doubleClick(".choice", 0, ".persona", "No agent")
		p.doubleClick(".account", 0, "dialog", "acme")
	})

	t.Run("questions", func(t *testing.T) {
		s := newScene(t, mock.Options{})
		session, call := s.planning()
		for n := range 3 {
			call.Tool("read_map", fmt.Sprintf(`{"sheet":%d}`, n))
		}
		for range 3 {
			call.Tool("ask_user_question", `{"question":"Which?","options":["North"]}`)
		}
		call.Tool("write_file", `{}`)
		call.Tool("write_file", `{}`)
		call.Tool("exit_plan_mode", `{"plan":"Dig"}`)
		call.Finish()
		p := s.open(session)
		answer := func(kind, control string) {
			card := ".question[data-kind=" + kind + "] "
			id := eval[string](p, `probe.until(() => probe.all(%s)[0]).then(() => (probe.all(%s)[0].id = 'card'))`, card, card)
			if control == ".primary" && kind == "input" {
				p.click("#card textarea")
				p.write("South")
			}
			p.doubleClick("#"+id+" "+control, 1, "#"+id)
		}
		for _, control := range []string{".primary", ".actions .button", ".primary"} {
			answer("tool", control)
		}
		for _, control := range []string{".options button", ".primary", ".options button"} {
			answer("input", control)
		}
		answer("approval", ".actions .button")
		answer("approval", ".primary")
		answer("tool", ".primary")
		answer("plan-review", ".primary")
	})
}

// planning returns a session in plan mode, in which write_file needs approval, and its first model call.
func (s *scene) planning() (*harness.Session, *mock.Call) {
	session := s.host.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "write_file"}, {Name: "read_map", ReadOnly: true}}})
	session.Run("/plan begin")
	return session, s.model.Next()
}

func TestAControlThatHasJustComeTakesNoClick(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.planning()
	p := s.open(session)
	// Only the page itself can click within a frame of a change.
	p.exec(`globalThis.clickAtOnce = (selector) => probe.until(() => probe.all(selector).length).then(async () => {
		await new Promise(requestAnimationFrame);
		return probe.all('.question .primary')[0].dispatchEvent(new MouseEvent('click', {detail: 1, bubbles: true, cancelable: true}));
	}); globalThis.taken = clickAtOnce('.question')`)
	call.Tool("write_file", `{"path":"a"}`)
	call.Finish()
	require.False(t, eval[bool](p, `taken`), "it has appeared")

	p.aim(".question .primary")
	p.exec(`taken = clickAtOnce('.queued li')`)
	session.Queue("this pushes the card up")
	require.False(t, eval[bool](p, `taken`), "it has moved")
	require.Zero(t, eval[int](p, `probe.writes`))
	p.click(".question .primary")
	p.sees(".question[data-kind=tool]", "write_file")
}
