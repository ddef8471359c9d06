package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// stdioVariable makes the test binary an MCP server with so many of the benchmark's tools.
const stdioVariable = "TROUPE_TEST_TOOLS"

func serveBenchTools(count string) {
	n, _ := strconv.Atoi(count)
	_ = echoPeer(benchTools(n)...).Run(context.Background(), &mcp.StdioTransport{})
}

func benchTools(n int) (tools []*mcp.Tool) {
	about := strings.Repeat("It does one thing well. ", 6)
	for i := range n {
		tools = append(tools, &mcp.Tool{Name: fmt.Sprint("tool", i), Description: about, InputSchema: json.RawMessage(fmt.Sprintf(
			`{"type":"object","properties":{"path":{"type":"string","description":%q},"ids%d":{"type":"array"}},"required":["path"]}`, about, i))})
	}
	return tools
}

// BenchmarkToolCall measures the host's CPU for one call of an MCP tool that writes,
// against that of a plain turn with the same tools on offer. A turn with calls has a
// second model call, so a call's own cost is the difference between a reply with many
// calls and a reply with one. "first-call/turn" is what that one call and its second
// model call together add to a plain turn.
func BenchmarkToolCall(b *testing.B) {
	for _, offered := range []int{5, 100} {
		b.Run(fmt.Sprint("stdio/", offered), func(b *testing.B) {
			benchmarkToolCall(b, commandTable("outside", os.Args[0])+fmt.Sprintf("env = { %s = \"%d\" }\n", stdioVariable, offered))
		})
		b.Run(fmt.Sprint("http/", offered), func(b *testing.B) { benchmarkToolCall(b, serveTools(b, benchTools(offered)...)) })
	}
}

func benchmarkToolCall(b *testing.B, server string) {
	const sessions, many = 256, 9
	model := mock.New(b, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		calls := strings.Count(call.LastText(), "!")
		for range calls {
			call.Tool("outside__tool0", `{"path":"notes/today.txt"}`)
		}
		if calls == 0 {
			mock.Chunks(32)(call)
		}
	}})
	h := harness.Start(b, server, model.TOML("main", mock.OpenAI))
	awaitServers(h, "outside")
	cpuOfTurns := func(calls int) float64 {
		var all []*harness.Session
		for range sessions {
			all = append(all, h.NewSession())
		}
		var turns errgroup.Group
		before := h.Metric("process_cpu_seconds_total")
		for _, s := range all {
			turns.Go(func() error {
				answer, err := h.Ask(b.Context(), s.ID, "go"+strings.Repeat("!", calls))
				if err == nil && answer.Reason != messages.EndCompleted {
					err = fmt.Errorf("the turn ended as %s", answer.Reason)
				}
				return err
			})
		}
		require.NoError(b, turns.Wait())
		return h.Metric("process_cpu_seconds_total") - before
	}
	cpuOfTurns(many)

	var plain, withOne, withMany float64
	for b.Loop() {
		plain, withOne, withMany = plain+cpuOfTurns(0), withOne+cpuOfTurns(1), withMany+cpuOfTurns(many)
	}
	call, microseconds := (withMany-withOne)/(many-1), float64(time.Second/time.Microsecond)/float64(b.N*sessions)
	b.ReportMetric(plain*microseconds, "µs/turn")
	b.ReportMetric(call*microseconds, "µs/call")
	b.ReportMetric(call/plain, "call/turn")
	b.ReportMetric((withOne-plain)/plain, "first-call/turn")
}
