package tracing

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
)

const defaultDelay = 5 * time.Second

// environment is what the OTEL_ variables say, beyond what the SDK and its clients read themselves.
type environment struct {
	client otlptrace.Client
	// delay is the longest that a span waits to be sent.
	delay   time.Duration
	content bool
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func setting(name string) string { return strings.ToLower(variable(name)) }

// exporterSetting returns one of the exporter's variables, of which the one for traces overrides the general one.
func exporterSetting(suffix string) (name, value string) {
	name = tracesPrefix + suffix
	if setting(name) == "" {
		name = generalPrefix + suffix
	}
	return name, setting(name)
}

// readEnvironment returns nil if tracing is off.
func readEnvironment() (*environment, error) {
	_, endpoint := exporterSetting("ENDPOINT")
	exporter := setting("OTEL_TRACES_EXPORTER")
	if setting("OTEL_SDK_DISABLED") == "true" || exporter == "none" || exporter == "" && endpoint == "" {
		return nil, nil
	}
	if err := checkVariables(); err != nil {
		return nil, err
	}
	env := &environment{
		delay:   defaultDelay,
		content: slices.Contains([]string{"true", "span_only", "span_and_event"}, setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
	}
	if milliseconds, err := strconv.Atoi(setting("OTEL_BSP_SCHEDULE_DELAY")); err == nil {
		env.delay = time.Duration(milliseconds) * time.Millisecond
	}
	if _, protocol := exporterSetting("PROTOCOL"); protocol == "grpc" {
		env.client = otlptracegrpc.NewClient()
	} else {
		env.client = otlptracehttp.NewClient()
	}
	return env, nil
}
