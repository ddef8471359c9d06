package browser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestCommandsThatTakeNoImagesKeepTheDraft(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	p := s.open(session)
	p.attach(1)
	for _, line := range []string{"/compact", "/model", "/goal pause", "/plan off"} {
		p.submit(line)
		p.seesRefusal(line + " takes no images")
		p.seesDraft(line, 1)
		p.erase()

		name, args, _ := strings.Cut(line, " ")
		p.write(name[:3])
		p.sees(".menu li", name)
		if name == "/model" {
			p.press("Tab", 0) // A click would open its popup.
		} else {
			p.click(".menu li")
		}
		p.sees(".claim", name)
		p.submit(args)
		p.seesRefusal(line + " takes no images")
		p.seesDraft(name+" "+args, 1)
		p.erase()
	}
	require.Empty(t, accepted(session))
}

func TestGoalTakesFourPhotos(t *testing.T) {
	s := newScene(t, mock.Options{})
	p := s.open(nil)
	p.attach(1, 2, 3, 4)
	p.submit("/goal rebuild the cathedral")
	call := s.model.Next()
	requirePhotos(t, call.Images(), 1, 2, 3, 4)
	p.seesDraft("", 0)
	p.seesImages(".rows", 4)
	p.sees(".goal[data-phase=active]", "rebuild the cathedral")

	call.Reply("seen")
	s.model.Next()
	p.sees(".rows .agent", "Goal round")
	p.sees(".rows .person", "Sent by /goal")
	for _, step := range [][2]string{{"pause", "Paused"}, {"play", "Active"}} {
		p.click(".goal .do-" + step[0])
		p.sees(".goal", step[1])
	}
	p.click(".goal .do-close")
	p.sees(".goal")
}

func TestPlanWithAnImageWhileBusy(t *testing.T) {
	s := newScene(t, mock.Options{})
	session, call := s.busy()
	p := s.open(session)
	p.attach(1)
	p.submit("/plan like this")
	p.seesDraft("", 0)
	p.seesImages(".steering", 1)
	p.sees(".chip.plan", "Plan mode next")
	call.Reply("done")

	call = s.model.Next()
	requirePhotos(t, call.Images(), 1)
	call.Tool("exit_plan_mode", `{"plan":"1. **Dig**"}`)
	call.Finish()
	p.sees(".proposal strong", "Dig")
	p.click(".question .primary")
	require.Contains(t, s.model.Next().Results()[0].Text(), "approved")
	p.sees(".question, .chip.plan")
}

func TestPickingFromTheMenuLeavesTheImages(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	p := s.open(session)
	p.exec(`probe.paste('pasted.jpg', %s)`, photo(1))
	p.write("/")
	p.sees(".menu li", "/", "/", "/", "/")
	p.press("ArrowDown", 0)
	picked := eval[[]string](p, `probe.texts('.menu [aria-selected=true] strong')`)[0]
	p.press("Enter", 0)
	p.seesDraft(picked+" ", 1)
	p.erase()

	p.write("/")
	p.click("#command-model")
	p.click(".choice[aria-pressed=false]")
	p.sees(".command", "Switched to blind")
	p.sees(".chip.model", "blind")
	p.seesDraft("", 1)

	p.submit("/mo")
	p.sees(".choice:focus", "blind")
	p.press("ArrowDown", 0)
	p.press("Enter", 0)
	p.sees(".chip.model", "main")
	p.seesDraft("", 1)
}

func TestWhatIsNotACommand(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	p := s.open(session)
	p.submit("/usr/bin is missing")
	p.submit(" /compact")
	p.sees(".reply", "/usr/bin", "/compact")
	p.submit("/nonsense")
	p.seesRefusal("There is no command /nonsense")
	p.seesDraft("/nonsense", 0)
	require.Equal(t, []string{"/usr/bin is missing", " /compact"}, accepted(session))
}

func TestChildConversations(t *testing.T) {
	s := newScene(t, parrot)
	parent := s.host.NewSession()
	child := func(model string) *harness.Session {
		view, err := s.host.StartSubagent(s.host.Context(), parent.ID, messages.SubagentRequest{Label: model + " child", Model: model, Content: []messages.Part{harness.Text("begin")}})
		require.NoError(t, err)
		return s.host.Session(view.ID)
	}
	sighted := child("main")
	p := s.open(parent)
	blind := child("blind")
	p.sees(".sessions ul ul li", "main child", "blind child")
	p.sees(".rows .agent", "Subagent notice", "Subagent notice")
	p.sees(".rows .person")

	p.click("[data-id=" + sighted.ID + "] a")
	p.sees("h1", "main child")
	p.attach(1)
	p.submit("see this")
	p.sees(".reply", "re: begin", "re: see this")
	for _, request := range s.model.Requests() {
		if request.LastText() == "see this" {
			requirePhotos(t, request.Images(), 1)
		}
	}

	p.click("[data-id=" + blind.ID + "] a")
	p.sees("h1", "blind child")
	p.attach(2)
	p.submit("and you")
	p.seesRefusal("takes no images")
	p.seesDraft("and you", 1)
	p.sees(".rows .person", "begin")
	require.Equal(t, []string{"begin"}, accepted(blind))
}
