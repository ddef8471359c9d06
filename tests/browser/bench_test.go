package browser

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// opening is an address, and the condition under which it counts as open.
type opening struct {
	tab       *tab
	url, open string
}

// compareOpenings loads two pages by turns, and reports the median times from navigation to frame.
func compareOpenings(b *testing.B, small, large opening) {
	var times [2][]float64
	for b.Loop() {
		for i, o := range []opening{small, large} {
			o.tab.do(chromedp.Navigate("about:blank"))
			o.tab.do(chromedp.Navigate(o.url))
			times[i] = append(times[i], eval[float64](o.tab, `probe.until(() => `+o.open+`).then(() => new Promise(requestAnimationFrame)).then(() => performance.now())`))
		}
	}
	b.ReportMetric(quantile(times[0], 0.5), "small-ms")
	b.ReportMetric(quantile(times[1], 0.5), "large-ms")
	b.ReportMetric(quantile(times[1], 0.5)/quantile(times[0], 0.5), "large/small")
}

// BenchmarkOpenSession compares a session of 5,000 messages with one of 10.
func BenchmarkOpenSession(b *testing.B) {
	s := newScene(b, mock.Options{Forget: true, Handler: func(call *mock.Call) { call.Text("**Noted**: ", call.LastText()) }})
	p := s.open(nil)
	session := func(messages int) opening {
		session := s.host.NewSession()
		for i := range messages / 2 {
			session.Ask(harness.Text(fmt.Sprint("message ", i)))
		}
		return opening{p, s.link(session), `document.querySelector('.reply:last-child strong')`}
	}
	compareOpenings(b, session(10), session(5000))
}

// BenchmarkOpenList compares a list of 10,000 sessions with one of 10.
func BenchmarkOpenList(b *testing.B) {
	list := func(sessions int) opening {
		s := newScene(b, parrot)
		var creating errgroup.Group
		creating.SetLimit(32)
		for i := range sessions {
			creating.Go(func() error {
				_, err := s.host.Create(b.Context(), messages.CreateRequest{Title: fmt.Sprint("session ", i)})
				return err
			})
		}
		require.NoError(b, creating.Wait())
		return opening{s.open(nil), s.link(nil), `document.querySelector('.session')`}
	}
	compareOpenings(b, list(10), list(10_000))
}

// BenchmarkOpenInspector compares a run of 1,000 children with one of 10. Each time is that of loading the whole page.
func BenchmarkOpenInspector(b *testing.B) {
	s := newScene(b, mock.Options{Forget: true, Handler: fanOut})
	p := s.open(nil)
	run := func(children int) opening {
		session := s.host.NewSession()
		end := s.run(session, fmt.Sprint("fan out ", children))
		p.goTo("#/s/" + session.ID + "/runs")
		p.seesTotals(children+1, end)
		return opening{p, s.link(session) + "/runs", `document.querySelector('.tree .line[aria-level="2"] .bar')`}
	}
	compareOpenings(b, run(10), run(1000))
}

// BenchmarkTyping reports the time from a key to the frame after it, in a quiet
// session and while a reply grows by 100 chunks a second from 20 kB.
func BenchmarkTyping(b *testing.B) {
	for _, state := range []string{"quiet", "streaming"} {
		b.Run(state, func(b *testing.B) {
			s := newScene(b, mock.Options{})
			session, call := s.busy()
			for range 80 {
				call.Text(comparison, "\n\n")
			}
			p := s.open(session)
			p.await(`probe.all('.code').length === 80`)
			if state == "streaming" {
				go stream(call)
			}
			p.exec(`globalThis.delays = []; addEventListener('keydown', ({timeStamp}) => {
				globalThis.painted = new Promise(requestAnimationFrame).then(() => scheduler.postTask(() => delays.push(performance.now() - timeStamp)))
			})`)
			for b.Loop() {
				p.do(chromedp.KeyEvent("x"))
				p.exec(`await painted`)
			}
			delays := eval[[]float64](p, `delays`)
			b.ReportMetric(quantile(delays, 0.5), "p50-ms")
			b.ReportMetric(quantile(delays, 0.95), "p95-ms")
		})
	}
}

func stream(call *mock.Call) {
	for tick, i := time.Tick(10*time.Millisecond), 1; ; i++ {
		select {
		case <-call.Closed():
			return
		case <-tick:
			if call.Text("a **word** "); i%20 == 0 {
				call.Text("\n\n")
			}
		}
	}
}
