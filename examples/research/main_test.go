package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
)

func Example() {
	fmt.Println(run(context.Background(), options{now: 1}))
	// Output:
	// A good day in Aldmouth
	// - energy: The wind farm off Aldmouth ran at full output for the first time.
	// - shipping: The port of Aldmouth reopened after a storm of two days.
	// Risk: Both findings come from one source.
	// <nil>
}

// asProgram makes the test binary the example itself, so that a test can kill it.
const asProgram = "TROUPE_RUN_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func program(t *testing.T, dir string, firings int, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], append(args, "-data", dir, "-now", strconv.Itoa(firings))...)
	command.Env, command.Stderr = append(os.Environ(), asProgram+"=1"), os.Stderr
	return command
}

func TestEachFiringGivesOneResultThroughKills(t *testing.T) {
	const kills = 20
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	// The kills are spread over the time that an undisturbed start and briefing take on this machine.
	started := time.Now()
	require.NoError(t, program(t, dir, 1).Run())
	whole := time.Since(started)
	for i := range kills {
		running := program(t, dir, i+2, "-daily")
		require.NoError(t, running.Start())
		time.Sleep(time.Duration(random.Float64() * float64(whole)))
		require.NoError(t, running.Process.Kill())
		require.ErrorContains(t, running.Wait(), "killed")
	}
	const firings = kills + 1
	require.NoError(t, program(t, dir, firings).Run())

	host, err := open(options{dir: dir})
	require.NoError(t, err)
	defer host.Close(t.Context())
	desk, err := findDesk(t.Context(), host)
	require.NoError(t, err)
	fired, interrupted := logged[*messages.TimerFired](t, host, desk.ID), 0
	require.Len(t, desk.Timers, 1, "the daily timer is set once")
	if !desk.Timers[0].NextAt.Before(started.Add(24 * time.Hour)) {
		t.Skip("the test ran at the hour of the daily briefing")
	}
	require.Len(t, fired, firings)
	for _, firing := range fired {
		ends := logged[*messages.RunEnded](t, host, firing.SessionID)
		require.Len(t, ends, 1)
		var briefing Briefing
		require.NoError(t, json.Unmarshal(ends[0].Output, &briefing))
		require.Equal(t, []Finding{{"energy", news["energy"]}, {"shipping", news["shipping"]}}, briefing.Findings)
		saved, err := os.ReadFile(filepath.Join(dir, firing.SessionID+".json"))
		require.NoError(t, err)
		require.Equal(t, string(ends[0].Output), string(saved))
		children, err := host.Subagents(t.Context(), firing.SessionID)
		require.NoError(t, err)
		require.Len(t, children, 3)
		interrupted += len(logged[*messages.StepRetried](t, host, firing.SessionID))
		for _, child := range children {
			interrupted += len(logged[*messages.StepRetried](t, host, child.ID))
		}
	}
	all, err := host.List(t.Context(), messages.ListRequest{})
	require.NoError(t, err)
	require.Len(t, all.Sessions, firings+1)
	t.Logf("%d kills cut off %d model calls; %d firings gave one briefing each", kills, interrupted, firings)
}

func logged[P messages.Payload](t *testing.T, host *troupe.Host, id string) (found []P) {
	t.Helper()
	records, more, err := host.Events(t.Context(), id, messages.EventsRequest{})
	require.NoError(t, err)
	require.False(t, more)
	for _, record := range records {
		event, err := record.Event()
		require.NoError(t, err)
		if data, ok := event.Data.(P); ok {
			found = append(found, data)
		}
	}
	return found
}
