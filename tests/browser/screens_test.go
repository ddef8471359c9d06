package browser

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func (s *scene) putAgent(agent messages.Agent) {
	s.t.Helper()
	_, err := s.host.PutAgent(s.t.Context(), agent)
	require.NoError(s.t, err)
}

func TestLooksAndUseOfAgents(t *testing.T) {
	s := newScene(t, parrot)
	guide := messages.Agent{
		Name: "guide", Description: "Plans walks for groups, and answers questions about the trails.", Model: "blind",
		System: "You plan walks.\nAsk how far the group can go.\nGive distances in miles.\nNever guess at the weather.",
	}
	s.putAgent(guide)
	guide.System, guide.AllowedTools = "You plan walks.\nAsk how far the group can go.\nGive distances in <b>kilometres</b>.\nNever guess at the weather.", []string{"ask_user_question"}
	s.putAgent(guide)
	s.putAgent(messages.Agent{Name: "translator", System: "Translate the trail signs into Chinese."})
	p := s.open(nil)
	p.click(".account")
	p.sees(".choice", "operator", "acme")
	p.glance("tenants", "dark")
	p.press("Escape", 0)
	p.click(".persona")
	p.sees(".choice", "", "guide", "translator")
	p.glance("choose-agent", "light")
	p.click(".choice[value=guide]")
	p.reload()
	p.sees(".chip.model", "blind")
	p.submit("hello")
	p.sees(".reply", "re: hello")
	p.sees("header .version", "guide v2")

	p.click("header .version")
	p.sees(".diff del", "miles")
	p.sees(".diff ins", "<b>kilometres</b>", "ask_user_question")
	p.inspect("versions")
	p.click("header .parent")
	p.sees(".cards a", "guide", "translator")
	p.glance("agents", "dark")

	p.goTo("#/agents/guide/1")
	p.click(".start")
	p.sees(".persona", "guide@1")
	p.submit("pinned")
	p.sees("header .version", "guide v1")

	// A session without its agent would have every tool, so the message comes back.
	require.NoError(t, s.host.DeleteAgent(t.Context(), "guide"))
	p.click(".new")
	p.sees(".welcome", "")
	p.submit("too late")
	p.sees(".refusal", "guide")
	p.seesDraft("too late", 0)
}

func TestLooksAndUseOfFilters(t *testing.T) {
	s := newScene(t, mock.Options{})
	s.putAgent(messages.Agent{Name: "guide"})
	failed := s.host.NewSession(messages.CreateRequest{Title: "Book the bus", User: "mei", Agent: "guide"})
	failed.Queue("go")
	s.model.Next().Fail(401, "no")
	failed.AwaitIdle()
	s.host.NewSession(messages.CreateRequest{Title: "Packing list", User: "mei"})
	s.host.NewSession(messages.CreateRequest{Title: "Lake path", User: "tom", Agent: "guide"})
	asking := s.host.NewSession(messages.CreateRequest{Title: "Pick a day"})
	child, err := s.host.StartSubagent(t.Context(), asking.ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("ask")}})
	require.NoError(t, err)
	call := s.model.Next()
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	harness.Await[*messages.QuestionAsked](s.host.Session(child.ID))
	// These fill the first page of the list.
	for n := range 50 {
		s.host.NewSession(messages.CreateRequest{Title: fmt.Sprint("hay ", n)})
	}

	p := s.open(nil)
	p.click(".do-filter")
	p.click(".filters [value=waiting]")
	p.sees(".session", "Pick a day")
	p.click(".filters [value=failed]")
	p.sees(".session:has([data-status=failed])", "Book the bus")
	p.inspect("filters", look{"dark", 1180})
	p.click(".filters [value=failed]")
	p.click(".filters .user")
	p.write("mei")
	p.sees(".session", "Packing list", "Book the bus")
	p.erase()
	p.press("Tab", shift)
	p.press("ArrowDown", 0)
	p.sees(".session", "Lake path", "Book the bus")
	p.wear(look{"light", 390})
	p.click(".do-menu")
	p.inspect("filters", look{"light", 390})
	p.click(".do-filter")
	p.await(`probe.all('.session').length >= 50`)
}

func TestLooksAndUseOfTimers(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession(messages.CreateRequest{Title: "Trail watch"})
	set := func(request messages.TimerRequest, text string) {
		request.Content = []messages.Part{harness.Text(text)}
		_, err := s.host.SetTimer(t.Context(), session.ID, request)
		require.NoError(t, err)
	}
	set(messages.TimerRequest{Cron: "0 7 29 2 *", Timezone: "Asia/Shanghai", Fresh: true}, "Check the ridge for ice")
	p := s.open(session)
	p.sees(".timers li", "Asia/Shanghai")
	set(messages.TimerRequest{At: time.Now().Add(time.Millisecond)}, "Is the bus booked?")
	p.sees(".reply", "re: ")
	p.sees(".timers li", "ice")

	p.click("header .do-clock")
	p.write("Renew the permit")
	p.click("dialog [value=repeating]")
	p.click("dialog .mono")
	p.submit("every day")
	p.sees("dialog .problem", "cron")
	p.glance("timer", "dark")
	p.click("dialog [value=once]")
	p.exec(`probe.all('[type=datetime-local]')[0].value = '2009-03-01T09:30'`)
	p.sees("dialog input:out-of-range", "")
	p.exec(`probe.all('[type=datetime-local]')[0].value = '2099-03-01T09:30'`)
	p.click("dialog .primary")
	p.sees(".timers li", "ice", "2099")
	require.True(t, session.View().Timers[1].NextAt.Equal(time.Date(2099, 3, 1, 9, 30, 0, 0, time.Local)))
	p.glance("timers", "light")
}

