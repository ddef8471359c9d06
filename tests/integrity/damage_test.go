package integrity_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv/harm"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// crowd makes sessions whose logs are larger than a block, in the order in which they are stored.
func crowd(h *harness.Host, n int) (sessions []*harness.Session) {
	for range n {
		sessions = append(sessions, h.NewSession())
	}
	slices.SortFunc(sessions, func(a, b *harness.Session) int { return strings.Compare(a.ID, b.ID) })
	for i, s := range sessions {
		s.Ask(harness.Text(filler(i, 20_000)))
		s.Ask(harness.Text(fmt.Sprintf("Pay %d dollars. %s", 1000+i, filler(i, 20_000))))
	}
	return sessions
}

// flipAll turns every stored "Pay 1" of one message into "Pay 9", and returns the file.
func flipAll(t *testing.T, dir, text string) (file string) {
	for len(harm.Holders(t, dir, text)) > 0 {
		var at int64
		file, at = harm.Find(t, dir, text)
		harm.Flip(t, file, at+int64(len("Pay ")), 3)
	}
	require.NotEmpty(t, file)
	return file
}

func requireUntouched(t *testing.T, dir string, do func()) {
	t.Helper()
	before := harm.Digests(t, dir)
	do()
	require.Equal(t, before, harm.Digests(t, dir))
}

// requireRefused has verify report a file and a start refuse for it, with no byte changed.
func requireRefused(t *testing.T, h *harness.Host, file string) {
	t.Helper()
	requireUntouched(t, h.Dir, func() {
		for _, said := range []string{
			run(t, h, 2, "verify"),
			run(t, h, 1, "serve", "--config", h.ConfigFile, "--listen", "127.0.0.1:0"),
			run(t, h, 1, "backup", filepath.Join(t.TempDir(), "backup")),
		} {
			require.Contains(t, said, file)
			require.Contains(t, said, "restore a backup")
			require.Contains(t, said, "troupe salvage")
		}
	})
}

// salvage starts a host on what is whole in h's folder.
func salvage(t *testing.T, h *harness.Host) (fresh *harness.Host, said string) {
	fresh, _ = prepare(t)
	requireUntouched(t, h.Dir, func() { said = run(t, h, 0, "salvage", "--into", fresh.Dir) })
	run(t, fresh, 0, "verify")
	fresh.Start()
	return fresh, said
}

func TestAFlippedBitInATableHarmsOnlyItsSession(t *testing.T) {
	t.Parallel()
	h, server := prepare(t)
	h.Start()
	sessions := crowd(h, 5)
	victim, other := sessions[2], sessions[0]
	h.Stop()
	file := flipAll(t, h.Dir, "Pay 1002")

	requireUntouched(t, h.Dir, func() {
		said := run(t, h, 2, "verify")
		require.Contains(t, said, file)
		require.Contains(t, said, victim.ID)
	})
	backup := filepath.Join(t.TempDir(), "backup")
	require.Contains(t, run(t, h, 1, "backup", backup), file)
	require.NoFileExists(t, backup)

	h.Start()
	h.AwaitLog(regexp.QuoteMeta(file) + ".*troupe salvage")
	h.AwaitMetric("troupe_damaged_files", 1)
	_, err := h.Prompt(t.Context(), victim.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("go on")}})
	require.Zero(t, harness.Refused(t, err, http.StatusInternalServerError, messages.HostDamaged).RetryAfter)
	require.NotContains(t, err.Error(), h.Dir)
	require.Equal(t, "noted", other.Ask(harness.Text("still here")).Text)
	require.Equal(t, "noted", h.NewSession().Ask(harness.Text("new")).Text)
	require.Contains(t, run(t, h, 2, "verify"), file)
	run(t, h, 1, "backup", backup)
	require.NoFileExists(t, backup)
	for _, request := range server.Requests() {
		require.NotContains(t, strings.Join(request.UserTexts(), " "), "Pay 9")
	}
	want := other.Events()
	h.Stop()

	fresh, said := salvage(t, h)
	require.Contains(t, said, "lost: "+messages.Operator+" "+victim.ID)
	require.Contains(t, said, "Salvaged 5 sessions")
	require.Equal(t, want, fresh.Session(other.ID).Events())
	require.Equal(t, "noted", fresh.Session(other.ID).Ask(harness.Text("and now")).Text)
	_, err = fresh.Get(t.Context(), victim.ID)
	harness.Refused(t, err, http.StatusNotFound, messages.SessionNotFound)
}

