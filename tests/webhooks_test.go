package tests

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

const hookSecret = "whsec_YSBzZWNyZXQgdGhhdCBpcyBmb3IgdGVzdHM="

type hookBody struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		messages.Delivery
		messages.RunEnded
		Question string `json:"question"`
	} `json:"data"`
}

type hookRequest struct {
	hookBody
	*http.Request
}

// webhookTable returns a webhook's table. More keys may be appended.
func webhookTable(t *testing.T, name, url string) string {
	// The first secret is one that the receiver does not know, as in a rotation.
	secrets := writeFile(t, "secret", []byte("whsec_YW5vdGhlciBzZWNyZXQgZm9yIHRlc3Rz\n"+hookSecret+"\n"))
	return fmt.Sprintf("[webhooks.%s]\nurl = %q\nsecret_file = %q\n", name, url, secrets)
}

func backlogOf(name string) string {
	return fmt.Sprintf("troupe_webhook_backlog_sessions{webhook=%q}", name)
}

// receive starts a receiver that verifies each request, and answers with the status that handle returns.
func receive(t *testing.T, handle func(hookRequest) int) (url string) {
	verifier, err := standardwebhooks.NewWebhook(hookSecret)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request := hookRequest{Request: r}
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, messages.Unmarshal(body, &request.hookBody))
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(handle(request))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// collect starts a receiver that takes every request, and returns a function that waits for the next.
func collect(t *testing.T) (url string, next func() hookBody) {
	bodies := make(chan hookBody, 100)
	url = receive(t, func(request hookRequest) int {
		bodies <- request.hookBody
		return http.StatusOK
	})
	return url, func() (body hookBody) {
		t.Helper()
		select {
		case body = <-bodies:
		case <-time.After(harness.Patience):
			t.Fatal("nothing was delivered")
		}
		return body
	}
}

func awaitSettled(s *harness.Session, events int) {
	harness.Await(s, func(*messages.WebhookSettled) bool {
		events--
		return events == 0
	})
}

// reconfigure replaces a text in the config, and has every node read it again.
func reconfigure(t *testing.T, h *harness.Host, old, replacement string) {
	config, err := os.ReadFile(h.ConfigFile)
	require.NoError(t, err)
	require.Contains(t, string(config), old)
	require.NoError(t, os.WriteFile(h.ConfigFile, []byte(strings.Replace(string(config), old, replacement, 1)), 0o600))
	for _, node := range h.Nodes() {
		await := node.Expect("reloaded")
		node.Signal(syscall.SIGHUP)
		await()
	}
}

func TestAWebhookGetsItsTenantsQuestionsAndTopLevelRuns(t *testing.T) {
	t.Parallel()
	url, next := collect(t)
	h, server := serve(t, mock.Options{}, tenants(t, "acme"), webhookTable(t, "app", url), `tenant = "acme"`)
	operators := h.NewSession()
	operators.Queue("not for acme")
	server.Next().Reply("no")
	operators.AwaitIdle()

	h.Tenant = "acme"
	_, err := h.PutAgent(t.Context(), messages.Agent{Name: "support", AllowedTools: []string{"ask_user_question"}})
	require.NoError(t, err)
	s := h.NewSession(messages.CreateRequest{User: "ann", Agent: "support"})
	s.Queue("hello")
	call := server.Next()
	call.Tool("ask_user_question", `{"question":"Which?"}`)
	call.Finish()
	asked := next()
	question := harness.Await[*messages.QuestionAsked](s)
	assert.Equal(t, "question/asked Which?", asked.Type+" "+asked.Data.Question)
	s.Answer(question.QuestionID, messages.AnswerRequest{Text: "This."})
	server.Next().Reply("Done.")
	ended, view := next(), s.AwaitIdle()
	assert.Equal(t, messages.Delivery{SessionID: s.ID, RootID: s.ID, User: "ann", Agent: "support", Seq: view.LastRun.Seq}, ended.Data.Delivery)
	assert.Equal(t, view.LastRun.RunEnded, ended.Data.RunEnded)
	assert.Equal(t, view.UpdatedAt, ended.Timestamp, "a delivery is no activity")

	parent := h.NewSession()
	startChild(t, parent, "", harness.Text("work"))
	server.Next().Reply("the child's")
	server.Next().Reply("the parent's")
	assert.Equal(t, "the parent's", next().Data.Text)
	assert.Empty(t, harness.Logged[*messages.WebhookQueued](h.Session(harness.Logged[*messages.MailSent](parent)[0].To)))
}

