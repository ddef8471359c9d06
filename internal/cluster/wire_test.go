package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
	"troupe/messages"
)

func TestEveryRequestCrossesTheWireUnderItsOwnName(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "messages", "*.go"))
	require.NoError(t, err)
	declared := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		declared += strings.Count(string(source), ") request()")
	}
	require.Len(t, requestTypes, declared, "each request needs a line in requestTypes")
	for _, kind := range requestTypes {
		sent, err := newAsk(messages.Key{}, messages.Envelope{Request: kind.empty()})
		require.NoError(t, err)
		require.Equal(t, kind.name, sent.Type)
		received, err := sent.envelope()
		require.NoError(t, err)
		require.IsType(t, kind.empty(), received.Request)
	}
}
