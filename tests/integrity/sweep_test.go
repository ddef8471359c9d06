package integrity_test

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/testenv/harm"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/harness"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

var (
	harms   = flag.Int("harms", 40, "how many flips, cuts and deletions the sweep makes")
	folders = flag.String("folders", "", "sweep copies of these data folders, separated by commas, in place of the test's own")
)

func TestAnyDamageIsHarmlessOrReported(t *testing.T) {
	t.Parallel()
	dirs := strings.Split(*folders, ",")
	if *folders == "" {
		dirs = makeFolders(t)
	}
	var originals []original
	for _, dir := range dirs {
		originals = append(originals, newOriginal(t, dir))
	}
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() {
		for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
			t.Logf("%4d %s", outcomes[outcome], outcome)
		}
	})
	for seed := range *harms {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			o := originals[seed%len(originals)]
			dir := harm.Copy(t, o.dir)
			file := o.damage(t, dir, rand.New(rand.NewPCG(14, uint64(seed))))
			outcome := o.judge(t, dir, file)
			mu.Lock()
			defer mu.Unlock()
			outcomes[outcome]++
		})
	}
}

// makeFolders returns one folder as a kill left it and as a stop did, with tables on two levels.
func makeFolders(t *testing.T) []string {
	h, _ := prepare(t, "[sessions]\nerase_within = \"2s\"\n")
	h.Start()
	var sessions []*harness.Session
	talk := func(round int) {
		for range 6 {
			sessions = append(sessions, h.NewSession(messages.CreateRequest{RPCID: fmt.Sprint(len(sessions))}))
		}
		for i, s := range sessions {
			if i%2 == round%2 {
				s.Ask(harness.Text(filler(100*round+i, 5000)))
			}
		}
		sessions[round].Ask(harness.Text("look"), harness.Image(mock.PNG(round)))
	}
	talk(0)
	child, err := h.StartSubagent(t.Context(), sessions[1].ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("help")}})
	require.NoError(t, err)
	h.Session(child.ID).AwaitIdle()
	// The erasure compacts what there is so far into the last level.
	gone := h.NewSession()
	text, middle := findable("deleted", 0)
	gone.Ask(harness.Text(text))
	require.NotEmpty(t, harm.Holders(t, h.Dir, middle))
	require.NoError(t, h.Delete(t.Context(), gone.ID))
	awaitGone(t, h.Dir, middle)
	talk(1)
	h.Stop()
	h.Start()
	talk(2)
	h.Kill()
	killed := harm.Copy(t, h.Dir)
	h.Start()
	h.Stop()
	return []string{killed, h.Dir}
}

// original is a sound folder, and all that can be read from it.
type original struct {
	dir   string
	files []string
	reading
}

// reading holds the answer to each of a few reads, by a name that starts with the session's id.
type reading map[string]answer

type answer struct {
	text string
	err  error
}

const listing = "the list"

func newOriginal(t *testing.T, dir string) original {
	o := original{dir: dir, files: slices.Sorted(maps.Keys(harm.Digests(t, dir)))}
	var err error
	o.reading, err = readAll(t, harm.Copy(t, dir), nil)
	require.NoError(t, err)
	for name, got := range o.reading {
		require.NoError(t, got.err, name)
	}
	// The files that hold sessions are drawn more often than the others.
	for _, name := range o.files {
		if ext := filepath.Ext(name); ext == ".sst" || ext == ".mem" || filepath.Base(name) == "MANIFEST" {
			o.files = append(o.files, name, name, name)
		}
	}
	return o
}

// readAll starts a host, and makes the reads that a sound folder answered, or all that there are.
func readAll(t *testing.T, dir string, like reading) (reading, error) {
	host, err := troupe.Open(troupe.Options{Dir: dir, Models: []registry.Model{rig.InstantModel(100_000)}})
	if err != nil {
		return nil, err
	}
	defer func() { require.NoError(t, host.Close(t.Context())) }()
	got := reading{}
	note := func(name string, value any, err error) {
		text, _ := messages.Marshal(value)
		// A list reports damage in the session that has it, and does not fail.
		if bytes.Contains(text, []byte(`"error":"the log is damaged`)) {
			err = messages.Errorf(messages.HostDamaged, "%s", text)
		}
		got[name] = answer{string(text), err}
	}
	page, err := host.List(t.Context(), messages.ListRequest{Limit: 100})
	note(listing, page, err)
	ids := like.sessions()
	for _, s := range page.Sessions {
		ids = append(ids, s.ID)
	}
	for i := 0; i < len(ids); i++ {
		id := ids[i]
		if _, done := got[id]; done {
			continue
		}
		view, err := host.Get(t.Context(), id)
		note(id, view, err)
		children, err := host.Subagents(t.Context(), id)
		note(id+" children", children, err)
		for _, child := range children {
			ids = append(ids, child.ID)
		}
		files, err := exported(t.Context(), host, id)
		note(id+" log and images", files, err)
	}
	return got, nil
}

