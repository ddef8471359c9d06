package tests

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// tenants returns a table for each name. Further config goes into the last.
func tenants(t testing.TB, names ...string) string {
	var config strings.Builder
	for _, name := range names {
		file := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(file, []byte("token-of-"+name), 0o600))
		fmt.Fprintf(&config, "[tenants.%s]\ntoken_file = %q\nrequests_per_second = 100_000\n", name, file)
	}
	return config.String()
}

// as returns a client with the token of one of [tenants].
func as(h *harness.Host, tenant string) *client.Client {
	return &client.Client{URL: h.URL, Token: "token-of-" + tenant, HTTP: h.HTTP}
}

// start creates a session, and sends it the texts.
func start(t *testing.T, c *client.Client, prompts ...string) string {
	t.Helper()
	created, err := c.Create(t.Context(), messages.CreateRequest{})
	require.NoError(t, err)
	for _, text := range prompts {
		_, err = c.Prompt(t.Context(), created.ID, messages.PromptRequest{Content: texts(text)})
		require.NoError(t, err)
	}
	return created.ID
}

// noise returns a text of about so many bytes that does not compress.
func noise(size int) string {
	data := make([]byte, size/4*3)
	_, _ = rand.Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func TestARemovedTenantsWorkStopsAndTheOperatorClearsItUp(t *testing.T) {
	t.Parallel()
	table := tenants(t, "gone")
	h, server := serve(t, mock.Options{}, table)
	id := start(t, as(h, "gone"), "running", "queued")
	running := server.Next()
	stranger := as(h, "gone")
	stranger.Tenant = messages.Operator
	_, err := stranger.List(t.Context(), messages.ListRequest{})
	harness.Refused(t, err, http.StatusForbidden, messages.RequestForbidden)

	config, err := os.ReadFile(h.ConfigFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(h.ConfigFile, []byte(strings.Replace(string(config), table, "", 1)), 0o600))
	h.Signal(syscall.SIGHUP)
	running.WaitClosed()
	h.Tenant = "gone"
	s := h.Session(id)
	s.AwaitIdle()
	h.Crash()
	require.Contains(t, s.Ask(harness.Text("after a restart")).Error.Message, "removed")
	ends := harness.Logged[*messages.TurnEnded](s)
	require.Len(t, ends, 3)
	for _, end := range ends {
		require.Contains(t, end.Error.Message, "removed")
	}
	require.Equal(t, 1, server.Count())

	listed, err := h.CLI("sessions", "--server", h.URL, "--tenant", "gone").Output()
	require.NoError(t, err)
	require.Contains(t, string(listed), id)
	s.Cancel(messages.CancelRequest{})
	require.NoError(t, h.Delete(t.Context(), id))
	page, err := h.List(t.Context(), messages.ListRequest{Limit: 5})
	require.NoError(t, err)
	require.Empty(t, page.Sessions)
}

func TestATenantNeverSeesAModelsAddress(t *testing.T) {
	t.Parallel()
	h, server := serve(t, parrot, tenants(t, "acme"))
	acme := as(h, "acme")
	id := start(t, acme)
	_, err := acme.Ask(t.Context(), id, "hello")
	require.NoError(t, err)
	address := strings.Split(server.BaseURL(mock.OpenAI), "/")[2]
	for _, path := range []string{"/v1/models", client.Path(id, "events")} {
		answer, err := acme.Bytes(t.Context(), http.MethodGet, path, nil)
		require.NoError(t, err)
		require.Contains(t, string(answer), `"origin":"`)
		require.NotContains(t, string(answer), address)
	}
}
