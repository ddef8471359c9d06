package tests

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/store"
	"troupe/internal/store/badger"
	"troupe/internal/store/postgres"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// Each archive in foldersDir has a data folder, a backup, perhaps a database, and what
// the API said of them, all from one version. None is ever changed: a new format adds one.
const foldersDir = "testdata/folders"

// deletedTitle is that of a session that was created with an rpcId, and deleted.
const deletedTitle = "to be forgotten"

var earlier = flag.String("earlier", "", "the binary of an earlier version")

// folderRecord is what the version that wrote a folder said of it.
type folderRecord struct {
	// The roles are sessions' ids.
	Compacted, Child, Goal, Asking, Busy string
	// Fork is a fork of Compacted. The first archive has none, and no Repeats.
	Fork    string
	Repeats []repeat
	// Answers holds the JSON that each path returned.
	Answers map[string]map[string]any
}

// repeat is a request with an rpcId, and its answer. That is empty if its session was deleted.
type repeat struct {
	Path   string
	Body   json.RawMessage
	Answer map[string]any
}

func TestFoldersOfEarlierVersionsOpenWhole(t *testing.T) {
	if testenv.Race {
		t.Skip("it starts the binary dozens of times, and the race detector makes each start slow")
	}
	alone(t)
	paths, err := filepath.Glob(filepath.Join(foldersDir, "*.zip"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		t.Cleanup(func() { _ = archive.Close() })
		files := unzip(t, path)
		var record folderRecord
		require.NoError(t, messages.Unmarshal([]byte(files["record.json"]), &record))

		backup := writeFile(t, "backup", []byte(files["backup"]))
		t.Run(filepath.Base(path)+"/folder", func(t *testing.T) {
			server := mock.New(t, mock.Options{})
			h := harness.New(t, server.TOML("main", mock.OpenAI))
			data, err := fs.Sub(archive, "data")
			require.NoError(t, err)
			require.NoError(t, os.CopyFS(h.Dir, data))
			administer(t, h, 0, "verify")
			checkOldHost(t, record, h, server)
		})
		t.Run(filepath.Base(path)+"/backup", func(t *testing.T) {
			server := mock.New(t, mock.Options{})
			h := harness.New(t, server.TOML("main", mock.OpenAI))
			administer(t, h, 0, "restore", backup)
			checkOldHost(t, record, h, server)
		})
		if files["database.sql"] == "" {
			continue
		}
		t.Run(filepath.Base(path)+"/PostgreSQL", func(t *testing.T) {
			postgres := pgtest.New(t)
			for _, fill := range []func(*harness.Host){
				func(h *harness.Host) { pgtest.Execute(t, h.Database, files["database.sql"]) },
				func(h *harness.Host) { administer(t, h, 0, "restore", backup) },
			} {
				server := mock.New(t, mock.Options{})
				h := onDatabase(t, postgres.Database(t), server)
				fill(h)
				checkOldHost(t, record, h, server)
			}
		})
	}
}

func checkOldHost(t *testing.T, record folderRecord, h *harness.Host, server *mock.Server) {
	h.Start()
	require.Regexp(t, "Verified [56] sessions", administer(t, h, 0, "verify"))
	checkRepeats(t, h, record.Repeats)
	for path, want := range record.Answers {
		got, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodGet, path, nil)
		require.NoError(t, err)
		// A later version may say more.
		require.Subset(t, got, want, path)
	}
	checkThroughAgentsAPI(t, h, record.Asking)
	next := func(lastText string, images ...[]byte) *mock.Call {
		call := server.Next()
		require.Contains(t, call.LastText(), lastText)
		require.Equal(t, images, imageData(call.Images()))
		return call
	}

	next("running").Reply("resumed")
	next("queued", mock.PNG(3)).Reply("at last")

	asking := h.Session(record.Asking)
	asking.Answer(asking.View().Questions[0].QuestionID, messages.AnswerRequest{Text: "the left one"})
	next("the left one").Reply("thanks")

	image, err := h.Attachment(t.Context(), record.Compacted, imageID(mock.PNG(1)))
	require.NoError(t, err)
	require.Equal(t, mock.PNG(1), image)
	h.Session(record.Compacted).Queue("and now?")
	call := server.Next()
	require.Contains(t, strings.Join(call.UserTexts(), "\n"), "the summary")
	call.Reply("onwards")

	h.Session(record.Child).Queue("look again")
	next("look again", mock.PNG(2)).Reply("seen again")
	next("seen again").Reply("noted")

	succeed(t, h.Session(record.Goal).Run("/goal resume"))
	next("rebuild the cathedral")

	compacted := h.Session(record.Compacted)
	compacted.AwaitIdle()
	deleted := compacted.View().Usage
	require.NoError(t, h.Delete(t.Context(), compacted.ID))
	checkRepeats(t, h, slices.DeleteFunc(slices.Clone(record.Repeats), func(r repeat) bool {
		return r.Answer["id"] == compacted.ID || r.Path == client.Path(compacted.ID, "rewind")
	}))
	administer(t, h, 0, "verify")
	path := filepath.Join(t.TempDir(), "backup")
	administer(t, h, 0, "backup", path)
	backup, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotContains(t, string(backup), deletedTitle)
	h.Kill()
	checkAccounts(t, h, deleted)
}

// checkRepeats sends again the requests that left receipts.
func checkRepeats(t *testing.T, h *harness.Host, repeats []repeat) {
	for _, r := range repeats {
		got, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodPost, r.Path, r.Body)
		if len(r.Answer) == 0 {
			require.Equal(t, messages.RequestConflict, messages.CodeOf(err))
			continue
		}
		require.NoError(t, err)
		require.Subset(t, got, r.Answer, r.Path)
	}
}

// checkAccounts holds the ledger and the bytes of a stopped host against its sessions.
func checkAccounts(t *testing.T, h *harness.Host, deleted messages.Usage) {
	var db store.Store
	var err error
	if h.Database == "" {
		db, err = badger.Open(badger.Config{Dir: h.Dir})
	} else {
		db, err = postgres.Open(t.Context(), postgres.Config{URL: h.Database})
	}
	require.NoError(t, err)
	defer db.Close()
	want, got, size := deleted, messages.Usage{}, int64(0)
	for head, err := range db.All(t.Context()) {
		require.NoError(t, err)
		var summary messages.Session
		require.NoError(t, messages.Unmarshal(head.Summary, &summary))
		require.Equal(t, summary.UpdatedAt, head.UpdatedAt)
		want, size = want.Plus(summary.Usage), size+head.Bytes
	}
	for entry, err := range db.Usage(t.Context(), messages.Operator, 0, math.MaxUint32) {
		require.NoError(t, err)
		require.Equal(t, "main", entry.Model)
		got = got.Plus(messages.Usage{InputTokens: entry.Input, CachedTokens: entry.Cached, CacheWriteTokens: entry.CacheWrite, OutputTokens: entry.Output})
	}
	require.Equal(t, want, got)
	require.Equal(t, size, db.Stored(messages.Operator))
}