func (r reading) sessions() (ids []string) {
	for name := range r {
		if messages.IsSessionID(name) {
			ids = append(ids, name)
		}
	}
	return ids
}

// exported returns a session's own log, and the images of its tree.
func exported(ctx context.Context, host *troupe.Host, id string) ([][]byte, error) {
	var buffer bytes.Buffer
	if err := host.Export(ctx, &buffer, id); err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
	if err != nil {
		return nil, err
	}
	var files [][]byte
	for _, file := range archive.File {
		if file.Name == id+"/events.jsonl" || strings.HasPrefix(file.Name, "images/") {
			data, err := fs.ReadFile(archive, file.Name)
			if err != nil {
				return nil, err
			}
			files = append(files, data)
		}
	}
	return files, nil
}

// damage flips a bit of one file, cuts it or deletes it, and returns its name.
func (o original) damage(t *testing.T, dir string, random *rand.Rand) string {
	name := o.files[random.IntN(len(o.files))]
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	// A log is mostly unused, and the ends of a file hold what describes the rest.
	used := min(len(data), harm.Used(data)+8)
	at := random.IntN(max(used, 1))
	if random.IntN(5) == 0 {
		at = max(used-1-random.IntN(64), 0)
	}
	switch kind := random.IntN(10); {
	case kind == 0 || used == 0:
		t.Logf("deleted %s", name)
		require.NoError(t, os.Remove(path))
	case kind < 4:
		t.Logf("cut %s from %d bytes to %d", name, len(data), at)
		require.NoError(t, os.Truncate(path, int64(at)))
	default:
		t.Logf("flipped a bit of %s at %d of %d", name, at, used)
		harm.Flip(t, path, int64(at), random.IntN(8))
	}
	return name
}

func (o original) judge(t *testing.T, dir, file string) (outcome string) {
	before := harm.Digests(t, dir)
	report, err := troupe.VerifyFolder(t.Context(), dir)
	if file == "FORMAT" && err != nil {
		require.ErrorContains(t, err, "upgrade Troupe")
		_, err = readAll(t, dir, o.reading)
		require.ErrorContains(t, err, "upgrade Troupe")
		require.Equal(t, before, harm.Digests(t, dir))
		return "refused as a newer format"
	}
	require.NoError(t, err)
	if report.Damaged == 0 {
		require.Equal(t, before, harm.Digests(t, dir), "verify changed the folder")
		got, err := readAll(t, dir, o.reading)
		require.NoError(t, err)
		require.Equal(t, o.reading, got)
		return "harmless"
	}
	if !strings.HasPrefix(file, "images") {
		require.Contains(t, fmt.Sprint(report.Findings), strings.TrimLeft(filepath.Base(file), "0123456789"))
	}
	salvaged := o.checkSalvage(t, dir)
	require.Equal(t, before, harm.Digests(t, dir), "verify or salvage changed the folder")

	got, err := readAll(t, dir, o.reading)
	outcome = "reported, and the host served the rest"
	if err != nil {
		require.ErrorIs(t, err, troupe.ErrDamaged)
		outcome = "reported, and the start was refused"
	}
	for name, answer := range got {
		if answer.err == nil {
			require.Equal(t, o.reading[name], answer, name)
		} else if !strings.HasPrefix(file, "images") {
			require.Equal(t, messages.HostDamaged, messages.CodeOf(answer.err), "%s: %v", name, answer.err)
		}
	}
	require.Equal(t, before[file], harm.Digests(t, dir)[file], "the start changed the damaged file")
	again, err := troupe.Salvage(t.Context(), dir, new(bytes.Buffer), nil)
	require.NoError(t, err)
	require.Equal(t, salvaged, again, "the start changed what can be salvaged")
	return outcome
}

// checkSalvage requires each session that is kept without a remark to be as it was.
func (o original) checkSalvage(t *testing.T, dir string) troupe.Salvaged {
	var backup bytes.Buffer
	salvaged, err := troupe.Salvage(t.Context(), dir, &backup, nil)
	require.NoError(t, err)
	into := t.TempDir()
	storage, err := troupe.OpenStorage(troupe.Options{Dir: into})
	require.NoError(t, err)
	require.NoError(t, storage.Restore(t.Context(), &backup, nil))
	report, err := storage.Verify(t.Context())
	require.NoError(t, err)
	require.NoError(t, storage.Close())
	if len(salvaged.LostImages) > 0 {
		require.Equal(t, len(salvaged.LostImages), report.Damaged)
		return salvaged
	}
	require.Empty(t, report.Findings)

	got, err := readAll(t, into, o.reading)
	require.NoError(t, err)
	for _, id := range o.sessions() {
		if got[id].err != nil {
			require.Equal(t, messages.SessionNotFound, messages.CodeOf(got[id].err))
		} else if !slices.ContainsFunc(salvaged.Unsure, func(f troupe.Finding) bool { return f.SessionID == id }) {
			require.Equal(t, o.reading[id+" log and images"], got[id+" log and images"], id)
		}
	}
	return salvaged
}
