package session

import (
	"flag"
	"runtime/debug"
	"testing"

	"troupe/internal/testenv"
)

// TestMain sets defaults, which the command line overrides.
func TestMain(m *testing.M) {
	// These tests keep little and make much garbage.
	debug.SetGCPercent(400)
	_ = flag.Set("rapid.seed", "1")
	if testenv.Race {
		_ = flag.Set("rapid.checks", "15")
	}
	m.Run()
}
