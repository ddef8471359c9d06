package actors_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

var raceSends = flag.Int("sends", 10_000, "how many sends race passivation")

// Each sender moves between its sessions at random, so sends meet actors that
// are running, resting, stopping and cold.
func TestSendsThatRacePassivationAreNeitherLostNorRepeated(t *testing.T) {
	const senders, sendsPerSession = 20, 20
	sends := *raceSends
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(0)}, PassivateAfter: time.Millisecond})

	var wg sync.WaitGroup
	sent := make([]map[string][]messages.Accepted, senders)
	for sender := range senders {
		sent[sender] = map[string][]messages.Accepted{}
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			var ids []string
			for i := range sends / senders {
				if i%sendsPerSession == 0 {
					view, err := r.Create(r.Ctx, messages.CreateRequest{})
					assert.NoError(t, err)
					ids = append(ids, view.ID)
				}
				id := ids[max(len(ids)-1-random.IntN(3), 0)]
				accepted, err := r.Prompt(r.Ctx, id, messages.PromptRequest{Content: []messages.Part{rig.TextPart(fmt.Sprint(len(sent[sender][id])))}})
				if !assert.NoError(t, err) {
					return
				}
				sent[sender][id] = append(sent[sender][id], accepted)
			}
		})
	}
	wg.Wait()
	reloaded := r.Store.EventsRead.Load()

	total := 0
	for _, sessions := range sent {
		for id, accepted := range sessions {
			answer, err := r.Await(r.Ctx, id, accepted[len(accepted)-1])
			require.NoError(t, err)
			require.Equal(t, len(accepted), answer.Turn)
			claimed := rig.Logged[*messages.UserMessage](r, id)
			require.Len(t, claimed, len(accepted))
			for i, message := range claimed {
				require.Equal(t, accepted[i].MessageID, message.MessageID)
				require.Equal(t, fmt.Sprint(i), messages.TextOf(message.Content))
			}
			total += len(claimed)
		}
	}
	require.Equal(t, sends, total)
	require.Greater(t, reloaded, int64(sends), "sessions were hardly ever woken from the store")
}

func TestTheLongestRestedSessionMakesRoom(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{MaxLive: 2})
	prompt := func(id string) error {
		_, err := r.Prompt(r.Ctx, id, messages.PromptRequest{Content: []messages.Part{rig.TextPart("hi")}})
		return err
	}
	accepted := r.Send(rig.TextPart("hi"))
	held := server.Next()
	require.NoError(t, prompt(r.NewSession()))
	server.Next()

	third := r.NewSession()
	require.Equal(t, messages.HostUnavailable, messages.CodeOf(prompt(third)), "a running session is never evicted")

	held.Reply("done")
	r.Wait(accepted)
	for prompt(third) != nil {
		// The actor rests just after it has published its turn's end.
		require.NoError(t, r.Ctx.Err())
		runtime.Gosched()
	}
	server.Next()
	require.LessOrEqual(t, testutil.ToFloat64(r.Metrics().Sessions.WithLabelValues("running")), 2.0)
}

func TestWakingDoesNotReadTheWholeLog(t *testing.T) {
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(8000)}})
	for range 400 {
		r.Wait(r.Send(rig.TextPart(strings.Repeat("word ", 100))))
	}
	before := r.View()
	r.Restart()

	require.Equal(t, before, r.View())
	require.Zero(t, testutil.ToFloat64(r.Metrics().SessionsLive), "neither a start nor a read wakes an idle session")
	accepted := r.Send(rig.TextPart("and now?"))
	require.Less(t, r.Store.EventsRead.Load(), int64(100), "of %d events", before.Seq)
	require.Equal(t, 401, r.Wait(accepted).Turn)
}
