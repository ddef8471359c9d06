package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestAWaitIsExplainedAndCanBeEnded(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	p.exec(`probe.advance(60_000)`)
	p.sees(".activity", "Waiting for main, which has sent nothing since")
	call.FailRetryAfter(429, 5*time.Minute)
	const waiting = "The provider is limiting requests. The next attempt is at"
	p.sees(".activity", waiting)
	p.reload()
	p.sees(".activity", waiting)
	p.click(".retry")
	s.model.Next().Fail(401, "no key")
	p.sees(".note.error", "refused the key")
	p.click(".retry")
	s.model.Next().Reply("at last")
	p.sees(".reply", "at last")
	p.sees(".retry")
	require.Equal(t, []string{"first"}, accepted(session))
}

func TestACallShowsHowItsChildIsDoing(t *testing.T) {
	// Each call of the child takes one value: whether it fails, or else works until it is stopped.
	fails := make(chan bool)
	s := newScene(t, mock.Options{Handler: func(call *mock.Call) {
		switch call.LastText() {
		case "start":
			call.Tool("subagent", `{"description":"scout","prompt":"go"}`)
		case "go":
			if <-fails {
				call.Fail(401, "no key")
				return
			}
			<-call.Closed()
		default:
			call.Text("noted")
		}
	}})
	session := s.host.NewSession()
	session.Ask(harness.Text("start"))
	p := s.open(session)
	p.sees(".call[data-outcome=running] .gist", "scout")
	fails <- true
	p.sees(".call", "Failed")
	p.sees(".agent .gist", "scout · failed")
	views, err := s.host.Subagents(s.host.Context(), session.ID)
	require.NoError(t, err)
	child := s.host.Session(views[0].ID)
	require.NotContains(t, eval[string](p, `probe.texts('.agent')[0]`), child.ID)

	child.Queue("go")
	fails <- false
	p.sees(".call", "Running")
	p.click(".do-stop")
	p.sees(".call", "Stopped")

	child.Queue("go")
	fails <- false
	child.Queue("waiting")
	p.sees(".call", "Running")
	p.click(".do-stop")
	p.seesToast("Messages were waiting in “scout”")
	p.sees(".call", "Done")
	p.click(".call .child")
	p.sees("h1", "scout")
}

func TestAPausedGoalSaysThatItsRoundGoesOn(t *testing.T) {
	s := newScene(t, mock.Options{})
	session := s.host.NewSession()
	session.Run("/goal build")
	call := s.model.Next()
	p := s.open(session)
	p.click(".goal .do-pause")
	p.sees(".goal .trouble", "will finish")
	p.click(".goal .trouble button")
	call.WaitClosed()
	p.sees(".goal .trouble")

	session.Run("/goal resume")
	s.model.Next().Fail(401, strings.Repeat("<p>Access denied</p>\n", 200))
	p.sees(".goal", "Blocked")
	p.await(`probe.all('.goal, .note.error').every(node => node.offsetHeight < 100)`)
	p.click(".note.error summary")
	p.sees(".note.error .verbatim", "Access denied")
}

func TestAPlanAndArgumentsCanBeReadWhole(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.planning()
	p := s.open(session)
	call.Tool("write_file", `{"text":"`+strings.Repeat(`a line\n`, 900)+`","path":"\u4f60.md"}`)
	call.Finish()
	p.sees(".question dt", "path", "text")
	p.sees(".question dd", "你.md", "a line\na line")
	p.await(`(box => box.scrollHeight <= box.clientHeight)(probe.all('.subject')[0])`)
	p.sees(".call", "Waits for you")
	p.click(".question .actions .button")
	p.sees(".call", "Denied")

	call = s.model.Next()
	call.Tool("exit_plan_mode", toJSON(map[string]string{"plan": strings.Repeat("1. Dig\n", 12)}))
	call.Finish()
	const whole = `probe.all('.proposal li').filter(step => step.getBoundingClientRect().top > 56).length === 12`
	p.await(whole)
	p.click("#draft")
	p.submit("Dig less")
	call = s.model.Next()
	require.Contains(t, call.LastText(), "Dig less")
	p.sees(".call[data-outcome=rejected] .feedback", "Dig less")
	p.seesDraft("", 0)
	p.await(whole)

	call.Tool("ask_user_question", `{"question":"How **deep**?"}`)
	call.Finish()
	p.sees(".question strong", "deep")
}

