package tests

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var clientCalls = flag.Int("client-calls", 200, "how many client calls the replicas serve")

// replicaVariable makes the test binary a replica. It holds the host's URL, and
// the file to which the replica adds a line for each call that it runs.
const replicaVariable = "TROUPE_TEST_REPLICA"

// serveAsReplica does what docs/tools.md tells a replica to, until it is killed.
func serveAsReplica(setting string) {
	url, path, _ := strings.Cut(setting, " ")
	runs, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		panic(err)
	}
	ctx, host, self := context.Background(), client.New(url, harness.Token), rand.Text()
	serve := func(question messages.Question) {
		if !untilAnswered(func() error {
			_, err := host.Claim(ctx, question.SessionID, question.QuestionID, messages.ClaimRequest{RPCID: self, LeaseSeconds: 2})
			return err
		}) {
			return
		}
		fmt.Fprintln(runs, question.Arguments)
		// The work takes a while, so that kills fall between a run and its answer.
		time.Sleep(mathrand.N(20 * time.Millisecond))
		untilAnswered(func() error {
			_, err := host.Answer(ctx, question.SessionID, question.QuestionID, messages.AnswerRequest{RPCID: self, Text: question.Arguments})
			return err
		})
	}
	seen := map[string]bool{}
	for deadline := time.Now().Add(5 * harness.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		feed, err := host.Watch(ctx)
		if err != nil {
			continue
		}
		for change, err := range feed.All() {
			if err != nil {
				break
			}
			for _, question := range change.Data.Questions {
				if question.ClaimedUntil.IsZero() && !seen[question.QuestionID] {
					seen[question.QuestionID] = true
					go serve(question)
				}
			}
		}
		feed.Close()
	}
}

// untilAnswered repeats a request while the host is away, and reports whether it succeeded.
func untilAnswered(request func() error) bool {
	for {
		err := request()
		if problem, refused := errors.AsType[*client.Problem](err); err == nil || refused && problem.Status < http.StatusTooManyRequests {
			return err == nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func startReplica(t *testing.T, url, runs string) (kill func()) {
	replica := exec.Command(os.Args[0])
	replica.Env, replica.Stderr = append(os.Environ(), replicaVariable+"="+url+" "+runs), os.Stderr
	require.NoError(t, replica.Start())
	kill = sync.OnceFunc(func() {
		_ = replica.Process.Kill()
		_ = replica.Wait()
	})
	t.Cleanup(kill)
	return kill
}

func TestReplicasRunNoClientCallTwiceThroughKills(t *testing.T) {
	t.Parallel()
	const callsPerReply, callsPerSession, callsPerKill = 4, 20, 20
	sessions := *clientCalls / callsPerSession
	total := sessions * callsPerSession
	// The model tells of each reply with calls, which paces the kills.
	replies := make(chan struct{}, 10*total)
	h, _ := serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		done := len(call.Results())
		if done == callsPerSession {
			call.Text("done")
			return
		}
		for i := range callsPerReply {
			call.Tool([]string{"read", "read", "write", "write"}[i], fmt.Sprintf(`{"job":"%s-%d"}`, call.UserTexts()[0], done+i))
		}
		replies <- struct{}{}
	}}, "[sessions]", `passivate_after = "50ms"`)
	runs := filepath.Join(t.TempDir(), "runs")
	require.NoError(t, os.WriteFile(runs, nil, 0o600))
	urlOf := func(replica int) string { return h.Nodes()[replica%len(h.Nodes())].URL }

	var all []*harness.Session
	for i := range sessions {
		all = append(all, h.NewSession(messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "read", ReadOnly: true}, {Name: "write"}}}))
		all[i].Queue(fmt.Sprint("s", i))
		<-replies
	}
	var replicas [3]func()
	for i := range replicas {
		replicas[i] = startReplica(t, urlOf(i), runs)
	}
	random, kills := mathrand.New(mathrand.NewPCG(1, 0)), map[bool]int{}
	for made := sessions * callsPerReply; made < total; made += callsPerReply {
		select {
		case <-replies:
		case <-time.After(harness.Patience):
			t.Fatalf("the sessions stopped after %d calls", made)
		}
		if made%callsPerKill != 0 {
			continue
		}
		victim := random.IntN(len(replicas) + 1)
		kills[victim == len(replicas)]++
		if victim == len(replicas) {
			node := h.Nodes()[random.IntN(len(h.Nodes()))]
			node.Kill()
			node.Start()
		} else {
			replicas[victim]()
			replicas[victim] = startReplica(t, urlOf(victim), runs)
		}
	}

	var answered []string
	unknown := 0
	for _, s := range all {
		s.AwaitIdle()
		results := harness.Logged[*messages.ToolResult](s)
		require.Len(t, results, callsPerSession)
		for _, result := range results {
			if result.Code == "" {
				answered = append(answered, messages.TextOf(result.Content))
			} else {
				require.Equal(t, messages.ToolOutcomeUnknown, result.Code)
				unknown++
			}
		}
	}
	lines, err := os.ReadFile(runs)
	require.NoError(t, err)
	ran := map[string]bool{}
	for job := range strings.FieldsSeq(string(lines)) {
		require.False(t, ran[job], "%s ran twice", job)
		ran[job] = true
	}
	for _, job := range answered {
		require.True(t, ran[job], "%s has a result and never ran", job)
	}
	require.NotEmpty(t, answered)
	require.Len(t, kills, 2, "both the host and a replica were killed")
	t.Logf("%d calls through %d kills of the host and %d of replicas: %d ran, %d were answered, and %d outlasted their lease",
		total, kills[true], kills[false], len(ran), len(answered), unknown)
}
