package session

import (
	"fmt"
	"slices"
	"testing"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
)

// bench is a machine without a host's checks, so that only decisions are timed.
type bench struct {
	*Machine
	env Env
	// effects are those not yet taken, oldest first.
	effects []Effect
}

func newBench(b *testing.B) *bench {
	h := newRoot(b, "unknown")
	return &bench{Machine: h.Machine, env: h.env}
}

func (b *bench) request(request messages.Request) {
	b.effects = append(b.effects, b.Request(b.env, 1, request).Effects...)
}

// end gives the oldest job its result, and returns the job.
func (b *bench) end(result Result) Effect {
	effect := b.effects[0]
	b.effects = append(b.effects[1:], b.Result(b.env, JobOf(effect), result).Effects...)
	return effect
}

var hello = &messages.Prompt{Content: blocks.Textf("hello")}

// eachSize reports the time for one of n items, which should not grow with n.
func eachSize(b *testing.B, item string, sizes []int, run func(m *bench, n int)) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				run(newBench(b), n)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/"+item)
		})
	}
}

func BenchmarkCallsInOneStep(b *testing.B) {
	eachSize(b, "call", []int{10, 100, 1000}, func(m *bench, n int) {
		m.request(hello)
		m.end(replies(slices.Repeat([]messages.Block{calls("look", "{}")}, n)...))
		for range n {
			m.end(ToolFinished{Content: hello.Content})
		}
	})
}

func BenchmarkChildrenInOneStep(b *testing.B) {
	for _, background := range []bool{true, false} {
		b.Run(fmt.Sprint("background=", background), func(b *testing.B) {
			start := calls("subagent", fmt.Sprintf(`{"description":"d","prompt":"p","run_in_background":%t}`, background))
			eachSize(b, "child", []int{10, 100, 1000}, func(m *bench, n int) {
				m.request(hello)
				m.end(replies(slices.Repeat([]messages.Block{start}, n)...))
				notices := make([]messages.Mail, n)
				for i := range notices {
					mail := m.end(MailDelivered{}).(Post).Mail
					notices[i] = messages.Mail{Kind: messages.MailNotice, From: mail.To, Seq: 1, Seen: mail.Seq, Reason: messages.EndCompleted}
				}
				// Children finish in any order.
				for i := range notices {
					m.request(&notices[i*7%n])
				}
				for len(m.effects) > 0 {
					m.end(replies(text("noted")))
				}
			})
		})
	}
}

// BenchmarkTurnAfterHistory times a turn with one tool call. Its two requests
// list the whole history, so that much growth is needed.
func BenchmarkTurnAfterHistory(b *testing.B) {
	turn := func(m *bench) {
		m.request(hello)
		m.end(replies(calls("look", "{}")))
		m.end(ToolFinished{Content: hello.Content})
		m.end(replies(text("done")))
	}
	for _, turns := range []int{0, 30, 300, 3000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			m := newBench(b)
			for range turns {
				turn(m)
			}
			entries := len(m.Transcript.Entries)
			for b.Loop() {
				turn(m)
				m.Transcript.Entries = m.Transcript.Entries[:entries]
			}
		})
	}
}
