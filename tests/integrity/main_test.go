// Package integrity_test damages data folders, cuts their power and searches them for what was deleted.
package integrity_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestMain(m *testing.M) { harness.Main(m) }

// prepare returns a host that has not started, and its model, which answers "noted".
func prepare(t *testing.T, config ...string) (*harness.Host, *mock.Server) {
	if harness.Clustered() {
		t.Skip("these tests are of a data folder")
	}
	server := mock.New(t, mock.Options{Handler: func(call *mock.Call) { call.Text("noted") }})
	return harness.New(t, append(config, server.TOML("main", mock.OpenAI))...), server
}

// run runs a command on a data folder, requires an exit status, and returns all that it printed.
func run(t *testing.T, h *harness.Host, status int, args ...string) string {
	t.Helper()
	command := h.CLI(append(args, "--data", h.Dir)...)
	said, _ := command.CombinedOutput()
	require.Equal(t, status, command.ProcessState.ExitCode(), "%s", said)
	require.NotContains(t, string(said), "goroutine")
	return string(said)
}

// filler returns text of about so many bytes, which differs for each seed.
func filler(seed, size int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "%x ", random.Uint32())
	}
	return string(text)
}
