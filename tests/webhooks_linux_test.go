package tests

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/mock"
)

// verified is what tests/node/receiver.mjs says of a request.
type verified struct {
	ID    string   `json:"id"`
	Taken bool     `json:"taken"`
	Error string   `json:"error"`
	Body  hookBody `json:"body"`
}

// startVerifier returns the receiver's URL, and a function that stops it and returns all that it got.
func startVerifier(t *testing.T) (url string, stop func() []verified) {
	testenv.NodeModule(t, "standardwebhooks")
	command := exec.CommandContext(t.Context(), testenv.Program(t, "node"), filepath.Join(testenv.NodeDir(), "receiver.mjs"))
	command.Env, command.Stderr = append(os.Environ(), "HOOK_SECRET="+hookSecret), os.Stderr
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	url = lines.Text()
	var (
		all     []verified
		reading sync.WaitGroup
	)
	reading.Go(func() {
		for lines.Scan() {
			var request verified
			assert.NoError(t, messages.Unmarshal(lines.Bytes(), &request))
			all = append(all, request)
		}
	})
	return url, func() []verified {
		require.NoError(t, command.Process.Kill())
		reading.Wait()
		_ = command.Wait()
		return all
	}
}

func TestEachRunArrivesUnderOneIDAndInOrderThroughKillsAndFailures(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	t.Parallel()
	sessions, runs, kills := sized(10, 500), sized(6, 20), sized(2, 20)
	url, stop := startVerifier(t)
	h, _ := serve(t, mock.Options{Forget: true, Handler: parrot.Handler}, webhookTable(t, "app", url), "[sessions]", `retry_delay = "20ms"`)
	var (
		down    outage
		ended   atomic.Int64
		callers errgroup.Group
	)
	ids, killNow := make([]string, sessions), make(chan struct{}, kills+1)
	for i := range ids {
		ids[i] = h.NewSession().ID
	}
	callers.SetLimit(64)
	go func() {
		defer close(killNow)
		for _, id := range ids {
			callers.Go(func() error {
				for run := 1; run <= runs; run++ {
					request := messages.PromptRequest{RPCID: fmt.Sprint(run), Content: texts(fmt.Sprint(run))}
					if _, err := persist(t.Context(), &down, func() (messages.Answer, error) { return h.PromptAndWaitForRun(t.Context(), id, request) }); err != nil {
						return err
					}
					if ended.Add(1)%int64(sessions*runs/(kills+1)+1) == 0 {
						killNow <- struct{}{}
					}
				}
				return nil
			})
		}
		assert.NoError(t, callers.Wait())
	}()
	killed := 0
	for range killNow {
		down.crash(h)
		killed++
	}
	require.Equal(t, kills, killed)
	for _, id := range ids {
		awaitSettled(h.Session(id), runs)
	}

	requests, idOf, runOf, taken := stop(), map[string]string{}, map[string]string{}, map[string]int{}
	for _, request := range requests {
		require.Empty(t, request.Error)
		data := request.Body.Data
		run := fmt.Sprint(data.SessionID, " ", data.Run)
		if idOf[run] == "" && runOf[request.ID] == "" {
			idOf[run], runOf[request.ID] = request.ID, run
		}
		require.Equal(t, idOf[run], request.ID, run)
		require.Equal(t, fmt.Sprint("re: ", data.Run), data.Text)
		// A run is sent only once the one before it was taken, and never after a later one.
		require.Contains(t, []int{taken[data.SessionID], taken[data.SessionID] + 1}, data.Run, run)
		if request.Taken {
			taken[data.SessionID] = data.Run
		}
	}
	for _, id := range ids {
		require.Equal(t, runs, taken[id], id)
	}
	t.Logf("%d runs arrived in %d requests, through %d kills", len(idOf), len(requests), killed)
}

func TestADeadReceiversBacklogTakesNoMemoryAndFewRequests(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the built binary")
	}
	alone(t)
	sessions := sized(150, 20_000)
	var (
		back            atomic.Bool
		failed, arrived atomic.Int64
	)
	url := receive(t, func(hookRequest) int {
		if !back.Load() {
			failed.Add(1)
			return http.StatusServiceUnavailable
		}
		arrived.Add(1)
		return http.StatusOK
	})
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)}, webhookTable(t, "app", url), "[sessions]", `passivate_after = "1ms"`)
	began := time.Now()
	promptMany(t, h, sessions, texts("go"))
	h.AwaitMetric(backlogOf("app"), float64(sessions))
	h.AwaitMetric("troupe_sessions_live", 0)
	h.AwaitLog("receiver is down")
	// For first attempts and for retries alike, 16 failures slow them down, 31 more may be under way by then, and the pauses begin at half a second.
	assert.LessOrEqual(t, failed.Load(), 2*(47+int64(2*time.Since(began).Seconds())))
	assert.Less(t, h.Metric("go_goroutines"), 300.0)
	t.Logf("%d sessions wait; %d requests in %v, %v goroutines", sessions, failed.Load(), time.Since(began), h.Metric("go_goroutines"))

	h.Kill()
	back.Store(true)
	began = time.Now()
	h.Start()
	h.AwaitMetric(`troupe_webhook_deliveries_total{outcome="delivered",webhook="app"}`, float64(sessions))
	h.AwaitMetric(backlogOf("app"), 0)
	assert.EqualValues(t, sessions, arrived.Load())
	assert.NotContains(t, h.Log(), strings.TrimPrefix(hookSecret, "whsec_"))
	t.Logf("the backlog was delivered in %v", time.Since(began))
}