func TestFindingAnOldSession(t *testing.T) {
	s := newScene(t, parrot)
	needle, oldest := s.host.NewSession(messages.CreateRequest{Title: "The Needle"}), s.host.NewSession(messages.CreateRequest{Title: "oldest"})
	for n := range 60 {
		s.host.NewSession(messages.CreateRequest{Title: fmt.Sprint("hay ", n)})
	}
	p := s.open(oldest)
	p.await(`probe.all('[aria-current]')[0]?.getBoundingClientRect().bottom < innerHeight`)
	p.click(".new")
	p.reload()
	p.click(".search")
	p.write("needle")
	p.sees(".session", "The Needle")
	p.erase()
	needle.Ask(harness.Text("news"))
	p.sees(".sessions li:first-child", "The Needle")
	p.reload()
	p.sees(".sessions li:first-child", "The Needle")

	p.await(`probe.texts('.session time')[0]?.includes(':')`)
	p.exec(`probe.advance(24 * 3600_000)`)
	p.await(`!probe.texts('.session time')[0].includes(':')`)
}

func TestMovingAboutALongSession(t *testing.T) {
	s := newScene(t, parrot)
	session, other := s.host.NewSession(), s.host.NewSession()
	for i := range 30 {
		session.Ask(harness.Text(fmt.Sprintf("message %d.", i)))
	}
	p := s.open(session)
	for range 3 {
		p.press("Tab", 0)
	}
	p.press("Enter", 0)
	p.sees("header .do-edit:focus", "")

	p.exec(`probe.all('.transcript')[0].scrollTop = 0`)
	p.await(`probe.all('.person').length === 30`)
	const place = `Math.round(probe.all('.person')[5]?.getBoundingClientRect().top)`
	before := eval[int](p, `probe.all('.person')[5].scrollIntoView(); `+place)
	p.show(other)
	p.exec(`history.back()`)
	p.await(`Math.abs(`+place+` - %s) <= 1`, before)
}

func TestCodeCanBeCopiedAndScrolledWhileItStreams(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	wide := strings.Repeat("wide ", 100)
	call.Text("```sh\n", wide, "\n")
	p.sees(".code pre", "wide")
	p.exec(`globalThis.copy = probe.all('.code button')[0]; const [pre] = probe.all('.code pre'), text = pre.firstChild.firstChild;
		pre.scrollLeft = 200; getSelection().setBaseAndExtent(text, 0, text, 4)`)
	call.Text("more\n")
	p.sees(".code pre", "more")
	require.Equal(t, []any{200.0, "wide", true}, eval[[]any](p, `[probe.all('.code pre')[0].scrollLeft, String(getSelection()), copy.isConnected]`))
	p.click(".code .do-copy")
	p.click("#draft")
	p.press("v", ctrl, "paste")
	p.seesDraft(wide+"\nmore\n", 0)
}

func TestWideTablesAndLongQueuesScrollOnAPhone(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	row := strings.Repeat("|一个较长的单元格", 6) + "|\n"
	call.Text(row, strings.Repeat("|-", 6), "|\n", row)
	for n := range 10 {
		session.Queue(fmt.Sprint(n))
	}
	p := s.open(session)
	p.usePhone()
	p.await(`probe.all('.prose table').some(table => table.scrollWidth > table.clientWidth && table.offsetHeight < 150)`)
	p.await(`probe.all('.queued li').length === 10 && probe.all('.transcript')[0].offsetHeight > innerHeight / 2`)
}
