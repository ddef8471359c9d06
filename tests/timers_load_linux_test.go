package tests

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	logs "troupe/internal/history"
	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/metrics"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// timerLoad is many sessions with a timer each, whose text is the time at which it is due.
type timerLoad struct {
	*harness.Host
	ids    []string
	start  time.Time
	window time.Duration

	mu sync.Mutex
	// late holds how long after its time each timer's message first reached the model.
	late    map[string]time.Duration
	reached chan struct{}
}

// newTimerLoad makes every freshEvery-th timer a fresh one, or with 0 none.
func newTimerLoad(t *testing.T, freshEvery int) *timerLoad {
	timers := sized(200, 10_000)
	l := &timerLoad{window: sized(3*time.Second, time.Minute), late: map[string]time.Duration{}, reached: make(chan struct{})}
	l.Host, _ = serve(t, mock.Options{Forget: true, Handler: func(call *mock.Call) {
		due, _ := time.Parse(time.RFC3339Nano, call.LastText())
		l.mu.Lock()
		if _, again := l.late[call.LastText()]; !again {
			l.late[call.LastText()] = time.Since(due)
			if len(l.late) == timers {
				close(l.reached)
			}
		}
		l.mu.Unlock()
		call.Text("ok")
	}}, "[sessions]", `passivate_after = "1s"`)
	began := time.Now()
	l.ids = promptMany(t, l.Host, timers)
	// Setting a timer costs more than making its session did, and all should be set before the first is due.
	l.start = time.Now().Add(time.Second + 3*time.Since(began))
	var callers errgroup.Group
	callers.SetLimit(32)
	for i, id := range l.ids {
		callers.Go(func() error {
			at := l.start.Add(l.window / time.Duration(timers) * time.Duration(i))
			request := messages.TimerRequest{At: at, Content: texts(at.Format(time.RFC3339Nano)), Fresh: freshEvery > 0 && i%freshEvery == 0}
			_, err := l.SetTimer(t.Context(), id, request)
			return err
		})
	}
	require.NoError(t, callers.Wait())
	return l
}

// audit requires each timer to have fired once and been answered once, and returns how late each firing was.
func (l *timerLoad) audit(t *testing.T) (late []time.Duration) {
	select {
	case <-l.reached:
	case <-time.After(time.Until(l.start) + l.window + harness.Patience):
		t.Fatal("some timers never reached the model")
	}
	for _, id := range l.ids {
		s := l.Session(id)
		answering := s
		firings := slices.DeleteFunc(s.Events(), func(event messages.Event) bool { return event.Type != "timer/fired" })
		require.Len(t, firings, 1)
		fired := firings[0].Data.(*messages.TimerFired)
		late = append(late, firings[0].Time.Sub(fired.DueAt))
		if fired.SessionID != "" {
			answering = l.Session(fired.SessionID)
		}
		harness.Await[*messages.RunEnded](answering)
		events := answering.Events()
		require.Len(t, dataOf[*messages.UserMessage](events), 1)
		require.Len(t, dataOf[*messages.RunEnded](events), 1)
	}
	return late
}

func medianAndP99(durations []time.Duration) (p50, p99 time.Duration) {
	slices.Sort(durations)
	return durations[len(durations)/2].Round(time.Millisecond), durations[len(durations)*99/100].Round(time.Millisecond)
}

// Lateness depends on the machine, so it is only reported.
func TestManyTimersFireOnceEach(t *testing.T) {
	l := newTimerLoad(t, 0)
	p50, p99 := medianAndP99(l.audit(t))
	t.Logf("%d timers in %v fired late by %v at the median and %v at p99", len(l.ids), l.window, p50, p99)
	l.mu.Lock()
	defer l.mu.Unlock()
	p50, p99 = medianAndP99(slices.Collect(maps.Values(l.late)))
	t.Logf("they reached the model late by %v at the median and %v at p99", p50, p99)
}

// On a cluster, the last fault is the death of a node that does not come back.
func TestManyTimersFireOnceEachThroughKills(t *testing.T) {
	l := newTimerLoad(t, 4)
	faults := sized(2, 10)
	for i := range faults {
		// The moments of the faults are the load, not a wait for something to happen.
		time.Sleep(time.Until(l.start.Add(l.window * time.Duration(i+1) / time.Duration(faults+1))))
		node := l.Nodes()[i%len(l.Nodes())]
		node.Kill()
		if len(l.Nodes()) == 1 || i < faults-1 {
			node.Start()
		}
	}
	l.audit(t)
}

