package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"troupe/messages"
	"troupe/registry"
)

const (
	panicsBeforeCommit = "panics in actors, before a commit"
	panicsAfterCommit  = "panics in actors, after a commit"
)

// A message's last word tells the model what to do.
const (
	chat     = "chat"
	useTool  = "tool"
	delegate = "delegate"
	ramble   = "ramble"
)

func oneIn(n int) bool { return mathrand.N(n) == 0 }

// panicOneIn panics now and then, and counts that.
func (l *ledger) panicOneIn(n int, what string) {
	if oneIn(n) {
		l.count(what)
		panic("planted")
	}
}

// faultyGauge panics in an actor that has decided to queue a message, and not yet committed that.
type faultyGauge struct {
	prometheus.Gauge
	books *ledger
}

func (g faultyGauge) Add(delta float64) {
	if delta > 0 {
		g.books.panicOneIn(100, panicsBeforeCommit)
	}
	g.Gauge.Add(delta)
}

// faultyHook panics in an actor that has committed a turn's end, and not yet acted on that commit.
type faultyHook struct{ books *ledger }

func (h faultyHook) Run(_ *zerolog.Event, _ zerolog.Level, message string) {
	if message == "a turn ended" {
		h.books.panicOneIn(200, panicsAfterCommit)
	}
}

func faultyTool(books *ledger) registry.Tool {
	return registry.Tool{
		ToolSpec: messages.ToolSpec{Name: "work"},
		Run: func(ctx context.Context, call registry.ToolCall) (registry.ToolOutput, error) {
			books.ran(call)
			books.panicOneIn(10, "panics in tools")
			if pause(ctx, 20*time.Millisecond); oneIn(10) {
				return registry.ToolOutput{}, errors.New("planted")
			}
			return registry.TextOutput("done"), nil
		},
	}
}

// model tells the ledger what it is sent, streams a reply, and often fails half way.
type model struct{ books *ledger }

var failures = []messages.FailureKind{
	messages.FailureRateLimit, messages.FailureOverloaded, messages.FailureServer, messages.FailureStream, messages.FailureQuota,
}

func (m model) Stream(ctx context.Context, request *messages.ModelRequest, delta func(messages.Delta)) (messages.ModelReply, error) {
	m.books.shown(request)
	last := messages.TextOf(request.Messages[len(request.Messages)-1].Content)
	const pieces = 4
	piece := "and so on "
	if strings.HasSuffix(last, ramble) {
		piece = strings.Repeat(piece, socketBytes/2)
	}
	for range pieces {
		if !pause(ctx, 25*time.Millisecond) {
			return messages.ModelReply{}, ctx.Err()
		}
		m.books.panicOneIn(100*pieces, "panics in the provider")
		if oneIn(20 * pieces) {
			m.books.count("provider failures")
			return messages.ModelReply{}, &messages.Failure{Kind: failures[mathrand.N(len(failures))], Message: "planted"}
		}
		delta(messages.Delta{Text: piece})
	}
	content := []messages.Block{messages.Text(strings.Repeat(piece, pieces))}
	switch {
	case strings.HasSuffix(last, useTool):
		content = append(content, toolCall("work", fmt.Sprintf(`{"once":%q}`, rand.Text())))
	case strings.HasSuffix(last, delegate):
		content = append(content, toolCall("subagent",
			fmt.Sprintf(`{"description":"a part","prompt":"use the %s","run_in_background":%t}`, useTool, oneIn(2))))
	}
	return messages.ModelReply{Content: content, Usage: messages.Usage{InputTokens: 100, OutputTokens: 10}}, nil
}

func toolCall(name, arguments string) messages.Block {
	return messages.Block{Type: messages.BlockToolCall, Name: name, Arguments: arguments}
}
