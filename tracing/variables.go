package tracing

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	generalPrefix = "OTEL_EXPORTER_OTLP_"
	tracesPrefix  = "OTEL_EXPORTER_OTLP_TRACES_"
)

// rule says what a variable may hold. want completes a sentence that begins "NAME must be".
type rule struct {
	name  string
	holds func(value string) bool
	want  string
}

const wantMilliseconds = "a number of milliseconds above 0"

// checkVariables refuses the values that the SDK would print, keys and all, and then do without:
// it would trace every run, or send with no credentials, or to its default address.
func checkVariables() error {
	rules := []rule{
		oneOf("OTEL_TRACES_EXPORTER", "otlp", "none"),
		oneOf("OTEL_TRACES_SAMPLER", "always_on", "always_off", "traceidratio", "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"),
		{"OTEL_TRACES_SAMPLER_ARG", isRatio, "a number from 0 to 1"},
		{"OTEL_BSP_SCHEDULE_DELAY", isMilliseconds, wantMilliseconds},
	}
	for _, prefix := range []string{generalPrefix, tracesPrefix} {
		isPair := func(certificate string) bool {
			_, err := tls.LoadX509KeyPair(certificate, variable(prefix+"CLIENT_KEY"))
			return err == nil
		}
		rules = append(rules,
			rule{prefix + "ENDPOINT", isHTTP, "an http or https URL, such as http://localhost:4318"},
			rule{prefix + "HEADERS", isHeaders, "pairs such as name=value,other=value, with each value percent-encoded"},
			rule{prefix + "TIMEOUT", isMilliseconds, wantMilliseconds},
			oneOf(prefix+"COMPRESSION", "gzip", "none"),
			rule{prefix + "CERTIFICATE", isCertificates, "the path of a PEM file of certificates"},
			rule{prefix + "CLIENT_CERTIFICATE", isPair, "the path of a PEM certificate, whose key is in the file that " + prefix + "CLIENT_KEY names"},
		)
	}
	// Troupe chooses the client itself, so the general protocol may be one for other programs.
	protocol, _ := exporterSetting("PROTOCOL")
	for _, r := range append(rules, oneOf(protocol, "http/protobuf", "grpc")) {
		// No value is quoted, since it may hold a key.
		if value := variable(r.name); value != "" && !r.holds(value) {
			return fmt.Errorf("%s must be %s (OTEL_TRACES_EXPORTER=none turns tracing off)", r.name, r.want)
		}
	}
	return nil
}

func oneOf(name string, values ...string) rule {
	return rule{name, func(value string) bool { return slices.Contains(values, strings.ToLower(value)) }, strings.Join(values, " or ")}
}

func isRatio(text string) bool {
	ratio, err := strconv.ParseFloat(text, 64)
	return err == nil && ratio >= 0 && ratio <= 1
}

func isMilliseconds(text string) bool {
	n, err := strconv.ParseInt(text, 10, 32)
	return err == nil && n > 0
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

func isHeaders(text string) bool {
	return !slices.ContainsFunc(strings.Split(strings.TrimSuffix(text, ","), ","), func(pair string) bool {
		name, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(encoded)
		return !found || err != nil || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) || !httpguts.ValidHeaderFieldValue(value)
	})
}

func isCertificates(path string) bool {
	pem, err := os.ReadFile(path)
	return err == nil && x509.NewCertPool().AppendCertsFromPEM(pem)
}