// storeSessions writes sessions straight to a folder, which is many times quicker than the API.
// describe gives each one's user, or "", and its second event.
func storeSessions(t *testing.T, dir string, count int, describe func(i int, id string) (user string, second messages.Payload)) {
	db, err := badger.Open(badger.Config{Dir: dir, Metrics: metrics.New()})
	require.NoError(t, err)
	now := logs.Now()
	var writers errgroup.Group
	writers.SetLimit(1024)
	for i := range count {
		writers.Go(func() (err error) {
			var f logs.Fold
			key := messages.Key{Tenant: messages.Operator, ID: messages.NewSessionID()}
			user, data := describe(i, key.ID)
			events := append(f.State.Begin(now, &messages.SessionCreated{SessionID: key.ID, Model: "main", User: user}), messages.NewEvent(2, now, data))
			f.State.Apply(events[1])
			b := logs.Builder{Commit: store.Commit{Key: key}}
			for _, event := range events {
				if _, err := b.Add(event); err != nil {
					return err
				}
			}
			if _, err := b.Finish(&f.State, &f.Snapshots); err != nil {
				return err
			}
			creation := store.Creation{Commit: b.Commit, CreatedAt: now}
			if user != "" {
				creation.UserID, err = db.AddUser(t.Context(), key.Tenant, user)
			}
			if err != nil {
				return err
			}
			return db.Create(t.Context(), creation)
		})
	}
	require.NoError(t, writers.Wait())
	require.NoError(t, db.Close())
}

// storeSleepers writes sessions with a timer each.
func storeSleepers(t *testing.T, dir string, count int) {
	tomorrow := logs.Now().Add(24 * time.Hour)
	storeSessions(t, dir, count, func(i int, id string) (string, messages.Payload) {
		timer := messages.Timer{TimerID: messages.ItemID(id, messages.TimerItem, 2), NextAt: tomorrow.Add(time.Duration(i) * time.Second), Label: "check"}
		return "", &messages.TimerSet{Timer: timer, Content: []messages.Block{messages.Text("check")}}
	})
}

// cpuTime returns what the host's process has used so far. Unlike the clock, it does not count other programs' work.
func cpuTime(t *testing.T, h *harness.Host) time.Duration {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(h.PID()) + "/stat")
	require.NoError(t, err)
	var used time.Duration
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, err := strconv.Atoi(field)
		require.NoError(t, err)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}

func TestSessionsThatWaitForTimersCostNoMemory(t *testing.T) {
	if harness.Clustered() || testenv.Race {
		t.Skip("it measures the memory of one node on a data folder")
	}
	model := mock.New(t, parrot)
	// The build is no part of a start.
	harness.Binary(t)
	for _, sessions := range []int{1000, sized(5000, 1_000_000)} {
		h := harness.New(t, model.TOML("main", mock.OpenAI))
		storeSleepers(t, h.Dir, sessions)
		for range 3 {
			h.Kill()
			began := time.Now()
			h.Start()
			t.Logf("%d sessions: a start takes %v, and %v of CPU", sessions, time.Since(began).Round(time.Millisecond), cpuTime(t, h))
		}
		page, err := h.List(t.Context(), messages.ListRequest{Limit: 1})
		require.NoError(t, err)
		require.Len(t, page.Sessions[0].Timers, 1)
		s := h.Session(page.Sessions[0].ID)
		_, err = h.SetTimer(t.Context(), s.ID, messages.TimerRequest{At: time.Now().Add(time.Second), Content: texts("now")})
		require.NoError(t, err)
		require.Equal(t, "re: now", harness.Await[*messages.RunEnded](s).Text)
		require.Equal(t, 1.0, h.Metric("troupe_sessions_live"))
		private := memoryMiB(t, h, "RssAnon")
		t.Logf("%d sessions: %d MiB of private memory", sessions, private)
		require.Less(t, private, 100)
		h.Kill()
	}
}
