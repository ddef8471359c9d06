package main

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/bench"
	"troupe/internal/testenv"
	"troupe/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// quickly runs scenarios, and requires a figure of each. Whether a target is met is no test's business.
func quickly(t *testing.T, o options) []row {
	t.Helper()
	if testenv.Race {
		t.Skip("the plain run covers the tools, and other tests look for races in the host")
	}
	t.Parallel()
	o.Quick, o.Binary = true, harness.Binary(t)
	rows, err := compare(t.Context(), o)
	require.NoError(t, err)
	for _, name := range o.Scenarios {
		require.True(t, slices.ContainsFunc(rows, func(r row) bool { return r.Scenario == name && r.Troupe > 0 }), name)
	}
	return rows
}

func TestScenariosRun(t *testing.T) {
	var names []string
	for _, s := range scenarios {
		if s.name != "uploads" {
			names = append(names, s.name)
		}
	}
	svg := plot(quickly(t, options{Scenarios: names}))
	require.NoError(t, xml.Unmarshal(svg, new(struct{})))
	require.Contains(t, string(svg), "turn 300")
}

func TestUploadsRun(t *testing.T) {
	testenv.NodeModule(t, "sharp")
	quickly(t, options{Scenarios: []string{"uploads"}, Images: testenv.Sample(t, "images")})
}

func TestBenchReportsAndLeavesNothingBehind(t *testing.T) {
	if testenv.Race {
		t.Skip("the plain run covers the tools")
	}
	t.Parallel()
	dir := t.TempDir()
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the user's collector got the load's traces") }))
	t.Cleanup(collector.Close)
	command := exec.Command(harness.Binary(t), "bench", "--sessions=3", "--turns=4", "--system-bytes=400000", "--data", dir, "--json")
	command.Env = append(os.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=1")
	output, err := command.Output()
	require.NoError(t, err)
	var report bench.Report
	require.NoError(t, json.Unmarshal(output, &report))
	require.Equal(t, 12, report.Turns)
	require.Positive(t, report.CPUPerTurnMS)
	require.Positive(t, report.PrivateMiB)
	require.Positive(t, report.DiskPerTurnKB)
	require.LessOrEqual(t, report.Acknowledge.P99, report.Turn.P99)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)

	output, err = exec.Command(harness.Binary(t), "bench", "--sessions=0").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "must be above 0")
}

func TestTheTableSaysWhichTargetsAreMissed(t *testing.T) {
	var figures trial
	figures.ratio("cheap", "ms", 1, "peer", 50, 1.0/40)
	figures.ratio("dear", "ms", 3, "peer", 1, 2)
	figures.figure("large", "MiB", 51, 50)
	var table strings.Builder
	require.NoError(t, printRows(&table, figures.rows))
	require.Regexp(t, `cheap .* 1/50 +1/40: met\n.*dear .* 3x +2x: MISSED\n.*large .* 50 MiB: MISSED\n`, table.String())
}
