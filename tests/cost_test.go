package tests

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// At centPrice, each call that aCent answers costs one cent.
const centPrice = "price = { input = 0, output = 1000 }"

var aCent = mock.Options{Forget: true, Handler: func(call *mock.Call) {
	call.Usage(messages.Usage{InputTokens: 100, OutputTokens: 10})
	if strings.HasPrefix(call.UserTexts()[0], "loop") {
		call.Tool("list_agents", fmt.Sprintf(`{"n":%d}`, call.N))
		return
	}
	call.Text("ok")
}}

func askAs(t *testing.T, c *client.Client, user, text string) (messages.Answer, error) {
	view, err := c.Create(t.Context(), messages.CreateRequest{User: user})
	if err != nil {
		return messages.Answer{}, err
	}
	return c.Ask(t.Context(), view.ID, text)
}

func TestDailyLimitsStopAUserAndThenTheTenant(t *testing.T) {
	t.Parallel()
	table := tenants(t, "other", "acme") + "user_daily_usd = 0.05\n"
	h, server := serve(t, aCent, centPrice, table, "daily_usd = 0.2")
	acme := as(h, "acme")

	answer, err := askAs(t, acme, "ann", "loop")
	require.NoError(t, err)
	assert.Equal(t, messages.EndBudget, answer.Reason)
	assert.Equal(t, 0.05, answer.Usage.CostUSD) //nolint:testifylint // Sums of cost are exact.
	_, err = askAs(t, acme, "ann", "hello")
	refused := harness.Refused(t, err, http.StatusTooManyRequests, messages.TenantLimit)
	assert.Contains(t, refused.Detail, "this user")
	assert.Equal(t, messages.DailyLimitReached, refused.Reason)

	// Calls under way count too, so a crowd gets no further than one caller would.
	var crowd errgroup.Group
	for n := range 60 {
		crowd.Go(func() error {
			if _, err := askAs(t, acme, fmt.Sprint("user", n), "hello"); messages.CodeOf(err) != messages.TenantLimit {
				return err
			}
			return nil
		})
	}
	require.NoError(t, crowd.Wait())
	assert.GreaterOrEqual(t, server.Count(), 20)
	assert.LessOrEqual(t, server.Count(), 20*len(h.Nodes()))

	h.Crash()
	_, err = askAs(t, acme, "", "hello")
	assert.Contains(t, harness.Refused(t, err, http.StatusTooManyRequests, messages.TenantLimit).Detail, "this tenant")
	_, err = askAs(t, as(h, "other"), "ann", "hello")
	require.NoError(t, err)

	reconfigure(t, h, "daily_usd = 0.2", "daily_usd = 5")
	answer, err = askAs(t, acme, "", "hello")
	require.NoError(t, err)
	assert.Equal(t, messages.EndCompleted, answer.Reason)
}

func TestACancelledCallCountsAndOneCutOffByAKillDoesNot(t *testing.T) {
	t.Parallel()
	h, server := serve(t, mock.Options{}, "price = { input = 1, output = 1 }")
	s := h.NewSession()
	s.Queue("hello")
	server.Next()
	s.Cancel(messages.CancelRequest{})
	added := harness.Logged[*messages.UsageAdded](s)
	require.Len(t, added, 1)
	assert.True(t, added[0].Estimated)
	assert.Positive(t, added[0].Usage.CostUSD)

	s.Queue("again")
	server.Next().Text("lost")
	h.Crash()
	call := server.Next()
	call.Usage(messages.Usage{InputTokens: 7, OutputTokens: 3})
	call.Reply("kept")
	want := added[0].Usage.Plus(messages.Usage{InputTokens: 7, OutputTokens: 3, CostUSD: 0.00001})
	assert.Equal(t, want, s.AwaitIdle().Usage)
	report, err := h.Usage(t.Context(), messages.UsageRequest{})
	require.NoError(t, err)
	assert.Equal(t, want, messages.Usage(report.Total))
}

