package tracing

import (
	"cmp"
	"fmt"
	"net/url"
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

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// exporterSetting returns one of the exporter's variables, of which the one for traces overrides the general one.
func exporterSetting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if setting(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, setting(name)
}

// readEnvironment returns nil if tracing is off.
func readEnvironment() (*environment, error) {
	name, endpoint := exporterSetting("ENDPOINT")
	exporter := setting("OTEL_TRACES_EXPORTER")
	switch {
	case setting("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q; choose otlp or none", exporter)
	case endpoint != "" && !isHTTP(endpoint):
		// The clients would send to their default address instead. The value may hold a key.
		return nil, fmt.Errorf("%s must be an http or https URL, such as http://localhost:4318", name)
	}
	env := &environment{
		delay:   defaultDelay,
		content: slices.Contains([]string{"true", "span_only", "span_and_event"}, setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
	}
	if text := setting("OTEL_BSP_SCHEDULE_DELAY"); text != "" {
		milliseconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil || milliseconds <= 0 {
			return nil, fmt.Errorf("OTEL_BSP_SCHEDULE_DELAY is %.40q; give a number of milliseconds above 0", text)
		}
		env.delay = time.Duration(milliseconds) * time.Millisecond
	}
	switch name, protocol := exporterSetting("PROTOCOL"); cmp.Or(protocol, "http/protobuf") {
	case "http/protobuf":
		env.client = otlptracehttp.NewClient()
	case "grpc":
		env.client = otlptracegrpc.NewClient()
	default:
		return nil, fmt.Errorf("%s is %.40q; choose http/protobuf or grpc, or set OTEL_TRACES_EXPORTER=none", name, protocol)
	}
	return env, nil
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
