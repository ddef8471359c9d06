package tests

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/store/postgres/pgtest"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// onDatabase prepares one node on PostgreSQL, without etcd.
func onDatabase(t *testing.T, url string, server *mock.Server) *harness.Host {
	h := harness.New(t, server.TOML("main", mock.OpenAI), "[cluster]", `postgres_url_env = "DATABASE"`)
	h.Database, h.Env = url, []string{"DATABASE=" + url}
	return h
}

func TestAHostIsNotReadyWhilePostgresIsAway(t *testing.T) {
	alone(t)
	server, postgres := mock.New(t, mock.Options{}), pgtest.New(t)
	h := onDatabase(t, postgres.Database(t), server)
	h.Start()
	s := h.NewSession()
	awaitReadiness := func(want int) {
		require.Eventually(t, func() bool {
			response, err := h.HTTP.Get(h.URL + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == want
		}, harness.Patience, 50*time.Millisecond)
	}
	postgres.Stop()
	awaitReadiness(http.StatusServiceUnavailable)
	_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Text("refused")}})
	require.ErrorContains(t, err, "database is not available")
	postgres.Start()
	awaitReadiness(http.StatusOK)
	s.Queue("taken")
	require.Equal(t, []string{"taken"}, server.Next().UserTexts())
}

func TestARunningNodeOfAnEarlierVersionIsShutOut(t *testing.T) {
	if *earlier == "" {
		t.Skip("it runs only with -earlier")
	}
	alone(t)
	server, postgres := mock.New(t, mock.Options{}), pgtest.New(t)
	old := onDatabase(t, postgres.Database(t), server)
	old.Binary = *earlier
	old.Start()
	s := old.NewSession()
	s.Queue("before")
	cutOff := server.Next()

	h := onDatabase(t, old.Database, server)
	h.Start()
	resumed := server.Next()
	cutOff.Reply("from the earlier version")
	old.AwaitLog(`a session restarts from its log`)
	for _, path := range []string{"", "/" + s.ID + "/fork", "/" + s.ID + "/cancel"} {
		_, err := client.Call[map[string]any](t.Context(), old.Client, http.MethodPost, "/v1/sessions"+path, struct{}{})
		require.Error(t, err, path)
	}
	require.Error(t, old.Delete(t.Context(), s.ID))
	_, err := old.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Image(mock.PNG(1))}})
	require.Error(t, err)

	resumed.Reply("from this version")
	require.Equal(t, "from this version", messages.TextOf(harness.Await[*messages.AssistantMessage](h.Session(s.ID)).Content))
	require.Contains(t, administer(t, h, 0, "verify"), "Verified 1 session")
	old.Kill()
	require.Contains(t, administer(t, old, 1, "serve"), "upgrade Troupe")
}
