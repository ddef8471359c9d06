package usechat

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

const (
	// callers take turns side by side, each as a user of their own.
	callers  = 16
	question = "Where is the rain jacket that I ordered on Monday?"
)

var answer = slices.Repeat([]string{"word "}, 20)

// caller takes a turn in one of several ways, in a new session unless it has one.
type caller struct {
	b                      *testing.B
	host                   *harness.Host
	user, token, sessionID string
	// history is what useChat would hold.
	history []string
}

func (c *caller) session() string {
	if c.sessionID != "" {
		return c.sessionID
	}
	var view messages.Session
	_, created := fetch(c.b, c.host, harness.Token, "/v1/sessions", fmt.Sprintf(`{"agent":"support","user":%q}`, c.user))
	require.NoError(c.b, json.Unmarshal([]byte(created), &view))
	return view.ID
}

// native is the cheapest turn that there is: one request with the tenant's token, which streams nothing.
func (c *caller) native() {
	_, reply := fetch(c.b, c.host, harness.Token, "/v1/sessions/"+c.session()+"/prompt?wait=true",
		fmt.Sprintf(`{"rpcId":%q,"content":[{"type":"text","text":%q}]}`, rand.Text(), question))
	require.Contains(c.b, reply, `"completed"`)
}

// nativeStream shows the reply as it comes, as useChat does.
func (c *caller) nativeStream() {
	id := c.session()
	accepted, err := c.host.Prompt(c.b.Context(), id, messages.PromptRequest{RPCID: rand.Text(), Content: []messages.Part{harness.Text(question)}})
	require.NoError(c.b, err)
	stream, err := c.host.Subscribe(c.b.Context(), id, accepted.Seq)
	require.NoError(c.b, err)
	defer stream.Close()
	for event, err := range stream.All() {
		require.NoError(c.b, err)
		if _, ended := event.Data.(*messages.RunEnded); ended {
			return
		}
	}
}

func (c *caller) chatWith(history []string) {
	chatID := c.user
	if c.sessionID == "" {
		chatID = rand.Text()
	}
	_, stream := fetch(c.b, c.host, c.token, chatPath, submission(chatID, append(slices.Clip(history), userMessage(rand.Text(), question))...))
	require.Contains(c.b, stream, `"finishReason":"stop"`)
}

func (c *caller) chat()            { c.chatWith(nil) }
func (c *caller) chatWithHistory() { c.chatWith(c.history) }

// grow gives the caller a chat of so many turns.
func (c *caller) grow(turns int) {
	c.sessionID = "not yet known"
	c.chat()
	list, err := c.host.List(c.b.Context(), messages.ListRequest{User: c.user, Limit: 1})
	require.NoError(c.b, err)
	c.sessionID = list.Sessions[0].ID
	for range turns - 1 {
		c.native()
	}
	reply := fmt.Sprintf(`{"id":"r","role":"assistant","parts":[{"type":"step-start"},{"type":"text","state":"done","text":%q}]}`, strings.Join(answer, ""))
	c.history = slices.Repeat([]string{userMessage("m", question), reply}, turns)
}

// BenchmarkTurn compares the host's CPU for a turn through useChat's protocol with that for a native one.
// The ways take turns, in short rounds. Run it with -benchtime 1x.
func BenchmarkTurn(b *testing.B) {
	h, _ := serve(b, mock.Options{Handler: func(call *mock.Call) { call.Text(answer...) }})
	var all []*caller
	for i := range callers {
		all = append(all, &caller{b: b, host: h, user: fmt.Sprint("user", i), token: tokenFor(b, h, fmt.Sprint("user", i))})
	}
	// spend returns the seconds of CPU that the host takes for each caller to do something a number of times.
	spend := func(times int, do func(*caller)) float64 {
		before := h.Metric("process_cpu_seconds_total")
		var group errgroup.Group
		for _, c := range all {
			group.Go(func() error {
				for range times {
					do(c)
				}
				return nil
			})
		}
		require.NoError(b, group.Wait())
		return h.Metric("process_cpu_seconds_total") - before
	}
	ways := []func(*caller){(*caller).native, (*caller).nativeStream, (*caller).chat, (*caller).chatWithHistory}
	compare := func(name string, rounds, times int) {
		spent := make([]float64, len(ways))
		for round := range rounds {
			for i := range ways {
				way := (round + i) % len(ways)
				spent[way] += spend(times, ways[way])
			}
		}
		b.ReportMetric(spent[0]*1000/float64(rounds*times*callers), name+"-native-ms")
		b.ReportMetric(spent[2]/spent[0], name+"-chat/native")
		b.ReportMetric(spent[2]/spent[1], name+"-chat/native-stream")
		b.ReportMetric(spent[3]/spent[0], name+"-chat-with-history/native")
	}
	spend(20, (*caller).chat)
	compare("turn1", 8, 12)
	// The turns that are measured are those from 241 to 360.
	spend(1, func(c *caller) { c.grow(240) })
	compare("turn300", 6, 5)
}
