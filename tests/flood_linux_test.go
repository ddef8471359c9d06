package tests

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// firstToken takes one turn in a new session, and returns the time from the prompt to its first text.
func firstToken(t *testing.T, c *client.Client) (took time.Duration) {
	id := start(t, c)
	stream, err := c.Subscribe(t.Context(), id, 0)
	require.NoError(t, err)
	defer stream.Close()
	began := time.Now()
	_, err = c.Prompt(t.Context(), id, messages.PromptRequest{Content: texts("hello")})
	require.NoError(t, err)
	for event, err := range stream.All() {
		require.NoError(t, err)
		if _, isText := event.Data.(*messages.AssistantDelta); isText && took == 0 {
			took = time.Since(began)
		}
		if end, ended := event.Data.(*messages.TurnEnded); ended {
			require.Equal(t, messages.EndCompleted, end.Reason)
			break
		}
	}
	return took
}

func percentiles(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) time.Duration {
		return times[(len(times)-1)*percent/100].Round(100 * time.Microsecond)
	}
	return fmt.Sprintf("p50 %v, p99 %v and at most %v, of %d turns", at(50), at(99), at(100), len(times))
}

// askAndNeverRead sends a request of the tenant "flood" on a connection that lasts as long as the test.
func askAndNeverRead(t *testing.T, h *harness.Host, path, accept string) {
	address := strings.TrimPrefix(h.URL, "http://")
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nAccept: %s\r\nAuthorization: Bearer token-of-flood\r\n\r\n", path, address, accept)
	require.NoError(t, err)
}

// watchMemory samples the host's anonymous memory, which leaves out the store's mapped files.
// The function that it returns ends that, and gives the peak in MiB.
func watchMemory(t *testing.T, h *harness.Host) func() int {
	stop, result := make(chan struct{}), make(chan int)
	go func() {
		peak := 0
		defer func() { result <- peak }()
		for {
			peak = max(peak, memoryMiB(t, h, "RssAnon"))
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	finish := sync.OnceValue(func() int { close(stop); return <-result })
	t.Cleanup(func() { finish() })
	return finish
}

// One tenant fills inboxes, leaves large answers unread, forks a large session, and starts
// children whose streams stay open, all at once. The collector has the limit that the host
// would give it in a cgroup of 1 GiB, and the memory that a cgroup could not reclaim must stay
// under that size. The times depend on the machine, so they are only reported, beside those of a host
// that has no flood.
func TestOneTenantsFloodsHoldUpNoOther(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector multiplies the memory that this test measures")
	}
	alone(t)
	inboxes, parents, children, forks := sized(1, 10), sized(2, 52), sized(150, 1000), sized(3, 27)
	places, taken := sized(64, 1024), sized(61, 964)
	spawn := make(chan struct{})
	server := mock.New(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		switch text := call.LastText(); {
		case call.Last().Role == messages.RoleTool || text == "hold":
			<-call.Closed()
		case text == "spawn":
			select {
			case <-spawn:
			case <-call.Closed():
			}
			for range children {
				call.Tool("subagent", `{"description":"d","prompt":"hold"}`)
			}
		default:
			call.Text("ok")
		}
	}})
	config := []string{server.TOML("main", mock.OpenAI), tenants(t, "flood", "quiet"), fmt.Sprint("[limits]\nmax_model_calls = ", places)}
	h, control := harness.New(t, config...), harness.Start(t, config...)
	h.Env = []string{fmt.Sprint("GOMEMLIMIT=", 1<<30*9/10)}
	h.Start()
	peakMiB := watchMemory(t, h)
	flood, large := as(h, "flood"), noise(4<<20-4)
	var before, flooded, beside []time.Duration
	for range sized(10, 300) {
		before = append(before, firstToken(t, as(h, "quiet")))
	}

	source := start(t, flood)
	_, err := flood.Ask(t.Context(), source, large)
	require.NoError(t, err)
	var full []string
	for range inboxes {
		full = append(full, start(t, flood, append([]string{"hold"}, slices.Repeat([]string{large}, 8)...)...))
	}
	for range parents {
		start(t, flood, "spawn")
	}
	began := time.Now()
	close(spawn)
	for i := range 180 {
		id := full[i%inboxes]
		askAndNeverRead(t, h, []string{client.Path(id), client.Path(id, "events"), "/v1/sessions?limit=1000"}[i%3], "*/*")
		askAndNeverRead(t, h, client.Path(id, "events"), "text/event-stream")
	}
	var forking sync.WaitGroup
	for range forks {
		// A fork may still be waiting behind its tenant's unread answers when the test ends.
		forking.Go(func() {
			if _, err := flood.Fork(t.Context(), source, messages.ForkRequest{}); t.Context().Err() == nil {
				assert.NoError(t, err)
			}
		})
	}
	t.Cleanup(forking.Wait)

	// Each child and each parent has a place, a spot in the line, or waits in the store. A line
	// can overshoot, since a resumed call joins it just after its room is given back.
	inMemory := taken - inboxes + min(places, 128)*3/2
	for h.Metric(`troupe_model_queued_turns{model="main"}`) < float64(parents*(children+1)-inMemory) {
		require.Less(t, time.Since(began), sized(2*time.Minute, 10*time.Minute), "the flood did not settle")
		for range 10 {
			flooded = append(flooded, firstToken(t, as(h, "quiet")))
			beside = append(beside, firstToken(t, as(control, "quiet")))
		}
	}
	flooded = append(flooded, firstToken(t, as(h, "quiet")))
	beside = append(beside, firstToken(t, as(control, "quiet")))
	peak, live := peakMiB(), h.Metric("troupe_sessions_live")-float64(len(before)+len(flooded))
	t.Logf("the flood took %v, and a peak of %d MiB (%d with mapped files)\nbefore it: %s\nduring it: %s\nmeanwhile, on the other host: %s",
		time.Since(began).Round(time.Second), peak, memoryMiB(t, h, "VmHWM"), percentiles(before), percentiles(flooded), percentiles(beside))
	require.Less(t, peak, 1024)
	require.Less(t, live, float64(inMemory+inboxes+parents+2))
}
