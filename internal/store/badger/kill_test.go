package badger

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/internal/store/storetest"
	"troupe/messages"
)

const victimEnv = "TROUPE_TEST_VICTIM"

// writers are the victim's sessions, with the size of their events. Each commit
// has three, so the largest need several of Badger's transactions.
var writers = map[string]int{"small": 200, "medium": 20_000, "large": 700_000}

// victim does everything at once, prints what was acknowledged, and waits to be killed.
func victim(dir string) {
	ctx := context.Background()
	s, err := Open(Config{Dir: dir})
	forever := func(step func(round int) error) {
		for round := 0; ; round++ {
			if err := step(round); err != nil {
				panic(err)
			}
		}
	}
	if err != nil {
		panic(err)
	}
	for id, size := range writers {
		go forever(func(int) error { return appendAndTell(ctx, s, id, size) })
	}
	go forever(func(round int) error { return storetest.CiteAndDelete(ctx, s, messages.NewSessionID(), round) })
	go forever(func(int) error { return storetest.CollectUntil(ctx, s) })
	forever(func(int) error {
		<-time.After(rand.N(300 * time.Millisecond))
		return s.await(ctx, &write{alone: func() error { return s.db.Drop([][]byte{contents(storetest.Key("none"))}) }})
	})
}

func appendAndTell(ctx context.Context, s *Store, id string, size int) error {
	head, err := s.Head(ctx, storetest.Key(id))
	c := store.Commit{Key: storetest.Key(id), After: head.Seq, Events: storetest.Records(head.Seq, 3, size), Spend: 3}
	c.Snapshot = c.Events[2].JSON
	if missing(err) {
		err = s.Create(ctx, store.Creation{Commit: c})
	} else if err == nil {
		_, err = storetest.Append(s, c)
	}
	if err == nil {
		fmt.Println(id, c.Last())
	}
	return err
}

func TestAKillAtAnyMomentLosesNothing(t *testing.T) {
	t.Parallel()
	var dir string
	var acknowledged map[string]uint64
	random := rand.New(rand.NewPCG(1, 2))
	for round := range storetest.Scale(200, 25) {
		if round%5 == 0 {
			dir, acknowledged = t.TempDir(), map[string]uint64{}
		}
		// The second victim is killed at about the time that it recovers from the first.
		killAfter(t, dir, random.IntN(60), time.Duration(random.IntN(20_000))*time.Microsecond, acknowledged)
		killAfter(t, dir, 0, time.Duration(random.IntN(60_000))*time.Microsecond, acknowledged)
		f := storetest.New(t, in(dir))
		checkWriters(f, acknowledged)
		checkImages(f)
		f.NoError(f.Close())
	}
}

// killAfter kills a victim some time after it has acknowledged so many commits.
func killAfter(t *testing.T, dir string, commits int, delay time.Duration, acknowledged map[string]uint64) {
	kill := func(p *os.Process) { time.AfterFunc(delay, func() { _ = p.Kill() }) }
	require.Empty(t, runVictim(t, dir, commits, acknowledged, kill), "the victim failed by itself")
}

// runVictim calls harm after so many commits, and returns what the victim said as it died.
func runVictim(t *testing.T, dir string, commits int, acknowledged map[string]uint64, harm func(*os.Process)) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), victimEnv+"="+dir), &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewReader(stdout); ; commits-- {
		if commits == 0 {
			harm(cmd.Process)
		}
		var id string
		var seq uint64
		if _, err := fmt.Fscanln(lines, &id, &seq); err != nil {
			break
		}
		acknowledged[id] = seq
	}
	require.Error(t, cmd.Wait())
	return stderr.String()
}

func checkWriters(f *storetest.Fixture, acknowledged map[string]uint64) {
	for id, size := range writers {
		log := f.LogOf(id)
		f.GreaterOrEqual(uint64(len(log)), acknowledged[id], id)
		f.Zero(len(log) % 3)
		snapshot, err := f.Snapshot(f.T.Context(), storetest.Key(id))
		f.NoError(err)
		if len(log) == 0 {
			f.Nil(snapshot)
			continue
		}
		for i, want := range storetest.Records(0, len(log), size) {
			f.True(bytes.Equal(want.JSON, log[i].JSON), "event %d of %s", i+1, id)
		}
		f.True(bytes.Equal(log[len(log)-1].JSON, snapshot), "the snapshot of %s", id)
		f.EqualValues(len(log), f.Commit(store.Commit{Key: storetest.Key(id), After: uint64(len(log))}))
	}
}

// checkImages finds every cited image stored, and no file left once none is cited.
func checkImages(f *storetest.Fixture) {
	f.Sweep()
	for _, item := range f.Dump() {
		if cited, ok := item.(store.Cited); ok {
			f.True(f.Holds(cited.Ref.AttachmentID))
		}
	}
	for head, err := range f.All(f.T.Context()) {
		if f.NoError(err); writers[head.Key.ID] == 0 {
			f.Drop(head.Key.ID)
		}
	}
	f.Sweep()
	f.Empty(imageFiles(f))
}
