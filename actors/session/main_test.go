package session

import (
	"runtime/debug"
	"testing"
)

// TestMain collects less often: these tests keep little and make much garbage.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}
