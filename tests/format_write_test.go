package tests

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/store/postgres/pgtest"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var newFolder = flag.String("new-folder", "", "add an archive of this name to "+foldersDir+", written by -earlier or else by this version")

// outlast keeps an archive's receipts from expiring a week after it was written.
const outlast = `
	update troupe.receipts set expires = '2100-01-01';
	update troupe.deleted set expires = '2100-01-01'`

// TestWriteAFolder fills a database, since receipts can be made to last only there, and
// has the same binary make the backup from that and the folder from the backup.
func TestWriteAFolder(t *testing.T) {
	if *newFolder == "" {
		t.Skip("it runs only with -new-folder")
	}
	server, postgres := mock.New(t, mock.Options{}), pgtest.New(t)
	h := onDatabase(t, postgres.Database(t), server)
	h.Binary = *earlier
	h.Start()
	record := furnishFolder(t, h, server)
	// The busy session goes on at a start, so only its past is sure to stay.
	paths := []string{fmt.Sprintf("/v1/sessions/%s/events?before=%d", record.Busy, h.Session(record.Busy).View().Seq+1)}
	for _, id := range []string{record.Compacted, record.Child, record.Goal, record.Asking, record.Fork} {
		paths = append(paths, "/v1/sessions/"+id, "/v1/sessions/"+id+"/events", "/v1/sessions/"+id+"/messages")
	}
	for _, path := range paths {
		answer, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodGet, path, nil)
		require.NoError(t, err)
		record.Answers[path] = answer
	}
	// A stop would charge the busy session's call to the ledger alone, which checkAccounts holds against the sessions.
	h.Kill()
	pgtest.Execute(t, h.Database, outlast)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "database.sql"), postgres.Dump(h.Database), 0o600))
	administer(t, h, 0, "backup", filepath.Join(dir, "backup"))
	single := harness.New(t, server.TOML("main", mock.OpenAI))
	single.Binary, single.Dir = *earlier, filepath.Join(dir, "data")
	administer(t, single, 0, "restore", filepath.Join(dir, "backup"))
	require.NoError(t, os.Remove(filepath.Join(single.Dir, "reserve")))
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
	record := folderRecord{Answers: map[string]map[string]any{}}
	post := func(path, body string) (id string) {
		answer, err := client.Call[map[string]any](t.Context(), h.Client, http.MethodPost, path, json.RawMessage(body))
		require.NoError(t, err)
		record.Repeats = append(record.Repeats, repeat{path, json.RawMessage(body), answer})
		id, _ = answer["id"].(string)
		return id
	}
	compacted := h.Session(post("/v1/sessions", `{"rpcId":"made","title":"Café","user":"Zoë","externalId":"ticket-1","metadata":{"floor":2}}`))
	for _, part := range []messages.Part{harness.Image(mock.PNG(1)), harness.Text(strings.Repeat("long ", 4000)), harness.Text("short")} {
		compacted.Send(messages.Queue, part)
		server.Next().Reply("fine")
		compacted.AwaitIdle()
	}
	mistake := compacted.Queue("a mistake")
	server.Next().Reply("noted")
	compacted.AwaitIdle()
	post("/v1/sessions/"+compacted.ID+"/rewind", `{"rpcId":"undone","messageId":"`+mistake.MessageID+`"}`)
	go func() { server.Next().Reply("the summary") }()
	succeed(t, compacted.Run("/compact"))
	compacted.AwaitIdle()
	record.Fork = post("/v1/sessions/"+compacted.ID+"/fork", `{"rpcId":"forked"}`)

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

	require.NoError(t, h.Delete(t.Context(), post("/v1/sessions", `{"rpcId":"gone","title":"`+deletedTitle+`"}`)))
	record.Repeats[len(record.Repeats)-1].Answer = nil
	busy := h.NewSession()
	post("/v1/sessions/"+busy.ID+"/prompt", `{"rpcId":"sent","content":[{"type":"text","text":"running"}]}`)
	server.Next()
	busy.Send(messages.Queue, harness.Text("queued"), harness.Image(mock.PNG(3)))
	record.Compacted, record.Child, record.Goal, record.Asking, record.Busy = compacted.ID, child.ID, goal.ID, asking.ID, busy.ID
	return record
}
