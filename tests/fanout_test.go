package tests

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestAParentHearsFromAThousandChildrenOnceThroughKills(t *testing.T) {
	children, kills := 1000, 10
	if testenv.Race || harness.Clustered() {
		children, kills = 100, 2
	}
	var (
		mu         sync.Mutex
		lastOfRoot *mock.Request
	)
	// Each child's call needs a permit, so that every kill finds work under way.
	permits := make(chan struct{})
	h, _ := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		switch texts := call.UserTexts(); {
		case texts[0] != "root":
			select {
			case <-permits:
				call.Text("result of ", texts[0], ".")
			case <-call.Closed():
			}
		case len(call.Messages) == 1:
			for i := range children {
				call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"child %d"}`, i))
			}
		default:
			mu.Lock()
			defer mu.Unlock()
			if lastOfRoot == nil || len(call.Body) > len(lastOfRoot.Body) {
				lastOfRoot = call.Request
			}
			call.Text("noted")
		}
	}}, "[sessions]", fmt.Sprint("max_children = ", children))
	s := h.NewSession()
	s.Queue("root")
	harness.Await[*messages.MailSettled](s)
	for range kills {
		h.Crash()
		for range children / (kills + 1) {
			permits <- struct{}{}
		}
	}
	close(permits)

	notices := 0
	harness.Await(s, func(message *messages.UserMessage) bool {
		if message.Source == messages.FromNotice {
			notices++
		}
		return notices == children
	})
	view := s.AwaitIdle()
	require.Equal(t, children, view.Children)
	require.Len(t, harness.Logged[*messages.UserMessage](s), children+1)
	mu.Lock()
	defer mu.Unlock()
	heard := strings.Join(lastOfRoot.UserTexts(), "\n")
	for i, child := range childrenOf(t, s) {
		require.Equal(t, 1, strings.Count(heard, fmt.Sprintf("result of child %d.", i)))
		require.Len(t, harness.Logged[*messages.TurnStarted](child), 1)
	}

	// They have all finished, so the tree has room again.
	startChild(t, s, "", harness.Text("one more"))
}
