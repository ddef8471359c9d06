package actors_test

import (
	"testing"

	"go.uber.org/goleak"
)

// Every test closes its hosts, so nothing that a host started may be left.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
