package actors

import (
	"bytes"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestADeadLetterIsNotLogged(t *testing.T) {
	var log bytes.Buffer
	system := NewSystem(zerolog.New(&log).Level(zerolog.TraceLevel))
	defer system.Shutdown()
	system.Root.Send(system.NewLocalPID("gone"), "a secret")
	system.Logger().Warn("a warning")
	require.NotContains(t, log.String(), "secret")
	require.Contains(t, log.String(), "a warning")
}
