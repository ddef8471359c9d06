package troupe_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"troupe"
	"troupe/actors/session"
	"troupe/registry"
	"troupe/tests/rig"
)

// Every test closes its hosts, so nothing that a host started may be left.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOptionsBelowZeroAreRefused(t *testing.T) {
	for _, options := range []troupe.Options{{MaxLive: -1}, {MaxLiveBytes: -1}, {MaxModelCalls: -1}, {MaxSubscribers: -1}, {PassivateAfter: -1}, {CollectAfter: -1}, {Retention: -1}} {
		options.Dir, options.Models = t.TempDir(), []registry.Model{rig.InstantModel(0)}
		_, err := troupe.Open(options)
		require.ErrorContains(t, err, "negative")
	}
}

func TestEachNegativeLimitButMaxRetriesIsRefused(t *testing.T) {
	for field := range reflect.TypeFor[session.Limits]().Fields() {
		options := troupe.Options{Dir: t.TempDir(), Models: []registry.Model{rig.InstantModel(0)}}
		reflect.ValueOf(&options.Limits).Elem().FieldByIndex(field.Index).SetInt(-1)
		host, err := troupe.Open(options)
		if field.Name == "MaxRetries" {
			require.NoError(t, err)
			require.NoError(t, host.Close(t.Context()))
		} else {
			require.ErrorContains(t, err, "Limits: the field "+field.Name+" must not be negative")
		}
	}
}

func TestAProgramsRegistererHasTheMetricsWhileTheHostIsOpen(t *testing.T) {
	own := prometheus.NewPedanticRegistry()
	r := rig.New(t, rig.Echoing(t), troupe.Options{Registerer: own})
	ready := "# HELP troupe_ready 1 if the host takes new work; 0 while its disk is full or it stops.\n# TYPE troupe_ready gauge\ntroupe_ready 1\n"

	second := r.Options
	second.Dir = t.TempDir()
	_, err := troupe.Open(second)
	require.ErrorContains(t, err, "WrapRegistererWith")
	for _, gatherer := range []prometheus.Gatherer{own, r.Metrics().Registry} {
		require.NoError(t, testutil.GatherAndCompare(gatherer, strings.NewReader(ready), "troupe_ready"))
	}
	count, err := testutil.GatherAndCount(own, "go_goroutines")
	require.NoError(t, err)
	require.Zero(t, count, "the program has its own collectors for Go")

	r.Restart()
	r.Halt()
	families, err := own.Gather()
	require.NoError(t, err)
	require.Empty(t, families)
}
