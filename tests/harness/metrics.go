package harness

import (
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/client"
)

// Metric returns the value of a series as it is exposed, such as
// `troupe_turns_total{reason="completed"}`, or 0 if there is none. It sums over
// the nodes, except for the store's size, which each reports whole.
func (h *Host) Metric(series string) (value float64) {
	h.t.Helper()
	for _, node := range h.Nodes() {
		if strings.HasPrefix(series, "troupe_attachment_") {
			value = max(value, node.Metric(series))
		} else {
			value += node.Metric(series)
		}
	}
	return value
}

// Metric returns the value of a series on this node.
func (n *Node) Metric(series string) float64 {
	h := n.host
	direct := client.Client{URL: n.URL, Token: h.Token, HTTP: h.HTTP}
	text, err := direct.Metrics(Pin(h.t.Context()))
	require.NoError(h.t, err)
	for line := range strings.Lines(string(text)) {
		if number, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
			require.NoError(h.t, err)
			return value
		}
	}
	return 0
}

// AwaitMetric waits until a series has a value. It is for what has no event,
// such as passivation and collection, and so is the one place that polls.
func (h *Host) AwaitMetric(series string, want float64) {
	h.t.Helper()
	timeout, tick := time.After(Patience), time.NewTicker(10*time.Millisecond)
	defer tick.Stop()
	for got := h.Metric(series); got != want; got = h.Metric(series) {
		select {
		case <-tick.C:
		case <-timeout:
			h.t.Fatalf("%s stays at %v, not %v", series, got, want)
		}
	}
}
