package tests

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// alone is for tests of a data folder, which a cluster does not have.
func alone(t *testing.T) {
	if harness.Clustered() {
		t.Skip("it needs the embedded store")
	}
	t.Parallel()
}

// administer runs a command on a host's folder and config, requires an exit status, and returns all that it printed.
func administer(t *testing.T, h *harness.Host, status int, args ...string) string {
	t.Helper()
	command := h.CLI(append(args, "--data", h.Dir, "--config", h.ConfigFile)...)
	output, _ := command.CombinedOutput()
	require.Equal(t, status, command.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

// everySession returns the operator's sessions and all their descendants.
func everySession(t *testing.T, h *harness.Host) (all []*harness.Session) {
	page, err := h.List(h.Context(), messages.ListRequest{Limit: 1000})
	require.NoError(t, err)
	require.Empty(t, page.NextCursor)
	for _, view := range page.Sessions {
		all = append(all, h.Session(view.ID))
	}
	for i := 0; i < len(all); i++ {
		all = append(all, childrenOf(t, all[i])...)
	}
	return all
}

// awaitQuiet waits until no session is at work. Mail may wake one that was idle, so it looks until nothing has moved.
func awaitQuiet(t *testing.T, h *harness.Host) {
	for before, now := uint64(1), uint64(0); before != now; {
		before, now = now, 0
		h.AwaitMetric("troupe_outbox_messages", 0)
		for _, s := range everySession(t, h) {
			now += s.AwaitIdle().Seq
		}
	}
}

func TestABackupUnderLoadRestoresAndResumes(t *testing.T) {
	alone(t)
	released := make(chan struct{})
	held := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		select {
		case <-released:
			call.Text(fmt.Sprintf("%s: %x", call.LastText(), sha256.Sum256(bytes.Join(imageData(call.Images()), nil))))
		case <-call.Closed():
		}
	}})
	load := newHistory()
	config := append([]string{`default_model = "main"`, held.TOML("held", mock.OpenAI)}, load.config(t)...)
	load.host = harness.Start(t, config...)
	waiting := load.host.NewSession(messages.CreateRequest{Model: "held"})
	waiting.Queue("running")
	queued := messages.PromptRequest{RPCID: "once", Content: []messages.Part{harness.Text("queued"), harness.Image(mock.PNG(1))}}
	accepted, err := load.host.Prompt(t.Context(), waiting.ID, queued)
	require.NoError(t, err)

	stop := load.load(t.Context(), "backup")
	load.await(8)
	load.mu.Lock()
	finished := slices.Clone(load.talks)
	load.mu.Unlock()
	backup := filepath.Join(t.TempDir(), "troupe.backup")
	t.Log(administer(t, load.host, 0, "backup", backup))
	administer(t, load.host, 0, "verify")
	stop()
	_, err = load.check(t.Context())
	require.NoError(t, err)
	load.host.Kill()
	close(released)

	whole, err := os.ReadFile(backup)
	require.NoError(t, err)
	cut := writeFile(t, "cut.backup", whole[:len(whole)-3])
	require.Contains(t, administer(t, load.host, 0, "verify", backup), "is whole")
	require.Contains(t, administer(t, load.host, 2, "verify", cut), "cut short")

	for name, newHost := range map[string]func(*testing.T) *harness.Host{
		"into a folder":    func(t *testing.T) *harness.Host { return harness.New(t, config...) },
		"into three nodes": func(t *testing.T) *harness.Host { return harness.NewServers(t).NewCluster(t, config...) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			require.Contains(t, administer(t, h, 1, "restore", cut), "cut short")
			administer(t, h, 0, "restore", backup)
			require.Contains(t, administer(t, h, 1, "restore", backup), "not empty")
			administer(t, h, 0, "verify")

			h.Start()
			// The work resumes unprompted: following a session does not wake it.
			want := fmt.Sprintf("queued: %x", sha256.Sum256(mock.PNG(1)))
			harness.Await(h.Session(waiting.ID), func(reply *messages.AssistantMessage) bool { return messages.TextOf(reply.Content) == want })
			again, err := h.Prompt(t.Context(), waiting.ID, queued)
			require.NoError(t, err)
			require.Equal(t, accepted, again)
			for _, talk := range finished {
				require.Equal(t, talk.heard, h.Session(talk.id).Events()[:len(talk.heard)])
			}
			awaitQuiet(t, h)
			for _, s := range everySession(t, h) {
				events := s.Events()
				require.Len(t, dataOf[*messages.UserMessage](events), len(dataOf[*messages.InboxAdded](events)))
			}
			administer(t, h, 0, "verify", "--server", h.URL)
		})
	}
}

