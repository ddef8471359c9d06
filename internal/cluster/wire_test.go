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
	source, err := os.ReadFile(filepath.Join(testenv.Root(), "messages", "requests.go"))
	require.NoError(t, err)
	require.Len(t, requestTypes, strings.Count(string(source), ") request()"), "each request needs a line in requestTypes")
	for _, kind := range requestTypes {
		sent, err := newAsk(messages.Key{}, messages.Envelope{Request: kind.empty()})
		require.NoError(t, err)
		require.Equal(t, kind.name, sent.Type)
		received, err := sent.envelope()
		require.NoError(t, err)
		require.IsType(t, kind.empty(), received.Request)
	}
}
