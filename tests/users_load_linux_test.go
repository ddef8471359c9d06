package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tmaxmax/go-sse"
	"golang.org/x/sync/errgroup"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

const sessionsPerUser = 10

func userName(i int) string { return fmt.Sprint("user-", i) }

// eachOf calls do for each number below count, a few at a time.
func eachOf(t *testing.T, count int, do func(i int) error) {
	var callers errgroup.Group
	callers.SetLimit(16)
	for i := range count {
		callers.Go(func() error { return do(i) })
	}
	require.NoError(t, callers.Wait())
}

// signIn returns a client for each of so many of the operator's users, from the one with the number first.
func signIn(t *testing.T, h *harness.Host, first, count int) []*client.Client {
	users := make([]*client.Client, count)
	eachOf(t, count, func(i int) error {
		token, err := h.NewUserToken(t.Context(), messages.TokenRequest{User: userName(first + i), Agents: []string{"support"}})
		users[i] = &client.Client{URL: h.URL, Token: token.Token, HTTP: h.HTTP}
		return err
	})
	return users
}

// hostOfUsers starts a host on a store in which each user's sessions lie far apart, and have had a run.
func hostOfUsers(t *testing.T, users int) *harness.Host {
	h := harness.New(t, mock.New(t, parrot).TOML("main", mock.OpenAI), "[agents.support]\n[limits]\nuser_requests_per_second = 10_000")
	began := time.Now()
	storeSessions(t, h.Dir, users*sessionsPerUser, func(i int, _ string) (string, messages.Payload) {
		return userName(i % users), &messages.RunEnded{Run: 1, Reason: messages.EndCompleted, Text: "Your order is on its way."}
	})
	t.Logf("%d sessions were stored in %v", users*sessionsPerUser, time.Since(began).Round(time.Millisecond))
	h.Start()
	return h
}

// listCost has some users list their sessions once each, and returns the host's CPU time for one list.
func listCost(t *testing.T, h *harness.Host, lists int, user func(i int) *client.Client) time.Duration {
	before := cpuTime(t, h)
	eachOf(t, lists, func(i int) error {
		page, err := user(i).List(t.Context(), messages.ListRequest{Order: messages.OrderUpdated})
		if err == nil && (len(page.Sessions) != sessionsPerUser || page.Sessions[0].LastRun.Text == "") {
			err = fmt.Errorf("a list has %d sessions, or lacks a last run", len(page.Sessions))
		}
		return err
	})
	return (cpuTime(t, h) - before) / time.Duration(lists)
}

// liveHeap returns the bytes that are left after a collection.
func liveHeap(t *testing.T, h *harness.Host) int {
	profile, err := h.Profile(t.Context(), "heap", url.Values{"gc": {"1"}, "debug": {"1"}})
	require.NoError(t, err)
	bytes, err := strconv.Atoi(string(regexp.MustCompile(`# HeapAlloc = (\d+)`).FindSubmatch(profile)[1]))
	require.NoError(t, err)
	return bytes
}

// The ratios depend on the machine's load, so they are held to their targets only at full size.
func TestAUsersListAndTheHostsMemoryDoNotGrowWithUsers(t *testing.T) {
	if harness.Clustered() || testenv.Race {
		t.Skip("it measures one node on a data folder")
	}
	const rounds, fewUsers = 10, 100
	count, lists := sized(200, 100_000), sized(20, 500)
	small, large := hostOfUsers(t, fewUsers), hostOfUsers(t, count)
	few := signIn(t, small, 0, fewUsers)

	// Each round has users who have not been seen before. Some list their sessions, in turn with the small store's.
	var smallCost, largeCost time.Duration
	var heaps []int
	for round := range rounds {
		many := signIn(t, large, round*count/rounds, count/rounds)
		smallCost += listCost(t, small, lists, func(i int) *client.Client { return few[i%fewUsers] })
		largeCost += listCost(t, large, lists, func(i int) *client.Client { return many[i*len(many)/lists] })
		eachOf(t, len(many), func(i int) error {
			_, err := many[i].Limits(t.Context())
			return err
		})
		heaps = append(heaps, liveHeap(t, large)>>10)
		t.Logf("after %d users, the live heap is %d KiB, and a list has taken %v of CPU against the small store's %v",
			(round+1)*len(many), heaps[round], largeCost/time.Duration(round+1), smallCost/time.Duration(round+1))
	}
	if *big {
		assert.LessOrEqual(t, largeCost, 2*smallCost)
		const bytesPerUser = 50
		require.Eventually(t, func() bool { return liveHeap(t, large) < heaps[1]<<10+count*bytesPerUser }, 20*time.Second, time.Second)
		t.Logf("once they are idle, it is %d KiB", liveHeap(t, large)>>10)
	}
}

func TestThousandsOfUsersStreamAtOnce(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	count := sized(100, 5000)
	// No reply goes on past its first word until every user has read theirs.
	var unread atomic.Int64
	unread.Store(int64(count))
	allStream := make(chan struct{})
	h, _ := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		call.Text("Hello ")
		select {
		case <-allStream:
			call.Text(call.LastText(), ".")
		case <-call.Closed():
		}
	}}, "[agents.support]\n[limits]\nmax_model_calls = 6000")
	users, began := signIn(t, h, 0, count), time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	chats, ctx := errgroup.WithContext(ctx)
	for i, user := range users {
		chats.Go(func() error {
			response, err := user.Open(ctx, http.MethodPost, "/v1/agents/support/chat", "*/*", json.RawMessage(chatBody("mine", userName(i))))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var reply string
			for event, err := range sse.Read(response.Body, nil) {
				var chunk struct {
					Delta string `json:"delta"`
				}
				if err != nil || messages.Unmarshal([]byte(event.Data), &chunk) != nil {
					break
				}
				if reply == "" && chunk.Delta != "" && unread.Add(-1) == 0 {
					t.Logf("%d users stream after %v, in %d MiB of private memory", count, time.Since(began).Round(time.Millisecond), memoryMiB(t, h, "RssAnon"))
					close(allStream)
				}
				reply += chunk.Delta
			}
			if reply != "Hello "+userName(i)+"." {
				return fmt.Errorf("%s read %q", userName(i), reply)
			}
			return nil
		})
	}
	require.NoError(t, chats.Wait())
	t.Logf("the host used %v of CPU in all", cpuTime(t, h))
}