func TestTheCommandsOnAStoppedHost(t *testing.T) {
	alone(t)
	h, _ := serve(t, parrot)
	s := h.NewSession()
	s.Ask(harness.Image(mock.PNG(1)))
	dir := t.TempDir()
	online, offline, backup := filepath.Join(dir, "online.zip"), filepath.Join(dir, "offline.zip"), filepath.Join(dir, "backup")
	administer(t, h, 0, "export", s.ID, online)
	require.Contains(t, administer(t, h, 1, "restore", online), "another process")
	h.Kill()

	administer(t, h, 0, "export", s.ID, offline)
	require.Equal(t, unzip(t, online), unzip(t, offline))
	require.Len(t, unzip(t, offline), 3)
	require.Contains(t, administer(t, h, 1, "export", s.ID, backup, "--tenant", "other"), "has no session")
	require.Contains(t, administer(t, h, 0, "backup", backup), "Backed up 1 session")
	require.Contains(t, administer(t, h, 1, "backup", backup), "--force")
	administer(t, h, 0, "backup", backup, "--force")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 3, "no partial file is left")

	images, err := filepath.Glob(filepath.Join(h.Dir, "images", "??", "*"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(images[0], mock.PNG(2), 0o600))
	require.Contains(t, administer(t, h, 2, "verify"), s.ID+": the image "+imageID(mock.PNG(1))+" does not match its hash")

	mistyped := harness.New(t)
	require.Contains(t, administer(t, mistyped, 1, "verify"), "holds no sessions")
	require.NoDirExists(t, mistyped.Dir)
}

func unzip(t *testing.T, path string) map[string]string {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	files := map[string]string{}
	for _, file := range archive.File {
		if !file.Mode().IsDir() {
			data, err := fs.ReadFile(archive, file.Name)
			require.NoError(t, err)
			files[file.Name] = string(data)
		}
	}
	return files
}

func TestABackupThatItsHostBreaksOffLeavesNoFile(t *testing.T) {
	alone(t)
	h, _ := serve(t, parrot)
	h.NewSession().Ask(harness.Text(strings.Repeat("long ", 50_000)))
	whole, err := h.Bytes(t.Context(), http.MethodGet, "/admin/backup", nil)
	require.NoError(t, err)
	require.Positive(t, h.Metric("troupe_backup_last_success_timestamp_seconds"))
	// It stands for a proxy that ends the answer cleanly when the host dies.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)/2]) }))
	defer proxy.Close()

	earlier := writeFile(t, "backup", whole)
	require.Contains(t, administer(t, h, 1, "backup", earlier, "--force", "--server", proxy.URL), "broke off")
	kept, err := os.ReadFile(earlier)
	require.NoError(t, err)
	require.Equal(t, whole, kept)
	files, err := os.ReadDir(filepath.Dir(earlier))
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestOnlyTheOperatorExportsAnotherTenantsSession(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "[tenants.acme]", `token_env = "ACME"`, "[tenants.other]", `token_env = "OTHER"`)
	h.Env = append(h.Env, "ACME=acme-token", "OTHER=other-token")
	h.Start()
	view, err := client.New(h.URL, "acme-token").Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)
	_, err = client.New(h.URL, "other-token").Export(t.Context(), view.ID, "acme")
	require.Equal(t, messages.RequestForbidden, messages.CodeOf(err))
	file := filepath.Join(t.TempDir(), "session.zip")
	administer(t, h, 0, "export", view.ID, file, "--tenant", "acme", "--server", h.URL)
	require.Contains(t, unzip(t, file), view.ID+"/events.jsonl")
}

func TestRetentionDeletesIdleTrees(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, mock.Options{Handler: func(call *mock.Call) {
		if call.Text("well"); call.LastText() == "ask" {
			call.Tool("ask_user_question", `{"question":"Which?"}`)
		}
	}}, "[sessions]", `retention = "3s"`)
	asking := h.NewSession()
	require.Len(t, asking.Ask(harness.Text("ask")).Questions, 1)
	const trees = 6
	for range trees {
		_, err := h.StartSubagent(t.Context(), h.NewSession().ID, messages.SubagentRequest{Content: []messages.Part{harness.Text("help")}})
		require.NoError(t, err)
	}
	// A question that nobody answers counts as idle.
	h.AwaitMetric("troupe_sessions_expired_total", trees+1)
	require.Contains(t, administer(t, h, 0, "verify"), "Verified 0 sessions,")
}
