package tests

import (
	"archive/zip"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// Each archive in foldersDir has a data folder, a backup of it, and what the API
// said of it, all from one version. None is ever changed: a new format adds one.
const foldersDir = "testdata/folders"

var newFolder = flag.String("new-folder", "", "add an archive of this name to "+foldersDir)

// folderRecord is what the version that wrote a folder said of it.
type folderRecord struct {
	// The roles are sessions' ids.
	Compacted, Child, Goal, Asking, Busy string
	// Answers holds the JSON that each path returned.
	Answers map[string]map[string]any
}

func TestFoldersOfEarlierVersionsOpenWhole(t *testing.T) {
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

		t.Run(filepath.Base(path)+"/folder", func(t *testing.T) {
			checkOldHost(t, record, func(h *harness.Host) {
				data, err := fs.Sub(archive, "data")
				require.NoError(t, err)
				require.NoError(t, os.CopyFS(h.Dir, data))
			})
		})
		t.Run(filepath.Base(path)+"/backup", func(t *testing.T) {
			checkOldHost(t, record, func(h *harness.Host) {
				administer(t, h, 0, "restore", writeFile(t, "backup", []byte(files["backup"])))
			})
		})
	}
}

func checkOldHost(t *testing.T, record folderRecord, fill func(*harness.Host)) {
	server := mock.New(t, mock.Options{})
	h := harness.New(t, server.TOML("main", mock.OpenAI))
	fill(h)
	require.Contains(t, administer(t, h, 0, "verify"), "Verified 5 sessions")
	h.Start()
	for path, want := range record.Answers {
		got, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodGet, path, nil)
		require.NoError(t, err)
		// A later version may say more.
		require.Subset(t, got, want, path)
	}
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
	administer(t, h, 0, "verify")
}

func TestWriteAFolder(t *testing.T) {
	if *newFolder == "" {
		t.Skip("it runs only with -new-folder")
	}
	h, server := serve(t, mock.Options{}, "[server]", `drain = "1ms"`)
	record := furnishFolder(t, h, server)
	// The busy session goes on at a start, so only its past is sure to stay.
	paths := []string{fmt.Sprintf("/v1/sessions/%s/events?before=%d", record.Busy, h.Session(record.Busy).View().Seq+1)}
	for _, id := range []string{record.Compacted, record.Child, record.Goal, record.Asking} {
		paths = append(paths, "/v1/sessions/"+id, "/v1/sessions/"+id+"/events")
	}
	for _, path := range paths {
		answer, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodGet, path, nil)
		require.NoError(t, err)
		record.Answers[path] = answer
	}
	h.Stop()

	dir := t.TempDir()
	administer(t, h, 0, "backup", filepath.Join(dir, "backup"))
	require.NoError(t, os.Remove(filepath.Join(h.Dir, "reserve")))
	require.NoError(t, os.Rename(h.Dir, filepath.Join(dir, "data")))
	text, err := messages.Marshal(record)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "record.json"), text, 0o600))

	file, err := os.OpenFile(filepath.Join(foldersDir, *newFolder+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func furnishFolder(t *testing.T, h *harness.Host, server *mock.Server) folderRecord {
	compacted := h.NewSession(messages.CreateRequest{Title: "Café", ExternalID: "ticket-1", Metadata: []byte(`{"floor":2}`)})
	for _, part := range []messages.Part{harness.Image(mock.PNG(1)), harness.Text(strings.Repeat("long ", 4000)), harness.Text("short")} {
		compacted.Send(messages.Queue, part)
		server.Next().Reply("fine")
		compacted.AwaitIdle()
	}
	go func() { server.Next().Reply("the summary") }()
	succeed(t, compacted.Run("/compact"))
	compacted.AwaitIdle()

	asking := h.NewSession()
	child, err := h.StartSubagent(t.Context(), asking.ID, messages.SubagentRequest{Content: []messages.Part{harness.Image(mock.PNG(2))}})
	require.NoError(t, err)
	server.Next().Reply("seen")
	call := server.Next()
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	harness.Await[*messages.QuestionAsked](asking)
	harness.Await[*messages.MailSettled](h.Session(child.ID))

	goal := h.NewSession()
	succeed(t, goal.Run("/goal rebuild the cathedral"))
	server.Next()
	goal.Cancel(messages.CancelRequest{})

	require.NoError(t, h.Delete(t.Context(), h.NewSession().ID))
	busy := h.NewSession()
	busy.Queue("running")
	server.Next()
	busy.Send(messages.Queue, harness.Text("queued"), harness.Image(mock.PNG(3)))
	return folderRecord{
		Compacted: compacted.ID, Child: child.ID, Goal: goal.ID, Asking: asking.ID, Busy: busy.ID,
		Answers: map[string]map[string]any{},
	}
}
