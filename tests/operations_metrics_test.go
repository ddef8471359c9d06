package tests

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func deployed(name string) string { return filepath.Join(testenv.Root(), "deploy", name) }

func promtool(t *testing.T, stdin []byte, args ...string) {
	command := exec.Command(testenv.Program(t, "promtool"), args...)
	command.Stdin = bytes.NewReader(stdin)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestAlertRules(t *testing.T) {
	alone(t)
	// Reading the files also tells "go test" that its cached result depends on them.
	rules, err := os.ReadFile(deployed("alerts.yml"))
	require.NoError(t, err)
	tests, err := os.ReadFile(deployed("alerts_test.yml"))
	require.NoError(t, err)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		require.Contains(t, string(tests), "alertname: "+string(alert[1]))
	}
	promtool(t, nil, "test", "rules", deployed("alerts_test.yml"))
}

// prometheus is a server that scrapes one host.
type prometheus struct {
	*client.Client
	t *testing.T
}

func startPrometheus(t *testing.T, h *harness.Host) prometheus {
	config := writeFile(t, "prometheus.yml", fmt.Appendf(nil, `
scrape_configs:
  - job_name: troupe
    scrape_interval: 1s
    authorization: {credentials: %q}
    static_configs: [{targets: [%q]}]
`, harness.Token, strings.TrimPrefix(h.URL, "http://")))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	server := exec.Command(testenv.Program(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", listener.Addr().String())
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return prometheus{client.New("http://"+listener.Addr().String(), ""), t}
}

// query returns the values that are numbers.
func (p prometheus) query(expression string) (values []float64, _ error) {
	answer, err := client.Call[struct {
		Data struct {
			Result []struct {
				Value [2]any `json:"value"`
			} `json:"result"`
		} `json:"data"`
	}](p.t.Context(), p.Client, http.MethodGet, "/api/v1/query?query="+url.QueryEscape(expression), nil)
	for _, series := range answer.Data.Result {
		if value, err := strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64); err == nil && !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	return values, err
}

// awaitScrape returns when Prometheus has a scrape that began after the call.
func (p prometheus) awaitScrape() {
	fresh := fmt.Sprintf("timestamp(troupe_ready) > %f", float64(time.Now().UnixMilli())/1000)
	require.Eventually(p.t, func() bool {
		values, _ := p.query(fresh)
		return len(values) > 0
	}, harness.Patience, 50*time.Millisecond)
}

func (p prometheus) requireData(expression string) []float64 {
	values, err := p.query(expression)
	require.NoError(p.t, err, expression)
	require.NotEmpty(p.t, values, expression)
	return values
}

func TestPrometheusSeesTheWorkThatWasDone(t *testing.T) {
	alone(t)
	flaky := mock.New(t, mock.Options{})
	load := newHistory()
	hook := webhookTable(t, "app", receive(t, func(hookRequest) int { return http.StatusOK }))
	h := harness.Start(t, append([]string{`default_model = "main"`, flaky.TOML("flaky", mock.OpenAI), hook, "[sessions]", `retry_delay = "1ms"`}, load.config(t)...)...)
	load.host = h
	server := startPrometheus(t, h)

	// A rate needs a series to be seen twice, with work between.
	const rounds = 2
	for round := range rounds {
		stop := load.load(t.Context(), fmt.Sprint(round))
		s := h.NewSession(messages.CreateRequest{Model: "flaky"})
		s.Send(messages.Queue, harness.Image(mock.PNG(round)))
		flaky.Next().Fail(http.StatusInternalServerError, "down")
		flaky.Next().Reply("up")
		s.Run("/plan")
		_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Image([]byte("no image"))}})
		require.Error(t, err)
		if load.await(8); round > 0 {
			server.awaitScrape()
		}
		stop()
		awaitQuiet(t, h)
		server.awaitScrape()
	}

	exposed, err := h.Metrics(t.Context())
	require.NoError(t, err)
	promtool(t, exposed, "check", "metrics")
	checkQueries(t, server)

	var events []messages.Event
	var usage messages.Usage
	for _, s := range everySession(t, h) {
		events, usage = append(events, s.Events()...), usage.Plus(s.View().Usage)
	}
	prompts := len(load.talks)*tasksPerTalk + rounds
	t.Logf("%d prompts made %d events", prompts, len(events))
	for series, want := range map[string]int{
		`troupe_messages_total{source="user"}`:                         prompts,
		`troupe_accept_seconds_count`:                                  prompts,
		`troupe_http_requests_total{status="202"}`:                     prompts,
		`troupe_messages_total`:                                        len(dataOf[*messages.InboxAdded](events)),
		`troupe_turns_total{reason="completed"}`:                       len(dataOf[*messages.TurnEnded](events)),
		`troupe_tool_calls_total`:                                      len(dataOf[*messages.ToolResult](events)),
		`troupe_tool_seconds_count`:                                    len(load.runs),
		`troupe_outbox_lag_seconds_count`:                              len(dataOf[*messages.MailSent](events)),
		`troupe_model_calls_total`:                                     len(dataOf[*messages.AssistantMessage](events)) + rounds,
		`troupe_model_tokens_total{type="input"}`:                      int(usage.InputTokens),
		`troupe_model_tokens_total{type="output"}`:                     int(usage.OutputTokens),
		`troupe_model_errors_total{model="flaky",kind="server"}`:       rounds,
		`troupe_model_retries_total`:                                   rounds,
		`troupe_admissions_total{code="ok"}`:                           rounds,
		`troupe_admissions_total{code!="ok"}`:                          rounds,
		`troupe_commands_total`:                                        rounds,
		`troupe_session_restarts_total`:                                0,
		`troupe_inbox_messages + troupe_outbox_oldest_message_seconds`: 0,
	} {
		assert.Equal(t, []float64{float64(want)}, server.requireData("sum("+series+")"), series)
	}
}

// checkQueries requires data for each query of the dashboard, and for each metric that an alert names.
func checkQueries(t *testing.T, server prometheus) {
	text, err := os.ReadFile(deployed("dashboard.json"))
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	require.NoError(t, messages.Unmarshal(text, &dashboard))
	variables, queries := strings.NewReplacer("$job", "troupe", "$instance", ".+", "$__rate_interval", "5m"), 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			server.requireData(variables.Replace(target.Expr))
			queries++
		}
	}
	require.Positive(t, queries)
	t.Logf("%d queries of the dashboard have data", queries)

	rules, err := os.ReadFile(deployed("alerts.yml"))
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`troupe_\w+`).FindAll(rules, -1) {
		server.requireData(string(name))
	}
}
