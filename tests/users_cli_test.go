package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
)

func TestUsersOnTheCommandLine(t *testing.T) {
	if testenv.Race {
		t.Skip("it only drives the binary")
	}
	t.Parallel()
	h, _ := serve(t, parrot, "[agents.support]")
	troupe := func(args ...string) string {
		output, err := h.CLI(append(args, "--server", h.URL)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	troupe("prompt", "--user", "ann", "--agent", "support", "from ann")
	troupe("prompt", "from nobody")
	listed := troupe("sessions", "--user", "ann", "--agent", "support", "--status", "idle", "--last-run", "completed", "-q", "FROM", "--order", "updated")
	require.Contains(t, listed, "from ann")
	require.NotContains(t, listed, "from nobody")

	ann := &client.Client{URL: h.URL, Token: troupe("users", "token", "ann", "--agent", "support", "--ttl", "5m"), HTTP: h.HTTP}
	_, err := ann.Create(t.Context(), messages.CreateRequest{Agent: "support"})
	require.NoError(t, err)
	troupe("users", "delete", "ann")
	require.Contains(t, troupe("sessions", "--user", "ann"), "No session matches.")
	_, err = ann.List(t.Context(), messages.ListRequest{})
	require.Equal(t, messages.RequestUnauthorized, messages.CodeOf(err))
}
