package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

// layers lists the packages from the top down. A package belongs to the longest
// prefix that it has, and may import only its own layer and those below.
var layers = []struct{ prefix, job string }{
	{"troupe/tests", "tests the built binary"},
	{"troupe/examples", "shows the public packages at work"},
	{"troupe/cmd", "only wires things up"},
	{"troupe/internal", "adapts the host to a protocol or a person"},
	{"troupe/mcp", "connects MCP servers for any program"},
	{"troupe/tracing", "sends a host's spans to a collector"},
	{"troupe/troupetest", "gives users' tests a model and a host"},
	{"troupe/server", "serves a host over HTTP"},
	{"troupe/server/internal", "is one protocol of the server"},
	{"troupe/server/internal/gate", "guards the routes of every protocol"},
	{"troupe/internal/web", "is the page"},
	{"troupe/provider", "makes models for any program"},
	{"troupe/internal/provider", "speaks one model API"},
	{"troupe/cluster", "puts a host on PostgreSQL and etcd"},
	{"troupe", "is the host as Go programs see it"},
	{"troupe/supervision", "keeps actors running"},
	{"troupe/internal/cluster", "routes between nodes"},
	{"troupe/actors", "carries out decisions"},
	{"troupe/actors/internal/runner", "calls models and tools, and delivers mail"},
	{"troupe/actors/internal/health", "knows whether each model can be called"},
	{"troupe/actors/internal/webhook", "delivers events to webhooks"},
	{"troupe/actors/internal/hub", "passes events to those who watch"},
	{"troupe/internal/access", "says what end users may do and see"},
	{"troupe/internal/export", "writes a tree of sessions as an archive"},
	{"troupe/internal/verify", "checks a store against its logs"},
	{"troupe/internal/timeline", "folds the logs of a run into spans of time"},
	{"troupe/internal/conversation", "folds a log into messages"},
	{"troupe/internal/history", "loads, creates, forks and deletes stored sessions"},
	{"troupe/internal/agents", "keeps the definitions of agents"},
	{"troupe/internal/backend", "says what a host runs on"},
	{"troupe/internal/routing", "is the contract by which requests reach sessions"},
	{"troupe/internal/refusal", "words errors for callers"},
	{"troupe/actors/session", "decides"},
	{"troupe/registry", "lists what is on offer"},
	{"troupe/attachment", "admits images and files"},
	{"troupe/internal/store", "stores what it is given"},
	{"troupe/metrics", "names the collectors"},
	{"troupe/client", "calls a host over HTTP, without linking one"},
	{"troupe/internal/toolschema", "mends and checks schemas"},
	{"troupe/internal/tracecontext", "passes the name of a span on"},
	{"troupe/messages", "is the vocabulary"},
	{"troupe/internal/fair", "shares things out"},
	{"troupe/internal/retry", "paces retries"},
	{"troupe/internal/memo", "keeps what can be worked out again"},
	{"troupe/internal/panics", "describes panics"},
	{"troupe/internal/testenv", "finds what tests need"},
}

func layerOf(pkg string) int {
	best := -1
	for i, layer := range layers {
		if strings.HasPrefix(pkg+"/", layer.prefix+"/") && (best < 0 || len(layer.prefix) > len(layers[best].prefix)) {
			best = i
		}
	}
	return best
}

// impure lists what the state machine and the vocabulary must do without, so
// that a decision depends on its input alone.
var impure = []string{"os", "sync", "sync/atomic", "context", "math/rand", "math/rand/v2", "net", "troupe/attachment", "troupe/internal/store", "troupe/metrics"}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = testenv.Root()
	output, err := list.Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		pkg, own := fields[0], layerOf(fields[0])
		for _, imported := range fields[1:] {
			if other := layerOf(imported); other >= 0 && other < own {
				t.Errorf("%s %s, so it can't import %s, which %s", pkg, layers[own].job, imported, layers[other].job)
			}
			if (strings.HasPrefix(pkg, "troupe/actors/session") || pkg == "troupe/messages") && slices.Contains(impure, imported) {
				t.Errorf("%s is pure, so it can't import %s", pkg, imported)
			}
		}
	}
}

// A program that embeds one node should not pay for a cluster's clients in build time and size.
func TestOnlyPackageClusterLinksPostgreSQLAndEtcd(t *testing.T) {
	t.Parallel()
	for pkg, links := range map[string]bool{"troupe": false, "troupe/server": false, "troupe/troupetest": false, "troupe/cluster": true} {
		list := exec.Command("go", "list", "-deps", pkg)
		list.Dir = testenv.Root()
		output, err := list.Output()
		require.NoError(t, err)
		for _, client := range []string{"go.etcd.io/", "github.com/jackc/pgx", "google.golang.org/grpc"} {
			require.Equal(t, links, strings.Contains(string(output), client), "does %s link %s?", pkg, client)
		}
	}
}

// Decoders and the exporter of traces are large, and one decoder is under the LGPL, so a program links only those that it imports.
func TestAHostLinksNoDecoderOrExporterUnasked(t *testing.T) {
	t.Parallel()
	links := func(arguments ...string) string {
		list := exec.Command("go", append([]string{"list", "-deps"}, arguments...)...)
		list.Dir = testenv.Root()
		output, err := list.Output()
		require.NoError(t, err)
		return string(output)
	}
	require.NotRegexp(t, "wazero|excelize|otlp|otel/sdk/trace", links("troupe", "troupe/mcp", "troupe/client", "troupe/server", "troupe/troupetest"))
	require.NotRegexp(t, "wazero|excelize", links("-tags", "nodecoders", "troupe/cmd/troupe"))
	require.NotContains(t, links("-tags", "noheic", "troupe/cmd/troupe"), "gen2brain/heic")
	require.NotContains(t, links("troupe/cmd/troupe"), "openai-go", "only the tests need that SDK")
}