func TestDamageToTheWriteAheadLogRefusesTheStart(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, log string, at int64){
		"flipped": func(t *testing.T, log string, at int64) { harm.Flip(t, log, at, 0) },
		"cut":     func(t *testing.T, log string, at int64) { require.NoError(t, os.Truncate(log, at)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := prepare(t)
			h.Start()
			var sessions []*harness.Session
			for i := range 20 {
				sessions = append(sessions, h.NewSession())
				sessions[i].Ask(harness.Text(fmt.Sprintf("<ask %d>", i)))
			}
			h.Kill()
			log, at := harm.Find(t, h.Dir, "<ask 5>")
			damage(t, log, at)
			requireRefused(t, h, log)

			fresh, said := salvage(t, h)
			require.Contains(t, said, sessions[5].ID)
			require.Len(t, harness.Logged[*messages.TurnEnded](fresh.Session(sessions[4].ID)), 1)
			if name == "flipped" {
				require.Len(t, harness.Logged[*messages.TurnEnded](fresh.Session(sessions[19].ID)), 1)
			}
		})
	}
}

func TestALostOrShortFileIsRefusedAndLosesNothing(t *testing.T) {
	remove := func(t *testing.T, path string) { require.NoError(t, os.Remove(path)) }
	shorten := func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, harm.Size(t, path)-1)) }
	for name, c := range map[string]struct {
		file   string
		damage func(*testing.T, string)
	}{
		"no manifest":      {"log/MANIFEST", remove},
		"a short manifest": {"log/MANIFEST", shorten},
		"a short table":    {"log/000001.sst", shorten},
		"no format":        {"FORMAT", remove},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := prepare(t)
			h.Start()
			s := h.NewSession()
			s.Ask(harness.Text("keep this"), harness.Image(mock.PNG(1)))
			want := s.Events()
			h.Stop()
			file := filepath.Join(h.Dir, c.file)
			c.damage(t, file)
			requireRefused(t, h, file)
			fresh, said := salvage(t, h)
			require.Contains(t, said, "Lost 0 sessions and 0 images")
			require.Equal(t, want, fresh.Session(s.ID).Events())
		})
	}
}

func TestVerifyChangesNoByteOfAKilledFolder(t *testing.T) {
	t.Parallel()
	h, _ := prepare(t)
	h.Start()
	h.NewSession().Ask(harness.Text("only in the write-ahead log"))
	h.Kill()
	require.NoError(t, os.Remove(filepath.Join(h.Dir, "LOCK")))
	requireUntouched(t, h.Dir, func() { require.Contains(t, run(t, h, 0, "verify"), "Verified 1 session") })
}

func TestADamagedImageIsNotBackedUp(t *testing.T) {
	t.Parallel()
	h, _ := prepare(t)
	h.Start()
	h.NewSession().Ask(harness.Text("look"), harness.Image(mock.PNG(1)))
	harm.FlipText(t, h.Dir, "IDAT")
	backups := t.TempDir()
	require.Contains(t, run(t, h, 0, "backup", filepath.Join(backups, "backup")), "lacks 1 image")
	require.Empty(t, harm.Holders(t, backups, "IHDR"))
}

func TestSalvageRefusesWhatWouldHarm(t *testing.T) {
	t.Parallel()
	h, _ := prepare(t)
	backup := filepath.Join(t.TempDir(), "backup")
	require.Contains(t, run(t, h, 1, "salvage", backup), "holds no sessions")
	h.Start()
	h.NewSession()
	require.Contains(t, run(t, h, 1, "salvage", backup), "another process")
	h.Stop()
	requireUntouched(t, h.Dir, func() {
		require.Contains(t, run(t, h, 1, "salvage"), "either")
		require.Contains(t, run(t, h, 1, "salvage", "--into", h.Dir), "new folder")
		require.Contains(t, run(t, h, 1, "salvage", "--into", harm.Copy(t, h.Dir)), "not empty")
		run(t, h, 0, "salvage", backup)
	})
	require.Contains(t, run(t, h, 0, "verify", backup), "1 session")
}
