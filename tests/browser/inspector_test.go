package browser

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// run sends a message, and returns the end of its run.
func (s *scene) run(session *harness.Session, text string) messages.RunEnded {
	s.t.Helper()
	_, err := s.host.PromptAndWaitForRun(s.t.Context(), session.ID, messages.PromptRequest{Content: []messages.Part{harness.Text(text)}})
	require.NoError(s.t, err)
	return session.View().LastRun.RunEnded
}

// fanOut answers "fan out N" by starting N children.
func fanOut(call *mock.Call) {
	count, _ := strconv.Atoi(strings.TrimPrefix(call.LastText(), "fan out "))
	for n := range count {
		call.Tool("subagent", fmt.Sprintf(`{"description":"part %d","prompt":"Do your part."}`, n+1))
	}
	call.Text("done")
}

// seesTotals requires the inspector to give a run's agents, and the usage that the API does.
func (p *tab) seesTotals(agents int, end messages.RunEnded) {
	p.t.Helper()
	p.sees(".overview [data-reason]", "")
	shown := eval[[]float64](p, `[1, 4, 5, 6, 7].map(i => Number(probe.texts('.totals dd')[i].replace(/[^\d.]/g, '')))`)
	usage := end.Usage
	require.Equal(p.t, []float64{float64(agents), float64(usage.InputTokens), float64(usage.CachedTokens), float64(usage.OutputTokens)}, shown[:4])
	// The page rounds. A cost that lies halfway is off by the whole allowance, and by the error of floats.
	require.InDelta(p.t, usage.CostUSD, shown[4], max(0.00005, usage.CostUSD/200)+1e-12)
	require.Positive(p.t, shown[4])
}

func TestLooksAndUseOfTheInspector(t *testing.T) {
	const markup = "<b>North</b> ridge"
	s := newScene(t, mock.Options{})
	session := s.host.NewSession(messages.CreateRequest{Title: "Choose a site for the autumn walk", User: "mei"})
	p := s.open(session)
	p.click("header .do-timeline")
	p.await(`probe.texts('.progress').length === 1 && !/Loading|加载中/.test(probe.texts('.progress')[0])`)

	session.Run("/model blind")
	session.Queue("Which site suits a group with children?")
	s.model.Next().FailRetryAfter(429, 5*time.Minute)
	p.sees(".line[data-kind=retry][data-tone=live]", "")
	_, err := s.host.Retry(t.Context(), session.ID, messages.RetryRequest{})
	require.NoError(t, err)
	call := s.model.Next()
	call.Reason("The wind matters more than the climb.")
	call.Tool("subagent", `{"description":"Check the weather","prompt":"Find the forecast for both sites.","run_in_background":false}`)
	call.Usage(messages.Usage{InputTokens: 12_400, CachedTokens: 8000, OutputTokens: 310})
	call.Finish()
	call = s.model.Next()
	call.Tool("ask_user_question", toJSON(map[string]string{"question": markup}))
	call.Finish()
	p.sees(".line[data-kind=wait][aria-level='3']", "")
	session.Run("/model main")
	session.Answer(session.View().Questions[0].QuestionID, messages.AnswerRequest{Text: "Saturday"})
	s.model.Next().Reply("Dry, with a strong west wind.")
	s.model.Next().Reply(comparison)
	p.seesTotals(2, *harness.Await[*messages.RunEnded](session))
	require.Equal(t, []string{"session 1", "model 2", "retry 2", "model 2", "tool 2", "session 2", "model 3", "tool 3", "wait 3", "model 3", "model 2"},
		eval[[]string](p, `probe.all('.tree .line').map(line => line.dataset.kind + ' ' + line.ariaLevel)`))
	p.glance("inspector", "light")

	p.click("#line-7")
	p.sees(".detail .part", markup, "Saturday")
	p.press("ArrowLeft", 0)
	p.sees(".detail h2", "Check the weather")
	p.press("ArrowLeft", 0)
	p.sees(".line[aria-level='3']")
	p.click("#line-3")
	p.sees(".detail .part", "with children?", "The wind matters", "Find the forecast")
	p.inspect("step")
	p.press("Escape", 0)
	p.sees(".detail")

	// The run that is being read stays in sight when another begins.
	session.Queue("And in winter?")
	s.model.Next().Fail(401, "The key has expired.")
	p.click(".overview .do-next")
	p.sees(".overview [data-reason=error]", "")
	p.click(".run [value=problems]")
	p.click(".line[data-kind=model][data-tone=error]")
	p.sees(".detail .note.error", "The key has expired.")
	p.glance("failure", "dark")
}

func TestTheInspectorDrawsOnlyWhatIsInSight(t *testing.T) {
	s := newScene(t, mock.Options{Forget: true, Handler: fanOut})
	session := s.host.NewSession()
	end := s.run(session, "fan out 60")
	p := s.open(nil)
	p.goTo("#/s/" + session.ID + "/runs/1")
	p.seesTotals(61, end)
	p.click(".run [value=agents]")
	p.click("#line-0")
	p.press("End", 0)
	p.sees(".line[aria-selected=true]", "part 60")
	require.Less(t, eval[int](p, `probe.all('.tree .line').length`), 40)
	p.click(".detail a")
	p.sees("h1", "part 60")
	p.sees(".reply", "done")
}
