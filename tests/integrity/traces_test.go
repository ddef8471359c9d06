package integrity_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/internal/testenv/harm"
	"troupe/messages"
	"troupe/tests/collector"
	"troupe/tests/harness"
)

func TestADeletedUserLeavesTheSpansThatWait(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	for name, then := range map[string]func(*harness.Host){
		"for a collector that is busy": func(*harness.Host) {},
		"when tracing has been turned off": func(h *harness.Host) {
			h.Env = append(h.Env, "OTEL_TRACES_EXPORTER=none")
			h.Crash()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			busy := collector.New(t)
			// The exporter then holds on to one batch for far longer than erase_within.
			busy.Status.Store(http.StatusServiceUnavailable)
			h, _ := prepare(t, "[sessions]\nerase_within = \"4s\"\n")
			h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+busy.URL, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
			h.Start()
			const user, text = "Ada Lovelace", "my address"
			s := h.NewSession(messages.CreateRequest{User: user})
			s.Ask(harness.Text(text))
			traces := filepath.Join(h.Dir, "traces")
			require.NotEmpty(t, harm.Holders(t, traces, user))
			require.NotEmpty(t, harm.Holders(t, traces, text))
			require.NoError(t, h.DeleteUser(t.Context(), user))
			then(h)
			awaitGone(t, traces, user, text)
			h.Kill()
		})
	}
}