func TestASlowReceiverHoldsUpNoSessionAndNoOtherReceiver(t *testing.T) {
	t.Parallel()
	held := make(chan struct{}, 100)
	slow := receive(t, func(request hookRequest) int {
		held <- struct{}{}
		<-request.Context().Done()
		return http.StatusOK
	})
	url, next := collect(t)
	h, _ := serve(t, parrot, webhookTable(t, "slow", slow), webhookTable(t, "quick", url), "[sessions]", `passivate_after = "1ms"`)
	for range 40 {
		s := h.NewSession()
		for _, text := range []string{"one", "two"} {
			s.Ask(harness.Text(text))
		}
	}
	for range 80 {
		next()
	}
	<-held
	h.AwaitMetric("troupe_sessions_live", 0)
}

func TestEventsThatAReceiverRefusesHoldUpNoOtherSession(t *testing.T) {
	t.Parallel()
	url := receive(t, func(request hookRequest) int {
		if request.Data.Text == "re: poison" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	// If the refusals were taken for an outage, the last event would wait for half an hour.
	h, _ := serve(t, mock.Options{Forget: true, Handler: parrot.Handler}, webhookTable(t, "app", url))
	promptMany(t, h, 100, texts("poison"))
	s := h.NewSession()
	s.Ask(harness.Text("fine"))
	awaitSettled(s, 1)
	assert.NotContains(t, h.Log(), "receiver is down")
}

func TestEventsReachAWebhookWhileTheirSessionWaitsForItsModel(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	url, next := collect(t)
	failing := receive(t, func(hookRequest) int { return http.StatusBadGateway })
	h, _ := serve(t, mock.Options{Probes: true, Handler: func(call *mock.Call) {
		if !up.Load() && call.LastText() != "one" {
			call.Fail(http.StatusServiceUnavailable, "down")
		}
		call.Text("ok")
	}}, webhookTable(t, "app", failing), "[sessions]", `retry_delay = "5ms"`)
	s := h.NewSession()
	s.Ask(harness.Text("one"))
	s.Queue("two")
	harness.Await(s, func(retry *messages.StepRetried) bool { return retry.WaitsFor != nil })
	reconfigure(t, h, failing, url)
	assert.Equal(t, 1, next().Data.Run)
	up.Store(true)
	assert.Equal(t, 2, next().Data.Run)
}

func TestUndeliveredEventsThroughARedirectAForkADeletionAndARemoval(t *testing.T) {
	t.Parallel()
	redirecting := receive(t, func(request hookRequest) int {
		assert.Equal(t, "/", request.URL.Path)
		return http.StatusTemporaryRedirect
	})
	table := webhookTable(t, "app", redirecting)
	h, _ := serve(t, parrot, tenants(t, "acme"), "[sessions]", `retry_delay = "5ms"`, table)
	kept, deleted := h.NewSession(), h.NewSession()
	for _, s := range []*harness.Session{kept, deleted} {
		s.Ask(harness.Text("one"))
		s.Ask(harness.Text("two"))
		assert.Equal(t, "the receiver answered with the status 307", harness.Await[*messages.WebhookFailed](s).Error)
	}
	fork, err := h.Fork(t.Context(), kept.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.NoError(t, h.Delete(t.Context(), deleted.ID))

	reconfigure(t, h, table, "# removed")
	kept.Ask(harness.Text("while it is removed"))
	// The name now belongs to another tenant, which must get none of what waits under it.
	acmes, nextOfAcme := collect(t)
	table = webhookTable(t, "app", acmes) + `tenant = "acme"`
	reconfigure(t, h, "# removed", table)
	start(t, as(h, "acme"), "acme's own")
	assert.Equal(t, "re: acme's own", nextOfAcme().Data.Text)

	url, next := collect(t)
	reconfigure(t, h, table, webhookTable(t, "app", url))
	for _, text := range []string{"re: one", "re: two"} {
		body := next()
		assert.Equal(t, kept.ID+text, body.Data.SessionID+body.Data.Text)
	}
	h.Session(fork.ID).Ask(harness.Text("the fork's own"))
	assert.Equal(t, "re: the fork's own", next().Data.Text)
	h.AwaitMetric(backlogOf("app"), 0)
}
