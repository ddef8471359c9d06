package tests

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// biller is a provider that counts what it serves, as one that sends bills does.
type biller struct {
	mu sync.Mutex
	// bills holds the count for sessions and, under true, for probes.
	bills map[bool]messages.Usage
	tries map[string]int
	seen  map[string]int
}

const billerPrice = "price = { input = 3, cached = 0.3, cache_write = 3.75, output = 15 }"

func (b *biller) bill(call *mock.Call, kind string, output int64) messages.Usage {
	n := int64(call.N)
	usage := messages.Usage{InputTokens: 1000 + n%97, CachedTokens: n % 89, CacheWriteTokens: n % 83, OutputTokens: output}
	plain := usage.InputTokens - usage.CachedTokens - usage.CacheWriteTokens
	priced := usage
	priced.CostUSD = float64(3000*plain+300*usage.CachedTokens+3750*usage.CacheWriteTokens+15000*output) / 1e9
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bills[kind == "probe"] = b.bills[kind == "probe"].Plus(priced)
	b.seen[kind]++
	return usage
}

func (b *biller) try(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tries[text]++
	return b.tries[text]
}

// sixTokens is what a call streams before it is cut off.
const sixTokens = "twenty-four bytes of it."

func (b *biller) answer(call *mock.Call) {
	text := call.LastText()
	kind, _, _ := strings.Cut(text, " ")
	reply := func(kind string) {
		call.Usage(b.bill(call, kind, 20+int64(call.N%7)))
		call.Text("Done.")
	}
	cutShort := func(kind string) {
		usage := b.bill(call, kind, 6)
		usage.OutputTokens = 1
		call.Open(usage)
		call.Text(sixTokens)
	}
	switch {
	case text == messages.ProbeText:
		reply("probe")
	case strings.HasPrefix(call.System, "You summarise") && b.try(text) == 1:
		cutShort("broken summary")
		call.Break()
	case strings.HasPrefix(call.System, "You summarise"):
		reply("summary")
	case kind == "delegate":
		call.Usage(b.bill(call, kind, 30))
		call.Tool("subagent", fmt.Sprintf(`{"description":"part","prompt":"flaky child of %s"}`, text))
	case kind == "hang":
		cutShort(kind)
		<-call.Closed()
	case kind == "poison":
		call.Fail(http.StatusBadRequest, "no")
	case kind == "flaky":
		switch b.try(text) {
		case 1:
			cutShort("broken")
			call.Break()
		case 2:
			call.Fail(http.StatusInternalServerError, "down")
		case 3:
			call.Usage(b.bill(call, "empty", 12))
		default:
			reply(kind)
		}
	default:
		reply("plain")
	}
}

// spend puts one session through every way of spending, and deletes it or its fork.
func spend(t *testing.T, c *client.Client, user string, n int) error {
	ctx := t.Context()
	view, err := c.Create(ctx, messages.CreateRequest{User: user})
	if err != nil {
		return err
	}
	for _, text := range []string{"plain " + strings.Repeat(fmt.Sprint(n, " words "), 3000), "delegate", "flaky", "poison", "plain"} {
		if _, err := c.PromptAndWaitForRun(ctx, view.ID, messages.PromptRequest{Content: texts(fmt.Sprint(text, " ", n))}); err != nil {
			return err
		}
	}
	fork, err := c.Fork(ctx, view.ID, messages.ForkRequest{})
	if err != nil {
		return err
	}
	if _, err := c.Command(ctx, view.ID, messages.CommandRequest{Line: "/compact"}); err != nil {
		return err
	}
	if err := hangUntilItStreams(t, c, view.ID); err != nil {
		return err
	}
	if _, err := c.Cancel(ctx, view.ID, messages.CancelRequest{}); err != nil {
		return err
	}
	if err := hangUntilItStreams(t, c, fork.ID); err != nil {
		return err
	}
	return c.Delete(ctx, fork.ID)
}

func hangUntilItStreams(t *testing.T, c *client.Client, id string) error {
	accepted, err := c.Prompt(t.Context(), id, messages.PromptRequest{Content: texts("hang on")})
	if err != nil {
		return err
	}
	stream, err := c.Subscribe(t.Context(), id, accepted.Seq)
	if err != nil {
		return err
	}
	defer stream.Close()
	for event, err := range stream.All() {
		if _, streams := event.Data.(*messages.AssistantDelta); streams || err != nil {
			return err
		}
	}
	return nil
}

// With -cluster, the host is three nodes.
func TestTheLedgerEqualsTheProvidersOwnCount(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	t.Parallel()
	const users = 3
	sessions := sized(6, 300)
	b := &biller{bills: map[bool]messages.Usage{}, tries: map[string]int{}, seen: map[string]int{}}
	model := mock.New(t, mock.Options{Handler: b.answer, Probes: true, Forget: true})
	h := harness.Start(t, model.TOML("main", mock.Anthropic), billerPrice, "context_window = 16000",
		"[sessions]", `retry_delay = "1ms"`, tenants(t, "acme"), "daily_usd = 1000", "user_daily_usd = 500")
	acme := as(h, "acme")
	var callers errgroup.Group
	callers.SetLimit(32)
	for n := range sessions {
		callers.Go(func() error { return spend(t, acme, fmt.Sprint("user", n%users), n) })
	}
	require.NoError(t, callers.Wait())

	agrees := func(t *assert.CollectT) {
		report, err := acme.Usage(h.Context(), messages.UsageRequest{GroupBy: []messages.UsageKey{messages.ByUser}})
		require.NoError(t, err)
		operators, err := h.Usage(h.Context(), messages.UsageRequest{})
		require.NoError(t, err)
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Equal(t, b.bills[false], messages.Usage(report.Total))
		assert.Equal(t, b.bills[true], messages.Usage(operators.Total))
		assert.Len(t, report.Rows, users, "every call has its user")
	}
	// A call whose session was deleted is counted just after the deletion.
	require.EventuallyWithT(t, agrees, 20*time.Second, 50*time.Millisecond)
	bill := b.bills[false]
	h.AwaitMetric(`troupe_usage_tokens_total{model="main",tenant="acme",type="input"}`, float64(bill.InputTokens))
	assert.InDelta(t, bill.CostUSD, h.Metric(`troupe_usage_cost_usd_total{model="main",tenant="acme"}`), 1e-6)
	for _, kind := range []string{"probe", "summary", "broken summary", "delegate", "hang", "broken", "empty"} {
		assert.Positive(t, b.seen[kind], kind)
	}
	t.Logf("%d calls %v came to %+v, and the probes to %+v", model.Count(), b.seen, bill, b.bills[true])

	h.Crash()
	require.EventuallyWithT(t, agrees, 20*time.Second, 50*time.Millisecond)
}