func TestRewoundMessagesLeaveTheConversation(t *testing.T) {
	s := newScene(t, parrot)
	session := s.host.NewSession()
	session.Ask(harness.Text("kept"))
	regretted := session.Queue("regretted")
	// The rewind reaches back further than the page reads at once.
	for n := range 22 {
		session.Ask(harness.Text(fmt.Sprint("after ", n)))
	}
	session.AwaitIdle()
	p := s.open(session)
	p.sees(".reply:last-child", "after 21")
	_, err := s.host.Rewind(t.Context(), session.ID, messages.RewindRequest{MessageID: regretted.MessageID, Content: []messages.Part{harness.Text("edited")}})
	require.NoError(t, err)
	p.sees(".reply", "re: kept", "re: edited")
	p.reload()
	p.sees(".rows > *", "kept", "re: kept", "taken back", "edited", "re: edited")
}

func TestLooksAndUseOfUsage(t *testing.T) {
	s := newScene(t, mock.Options{Handler: func(call *mock.Call) {
		call.Text("noted")
		call.Usage(messages.Usage{InputTokens: 1_000_000, CachedTokens: 500_000, OutputTokens: 10_000})
	}})
	g := s.gate()
	s.putAgent(messages.Agent{Name: "guide"})
	for _, request := range []messages.CreateRequest{{Model: "blind"}, {User: "<b>mei</b>"}, {User: "tom", Agent: "guide"}, {User: "tom", Agent: "guide"}} {
		s.host.NewSession(request).Ask(harness.Text("hello"))
	}
	p := s.open(nil)
	p.click(".screens a:last-child")
	p.sees("tbody tr", "tom\tguide\tmain\t$3.60\t2,000,000\t1,000,000\t20,000", "<b>mei</b>", "blind")
	p.sees(".totals dd", "4,000,000", "2,000,000", "40,000", "$5.40")
	p.click(".ledger [value=user]")
	p.click(".ledger [value=agent]")
	p.sees("tbody tr", "$5.40", "blind")
	p.click(".day:first-child input")
	p.sees("tbody tr")
	p.sees("tfoot", "0")

	// A host's ledger can't be given a past, so the gate makes one up.
	past := messages.UsageReport{DailyUSD: 20}
	for n := range 26 {
		amounts := messages.UsageAmounts{InputTokens: int64(900_000 * (1 + n*5%7)), CostUSD: 1.7 * float64(1+n*5%7)}
		past.Rows = append(past.Rows, messages.UsageRow{Day: new(time.Now().UTC().AddDate(0, 0, -n).Format(time.DateOnly)), UsageAmounts: amounts})
		past.Total.InputTokens += amounts.InputTokens
		past.Total.CostUSD += amounts.CostUSD
	}
	g.on("usage", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	p.reload()
	p.sees(".progress[data-failed]", "502", "502")
	g.on("usage", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("groupBy") == "day" {
			_, _ = io.WriteString(w, toJSON(past))
			return
		}
		g.host.ServeHTTP(w, r)
	})
	p.click(".ledger > .progress button")
	p.click(".plot .progress button")
	p.sees(".scale span", "$5", "$10", "$15")
	p.await(`probe.all('.pillar').filter(bar => bar.offsetHeight).length === 26`)
	p.inspect("usage")
}

func TestLooksOfHostileNames(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>\u202e"
	long := markup + strings.Repeat("W", 80)
	s := newScene(t, mock.Options{})
	agent := messages.Agent{Name: strings.Repeat("w", 64), Title: long, Description: long}
	s.putAgent(agent)
	session := s.host.NewSession(messages.CreateRequest{Title: long, User: long[:len(long)-1], Agent: agent.Name})
	session.Queue(long)
	call := s.model.Next()
	call.Tool(long, toJSON(map[string]string{long: long}))
	call.Finish()
	s.model.Next().Fail(401, long)
	session.AwaitIdle()
	p := s.open(session)
	p.sees("h1", markup)
	p.glance("hostile-chat", "light")
	p.click("header .do-timeline")
	p.click(".line[data-kind=tool]")
	p.sees(".detail dt:has(+ dd .verbatim)", "<img")
	p.glance("hostile-step", "dark")
	p.goTo("#/usage")
	p.sees("tbody tr", markup)
	p.glance("hostile-usage", "light")
	p.goTo("#/agents")
	p.sees(".cards h2", markup)
	p.glance("hostile-agents", "dark")
	p.goTo("#/")
	p.click(".persona")
	p.sees(".choice", "", markup)
	p.glance("hostile-choices", "dark")
	p.click(".choice:last-child")
	p.sees(".persona", "www")
	p.glance("hostile-start", "light")
}

func TestADailyLimitIsToldAndNotWaitedOut(t *testing.T) {
	s := newScene(t, mock.Options{})
	s.token = acmeToken
	if untilMidnight := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); untilMidnight < 3*time.Minute {
		t.Skip("the limit would end during the test")
	}
	p := s.open(nil)
	p.submit("spend")
	call := s.model.Next()
	call.Tool("no_such_tool", `{}`)
	call.Usage(messages.Usage{InputTokens: 10_000_000})
	call.Finish()
	p.sees(".note", "daily limit")
	p.sees(".retry", "Retry")
	p.submit("more")
	p.sees(".refusal", "00:00 UTC")
	p.seesDraft("more", 0)
}