func TestAReportOfUsageKeepsUsersNamesText(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, aCent, centPrice)
	for _, user := range []string{"ann", "ann", "=1+1", "007", "a;@b", "x\x1b[2J\ny\tz", ""} {
		_, err := askAs(t, h.Client, user, "hello")
		require.NoError(t, err)
	}
	usage := func(args ...string) string {
		output, err := h.CLI(append([]string{"usage", "--server", h.URL}, args...)...).Output()
		require.NoError(t, err)
		return string(output)
	}
	records, err := csv.NewReader(strings.NewReader(usage("--csv", "--group-by", "user,model"))).ReadAll()
	require.NoError(t, err)
	once := func(user string) []string { return []string{user, "main", "100", "0", "0", "10", "0.01"} }
	assert.Equal(t, [][]string{
		{"user", "model", "inputTokens", "cachedTokens", "cacheWriteTokens", "outputTokens", "costUsd"},
		once(""), once("'007"), once("'=1+1"), once("a;'@b"), {"ann", "main", "200", "0", "0", "20", "0.02"}, once("x␛[2J␊y␉z"),
	}, records)
	assert.Regexp(t, `(?m)^x␛\[2J␊y␉z +100 +0 +0 +10 +0.010000\nTOTAL +700 +0 +0 +70 +0.070000$`, usage("--group-by", "user"))
	assert.Regexp(t, `\n\d{4}-\d\d-\d\d,main,`, usage("--csv", "--user", "ann"))

	day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
	for cents, request := range map[int]messages.UsageRequest{7: {From: day(-1), To: day(0)}, 2: {User: "ann"}, 0: {From: day(1)}} {
		report, err := h.Usage(t.Context(), request)
		require.NoError(t, err)
		assert.EqualValues(t, 10*cents, report.Total.OutputTokens, request)
	}
	for _, request := range []messages.UsageRequest{
		{From: "yesterday"}, {From: day(1), To: day(0)}, {GroupBy: []messages.UsageKey{"colour"}}, {GroupBy: []messages.UsageKey{"day", "day"}},
	} {
		_, err := h.Usage(t.Context(), request)
		harness.Refused(t, err, http.StatusUnprocessableEntity, messages.RequestInvalid)
	}
}

// BenchmarkAccountedTurn measures the host's CPU for a turn that has a user, an agent and a price, and for one that has
// both daily limits too, against that of a turn with none of them. The kinds take turns, each on a host of its own, so
// that each pays for the garbage collections and the store's compactions that it causes, and for no others.
func BenchmarkAccountedTurn(b *testing.B) {
	const sessions, turns = 256, 4
	model := mock.New(b, mock.Options{Forget: true, Handler: mock.Chunks(32)})
	start := func(price, limits string) *harness.Host {
		return harness.Start(b, model.TOML("main", mock.OpenAI), price, "[agents.support]", `system = "Help."`, tenants(b, "acme"), `agents = ["support"]`, limits)
	}
	const price = "price = { input = 3, output = 15 }"
	hosts := map[string]*harness.Host{"plain": start("", ""), "accounted": start(price, ""), "limited": start(price, "daily_usd = 1e6\nuser_daily_usd = 1e3")}
	measure := func(kind string) (cpu, commits float64) {
		h := hosts[kind]
		c := as(h, "acme")
		var ids []string
		for n := range sessions {
			request := messages.CreateRequest{Agent: "support", User: fmt.Sprint("user", n)}
			if kind == "plain" {
				// An agent has only the tools that it lists, so neither kind of session has any.
				request = messages.CreateRequest{System: "Help.", AllowedTools: &[]string{}}
			}
			view, err := c.Create(b.Context(), request)
			require.NoError(b, err)
			ids = append(ids, view.ID)
		}
		cpu, commits = h.Metric("process_cpu_seconds_total"), h.Metric("troupe_commit_batch_size_sum")
		var callers errgroup.Group
		for _, id := range ids {
			callers.Go(func() (err error) {
				for turn := 0; turn < turns && err == nil; turn++ {
					_, err = c.Ask(b.Context(), id, "go")
				}
				return err
			})
		}
		require.NoError(b, callers.Wait())
		return h.Metric("process_cpu_seconds_total") - cpu, h.Metric("troupe_commit_batch_size_sum") - commits
	}
	kinds, cpu, commits := []string{"plain", "accounted", "limited"}, map[string]float64{}, 0.0
	for b.Loop() {
		kinds = append(kinds[1:], kinds[0])
		for _, kind := range kinds {
			used, count := measure(kind)
			cpu[kind], commits = cpu[kind]+used, commits+count
		}
	}
	each := float64(b.N * sessions * turns)
	b.ReportMetric(cpu["plain"]/each*1e6, "µs/plain-turn")
	b.ReportMetric(cpu["accounted"]/cpu["plain"], "accounted/plain")
	b.ReportMetric(cpu["limited"]/cpu["plain"], "limited/plain")
	b.ReportMetric(commits/each/float64(len(kinds)), "commits/turn")
}
